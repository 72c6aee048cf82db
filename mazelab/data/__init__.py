"""Video and world-model datasets whose episodes are made when they are asked for."""

from mazelab.data.episodes import Clips, Episodes
from mazelab.data.probes import object_score, wall_score

__all__ = ["Clips", "Episodes", "object_score", "wall_score"]
