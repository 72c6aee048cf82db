"""Playing and scoring policies, and their files, in NumPy alone."""
