"""Tasks: what one is, how it is read from a file or a dict, and how it is found by name."""
