"""Finds the packages, which lie under three roots. The metadata is in pyproject.toml."""

from setuptools import find_packages, setup

envs = find_packages(include=["mazelab", "mazelab.*"])
shims = ["mazelab.lab.shim.deepmind_lab", "mazelab.memory_maze.shim.memory_maze"]
plain_folders = [*shims, "mazelab_levels", "mazelab_levels.maps"]
setup(packages=[*envs, *find_packages("agents"), *plain_folders])
