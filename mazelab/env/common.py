"""What the single and the vector env have in common."""

import abc
import logging
import math
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np

from mazelab.env.options import RENDER_MODES, Options
from mazelab.env.spaces import Actions, observation_boxes
from mazelab.env.window import Window
from mazelab.errors import UsageError
from mazelab.render.base import Frames
from mazelab.render.choice import Choice, choose
from mazelab.sim.actions import ACTION_SETS
from mazelab.sim.rules import FRAMES_PER_SECOND

log = logging.getLogger(__name__)

METADATA: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 15}
WINDOW_SIZE = 640, 480
INFO_KEYS = ("level", "position", "yaw", "bins_visited")


class Common(abc.ABC):
    renderer: str  # what "auto" resolved to
    max_episode_steps: int
    action_names: tuple[str, ...]
    intrinsics: tuple[float, float, float, float]  # fx, fy, cx, cy in pixels

    def _configure(self, options: Options, count: int, cores: int) -> Choice:
        choice = choose(
            options.renderer, options.devices, count * options.width * options.height, cores
        )
        log.info("Drawing with %s: %s. %s", choice.name, choice.reason, choice.devices or "")
        self._options = options
        self._actions = Actions(options.action_set)
        self._boxes = observation_boxes(options)
        self._is_plain = options.observations == ("rgb",)
        self._window: Window | None = None
        self._has_started = self._is_closed = False
        self.renderer = choice.name
        self.render_mode = options.render_mode
        self.metadata = METADATA | {"render_fps": FRAMES_PER_SECOND / options.action_repeat}
        self.max_episode_steps = math.ceil(options.frame_limit / options.action_repeat)
        self.action_names = ACTION_SETS[options.action_set]
        self.intrinsics = options.optics.intrinsics
        return choice

    @abc.abstractmethod
    def _build(self, *recipe: Any) -> None:
        """Construct the env from checked options, and keep them as `_recipe`."""

    @abc.abstractmethod
    def get_state(self) -> bytes: ...

    @abc.abstractmethod
    def set_state(self, state: bytes) -> tuple[Any, dict[str, Any]]: ...

    def __getstate__(self) -> dict[str, Any]:
        kept = {key: vars(self).get(key) for key in ("spec", "_np_random", "_np_random_seed")}
        state = self.get_state() if self._has_started and not self._is_closed else None
        # cloudpickle, because a generator may be a lambda.
        return {"made": cloudpickle.dumps((vars(self)["_recipe"], kept)), "state": state}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        recipe, kept = cloudpickle.loads(saved["made"])
        self._build(*recipe)
        vars(self).update(kept)
        if saved["state"] is not None:
            self.set_state(saved["state"])

    def _one_observation_space(self) -> gym.Space[Any]:
        return self._boxes["rgb"] if self._is_plain else gym.spaces.Dict(dict(self._boxes))

    def _one_observation(self, frames: Frames, row: int) -> Any:
        if self._is_plain:
            return frames["rgb"][row]
        return {name: array[row] for name, array in frames.items()}

    def _require_open(self) -> None:
        if self._is_closed:
            raise UsageError("This env has been closed.")

    def _require_started(self) -> None:
        self._require_open()
        if not self._has_started:
            raise gym.error.ResetNeeded("Call reset() or set_state() first.")

    def _show(self, frame: np.ndarray) -> None:
        self._window = self._window or Window(*WINDOW_SIZE, self.metadata["render_fps"])
        self._window.show(frame)

    def _close_window(self) -> None:
        window, self._window = self._window, None
        if window:
            window.close()
