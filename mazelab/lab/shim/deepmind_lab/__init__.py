"""`mazelab as-lab` puts this package's parent on PYTHONPATH, so that must hold nothing else."""

from mazelab.lab import *  # noqa: F403
