"""Number formats, the signature of a function, and numbers as text and as arrays."""
