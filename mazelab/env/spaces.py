"""Observation spaces, and the arrays that hold observations."""

import copy
import math
from collections.abc import Callable, Mapping

import numpy as np
from gymnasium import spaces

from mazelab.env.frame_stack import rgb_shape
from mazelab.env.options import Options
from mazelab.env.probes import PROBES, probe_box
from mazelab.level.plan import MAX_SIDE
from mazelab.render.renderer import SEGMENTATION_CLASSES, SKY_DEPTH, Frames
from mazelab.sim.actions import TURN
from mazelab.sim.movement.walking import TICK_SECONDS, TURN_PER_TICK
from mazelab.task.definition import Task

Boxes = Mapping[str, spaces.Box]


def observation_boxes(options: Options, task: Task | None = None) -> dict[str, spaces.Box]:
    """What the batch observes, or what it would if `task` joined it."""
    frame, tasks = (options.height, options.width), (*options.tasks, task or options.tasks[0])
    corner = np.array([[0, 0, -math.pi], [MAX_SIDE, MAX_SIDE, math.pi]], np.float32)
    makers: dict[str, Callable[[], spaces.Box]] = {
        "rgb": lambda: spaces.Box(0, 255, rgb_shape(options), np.uint8),
        "depth": lambda: spaces.Box(0, SKY_DEPTH, frame, np.float32),
        "segmentation": lambda: spaces.Box(0, len(SEGMENTATION_CLASSES) - 1, frame, np.uint8),
        "top_down": lambda: spaces.Box(0, 255, (*frame, 3), np.uint8),
        "pose": lambda: spaces.Box(corner[0], corner[1]),
        "velocity": lambda: spaces.Box(-_top_rate(options), _top_rate(options), (3,), np.float32),
    }
    return {
        name: probe_box(name, tasks[-1]) if name in PROBES else makers[name]()
        for name in options.observations
    }


def new_frames(boxes: Boxes, count: int) -> Frames:
    return {name: np.empty((count, *box.shape), box.dtype) for name, box in boxes.items()}


def batched(one: spaces.Box, count: int) -> spaces.Box:
    """Like Gymnasium's `batch_space`, but without four arrays as large as the batch itself."""
    box = copy.copy(one)
    box._shape = (count, *one.shape)
    for bound in ("low", "high", "bounded_below", "bounded_above"):
        setattr(box, bound, np.broadcast_to(getattr(one, bound), box.shape))
    return box


def _top_rate(options: Options) -> int:
    turn = np.abs(options.action_set.controls[:, TURN]).max(initial=1)
    return max(10, math.ceil(turn * TURN_PER_TICK / TICK_SECONDS))
