"""Worker processes that step slices of a vector env."""
