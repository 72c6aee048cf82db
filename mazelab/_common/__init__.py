"""Plumbing that `mazelab` and `mazelab_agents` share. Not public."""
