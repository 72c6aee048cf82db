"""Moved to `mazelab_agents.storage`."""

from mazelab_agents.storage import *  # noqa: F403
