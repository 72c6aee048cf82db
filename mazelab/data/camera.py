"""Where each frame's camera is, and which of its pixels show what earlier frames have shown."""

import math
from typing import NamedTuple

import numpy as np

from mazelab.jit import inlined, kernel
from mazelab.level.plan import CELL
from mazelab.render.camera import HEADROOM
from mazelab.render.config import RenderConfig
from mazelab.render.renderer import (
    CLASS_CEILING,
    CLASS_FENCE,
    CLASS_FLOOR,
    CLASS_SKY,
    CLASS_WALL,
    Frames,
)

NEEDED_FOR_SEEN = ("depth", "segmentation", "camera_pose")

_SKY_SECTORS = 32
_DEPTH_SLACK = 1.03  # A pixel's depth is that of its centre alone.
_OBJECT_DEPTH = 0.5  # An object turns to face each camera, so its points move by up to this much.

Point = tuple[float, float, float]


def intrinsic_matrix(config: RenderConfig) -> np.ndarray:
    fx, fy, cx, cy = config.intrinsics
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], np.float32)


def camera_poses(agents: np.ndarray, config: RenderConfig) -> np.ndarray:
    """Matrices from the camera's axes (right, down, ahead) to the map's (x, y, up), in cells."""
    scene, pitch = config.scene, agents["pitch"] + config.pitch
    cos, sin = np.cos(agents["yaw"]), np.sin(agents["yaw"])
    poses = np.zeros((len(agents), 4, 4), np.float32)
    poses[:, :2, 0] = np.stack([sin, -cos], axis=1)
    poses[:, :3, 1] = np.stack([cos * np.sin(pitch), sin * np.sin(pitch), -np.cos(pitch)], axis=1)
    poses[:, :3, 2] = np.stack([cos * np.cos(pitch), sin * np.cos(pitch), np.sin(pitch)], axis=1)
    poses[:, 0, 3] = agents["x"] / CELL + scene.eye_ahead * cos
    poses[:, 1, 3] = agents["y"] / CELL + scene.eye_ahead * sin
    height = scene.eye_height + agents["eye_lift"] / CELL
    poses[:, 2, 3], poses[:, 3, 3] = height.clip(HEADROOM, scene.wall_height - HEADROOM), 1
    return poses


class _Views(NamedTuple):
    depth: np.ndarray
    classes: np.ndarray
    poses: np.ndarray
    intrinsics: tuple[float, float, float, float]  # fx, fy, cx and cy


def seen_before(frames: Frames, config: RenderConfig, columns: int, rows: int) -> np.ndarray:
    """Whether each pixel's point was in view in an earlier frame of its episode.

    `frames` has "reset" and the arrays in NEEDED_FOR_SEEN, from a map of this size.
    """
    seen = np.zeros(frames["depth"].shape, bool)
    starts = [*np.flatnonzero(frames["reset"]), len(seen)]
    for part in map(slice, starts, starts[1:]):
        depth, classes, poses = (frames[name][part] for name in NEEDED_FOR_SEEN)
        views = _Views(depth, classes, poses, config.intrinsics)
        # Each cell, and each sector of sky, has a list of the frames that show some of it.
        viewers = np.empty((columns * rows + _SKY_SECTORS, len(views.depth)), np.int32)
        _mark_seen(views, columns, rows, viewers, np.zeros(len(viewers), np.int32), seen[part])
    return seen


