"""Finds the packages, which lie under three roots. The metadata is in pyproject.toml."""

from setuptools import find_packages, setup

envs = find_packages(include=["mazelab", "mazelab.*"])
plain_folders = ["mazelab.lab.shim", "mazelab_levels", "mazelab_levels.maps"]
setup(packages=[*envs, *find_packages("agents"), *plain_folders])
