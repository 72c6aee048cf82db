"""Renderers. They read the simulation's state and never change it."""
