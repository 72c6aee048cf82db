"""MazeLab behind other libraries' interfaces. Each module imports its own library."""
