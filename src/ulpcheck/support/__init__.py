"""What every part needs: errors, files, the cache, and loading a user's Python."""
