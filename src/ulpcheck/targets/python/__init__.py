"""Python functions over arrays."""
