"""The task files and example maps that ship with MazeLab."""
