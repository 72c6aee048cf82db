"""The numba ray caster."""
