"""The classes of the segmentation observation. A class keeps its number for good."""

from mazelab.level.plan import LOOKS

SEGMENTATION_CLASSES = ("sky", "floor", "wall", "picture", "door", "locked door", "fence", *LOOKS)
SKY, FLOOR, WALL, PICTURE, DOOR, LOCKED_DOOR, FENCE, FIRST_LOOK = range(8)
