"""Draw frames from a simulation's state. Nothing here changes that state."""
