"""`mazelab as-lab` puts this folder on PYTHONPATH, so it must hold nothing else."""

from mazelab.lab import *  # noqa: F403
