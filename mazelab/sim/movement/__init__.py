"""How the agent moves in one tick."""
