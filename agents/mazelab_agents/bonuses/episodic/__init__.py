"""Episodic curiosity through reachability (Savinov et al., 2019)."""
