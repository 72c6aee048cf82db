"""The shortest-path reference agent. It reads the state, but moves through ordinary controls.

At each step it judges every entity by its triggers (`judgement`), searches a fine grid for the
nearest one that it wants (`route`), and steers along the straightened path (`steering`).
"""

from mazelab.sim.oracle.steering import steer

__all__ = ["steer"]
