"""Playing and scoring policies, in NumPy alone."""