@kernel
def _mark_seen(
    views: _Views,
    columns: int,
    rows: int,
    viewers: np.ndarray,
    counts: np.ndarray,
    seen: np.ndarray,
) -> None:
    for frame in range(len(seen)):
        eye, last_viewer = views.poses[frame, :, 3], -1
        for u in range(seen.shape[2]):
            for v in range(seen.shape[1]):
                point, kind = _unproject(views, frame, u, v), views.classes[frame, v, u]
                dx, dy = point[0] - eye[0], point[1] - eye[1]
                if kind == CLASS_SKY:
                    sector = int((math.atan2(dy, dx) / math.tau + 1) * _SKY_SECTORS)
                    place = columns * rows + sector % _SKY_SECTORS
                else:  # A wall's face belongs to the cell before it.
                    x = point[0] - math.copysign(1e-3, dx)
                    y = point[1] - math.copysign(1e-3, dy)
                    place = min(max(int(y), 0), rows - 1) * columns
                    place += min(max(int(x), 0), columns - 1)
                if counts[place] == 0 or viewers[place, counts[place] - 1] != frame:
                    viewers[place, counts[place]] = frame
                    counts[place] += 1

                is_upright = CLASS_WALL <= kind <= CLASS_FENCE
                normal = _find_normal(views, frame, u, v, point) if is_upright else (0.0, 0.0)
                # The frame that showed the last pixel's point is the likeliest to show this one.
                is_seen = last_viewer >= 0 and _shows(views, last_viewer, point, normal, kind)
                for k in range(-1 if is_seen else counts[place] - 2, -1, -1):
                    if _shows(views, viewers[place, k], point, normal, kind):
                        is_seen, last_viewer = True, viewers[place, k]
                        break
                seen[frame, v, u] = is_seen


@inlined
def _unproject(views: _Views, frame: int, u: int, v: int) -> Point:
    (fx, fy, cx, cy), pose, ahead = views.intrinsics, views.poses[frame], views.depth[frame, v, u]
    right, down = (u + 0.5 - cx) / fx * ahead, (v + 0.5 - cy) / fy * ahead
    return (
        pose[0, 0] * right + pose[0, 1] * down + pose[0, 2] * ahead + pose[0, 3],
        pose[1, 0] * right + pose[1, 1] * down + pose[1, 2] * ahead + pose[1, 3],
        pose[2, 0] * right + pose[2, 1] * down + pose[2, 2] * ahead + pose[2, 3],
    )


@inlined
def _find_normal(views: _Views, frame: int, u: int, v: int, point: Point) -> tuple[float, float]:
    """A wall's normal, from the neighbouring pixel that continues its surface best."""
    depths, last = views.depth[frame, v], views.depth.shape[2] - 1
    # Across a plane, the inverse of depth changes at a steady rate.
    left = right = np.inf
    if u >= 2:
        left = abs(1 / depths[u] - 2 / depths[u - 1] + 1 / depths[u - 2])
    if u <= last - 2:
        right = abs(1 / depths[u] - 2 / depths[u + 1] + 1 / depths[u + 2])
    side = -1 if left < right else 1
    other = _unproject(views, frame, u + side, v)
    return side * (other[1] - point[1]), side * (point[0] - other[0])


@inlined
def _shows(views: _Views, frame: int, point: Point, normal: tuple[float, float], kind: int) -> bool:
    """Whether a point faces this frame's camera, lies inside its picture, and is not hidden."""
    (fx, fy, cx, cy), pose = views.intrinsics, views.poses[frame]
    x, y, z = point[0] - pose[0, 3], point[1] - pose[1, 3], point[2] - pose[2, 3]
    ahead = pose[0, 2] * x + pose[1, 2] * y + pose[2, 2] * z
    if ahead <= 0 or normal[0] * x + normal[1] * y > 0:
        return False
    u = cx + fx * (pose[0, 0] * x + pose[1, 0] * y) / ahead
    v = cy + fy * (pose[0, 1] * x + pose[1, 1] * y + pose[2, 1] * z) / ahead
    height, width = views.depth.shape[1:]
    if not (0 <= u < width and 0 <= v < height):
        return False
    is_surface = CLASS_FLOOR <= kind <= CLASS_FENCE or kind == CLASS_CEILING
    for row in (max(int(v - 0.5), 0), min(int(v + 0.5), height - 1)):
        for column in (max(int(u - 0.5), 0), min(int(u + 0.5), width - 1)):
            depth = views.depth[frame, row, column]
            if is_surface:
                if ahead <= _DEPTH_SLACK * depth:
                    return True
            elif views.classes[frame, row, column] == kind and (
                kind == CLASS_SKY or abs(ahead - depth) < _OBJECT_DEPTH
            ):
                return True
    return False
