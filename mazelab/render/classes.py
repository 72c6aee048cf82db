"""The classes of the segmentation observation. A class keeps its number for good."""

from mazelab.scene import SHAPES

SEGMENTATION_CLASSES = ("sky", "floor", "wall", "picture", "door", "locked door", "fence", *SHAPES)
SKY, FLOOR, WALL, PICTURE, DOOR, LOCKED_DOOR, FENCE, FIRST_SHAPE = range(8)
