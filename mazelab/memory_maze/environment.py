"""Memory Maze's observations and actions, in front of MazeLab's single env and its batch."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from mazelab.env.options import EnvOptions, VectorOptions
from mazelab.env.single import MazeEnv
from mazelab.env.vector import MazeVectorEnv
from mazelab.errors import UsageError
from mazelab.memory_maze.oracle import breadth_first_search
from mazelab.support import one_of
from mazelab.task.compile import to_cue
from mazelab.task.load import load_variant
from mazelab.task.memory_maze import COLOUR_SCALE, COLOURS, Variant, to_bytes

_GLOBAL_KEYS = (
    *("agent_pos", "agent_dir", "targets_vec", "targets_pos"),
    *("target_vec", "target_pos", "maze_layout"),
)
_SET_BY_KEYWORDS = ("observations", "action_set", "action_repeat", "width", "height", "look")
# The floor's friction holds the original's ball against this much of full steering.
_DEAD_ZONE = 0.144
_COLOURS_BY_BORDER = defaultdict(
    lambda: np.zeros(3),  # A map of the user's own may have no target.
    {to_cue(to_bytes(colour)): np.divide(colour, COLOUR_SCALE) for colour in COLOURS},
)
_ON_PATH = 2  # in the oracle's `maze_layout`


class Keywords(Variant):
    """All the keywords of the original's tasks."""

    discrete_actions: bool = True
    image_only_obs: bool = False
    global_observables: bool = False


def _read_keywords(given: Mapping[str, Any], is_batch: bool) -> tuple[Keywords, dict[str, Any]]:
    """Split off the original's keywords, and return them with the options of MazeLab's env."""
    options = {key: value for key, value in given.items() if key not in Keywords.model_fields}
    keywords = Keywords.parse({key: given[key] for key in given.keys() - options.keys()})
    native = [*EnvOptions.keys_allowed(), *VectorOptions.keys_allowed() * is_batch]
    for key in options:
        one_of(
            "keyword",
            key,
            [*Keywords.keys_allowed(), *(n for n in native if n not in _SET_BY_KEYWORDS)],
        )
    if keywords.image_only_obs and not keywords.target_color_in_image:
        raise UsageError("image_only_obs needs target_color_in_image, or nothing shows the cue.")

    if not keywords.image_only_obs:
        more = _GLOBAL_KEYS if keywords.global_observables else ()
        options["observations"] = ("rgb", "target_color", *more)
    if not keywords.discrete_actions:
        options["action_set"] = "continuous"
    if not options.keys() & {"levels", "num_levels"}:  # The original never repeats a level.
        options = {"num_levels": 0, "cache_dir": False} | options
    return keywords, options


class MemoryMazeEnv(gym.Env[Any, Any]):
    """Takes the original's keywords and MazeLab's options. `maze` is MazeLab's env behind it."""

    metadata = MazeEnv.metadata

    def __init__(self, size: str, seed: int | None = None, **given: Any) -> None:
        keywords, options = _read_keywords(given, is_batch=False)
        if not keywords.global_observables:  # `_convert` has a quicker way to the cue's colour.
            options.pop("observations", None)
        self.maze = MazeEnv(load_variant(size, keywords), **options)
        self.next_seed = seed  # for a reset that is given none
        self.render_mode, self._keywords = self.maze.render_mode, keywords
        self._is_discrete, self._is_dict = keywords.discrete_actions, not keywords.image_only_obs

        space = self.maze.observation_space
        if self._is_dict and not keywords.global_observables:
            space = spaces.Dict(rgb=space, target_color=spaces.Box(0, 1, (3,), np.float64))
        self.observation_space = _convert_space(space, keywords)
        self.action_space = self.maze.action_space if self._is_discrete else _make_steering_space()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        seed = self.next_seed if seed is None else seed
        observation, info = self.maze.reset(seed=seed, options=options)
        super().reset(seed=None if seed is None else int(seed))
        self.next_seed = None
        return self._convert(observation) if self._is_dict else observation, info

    def step(self, action: Any) -> Any:
        action = action if self._is_discrete else _convert_steering(action, ())
        observation, *rest = self.maze.step(action)
        return self._convert(observation) if self._is_dict else observation, *rest

    def step_without_info(self, action: Any) -> tuple[Any, float, bool]:
        """The observation, the reward and whether time is up, which is all that dm_env reports."""
        action = action if self._is_discrete else _convert_steering(action, ())
        observation, reward, _, truncated, _ = self.maze._step(action, False)
        return self._convert(observation) if self._is_dict else observation, reward, truncated

    def render(self) -> Any:
        return self.maze.render()

    def close(self) -> None:
        self.maze.close()

    def _convert(self, observation: Any) -> dict[str, np.ndarray]:
        if type(observation) is dict:
            return _convert_observation(observation, self._keywords)
        colour = _COLOURS_BY_BORDER[self.maze._border[0]]
        return {"image": observation, "target_color": colour.copy()}


def make_batch(size: str, num_envs: int, **given: Any) -> VectorEnv:
    keywords, options = _read_keywords(given, is_batch=True)
    envs = MazeVectorEnv(load_variant(size, keywords), num_envs, **options)
    is_native = keywords.image_only_obs and keywords.discrete_actions
    return envs if is_native else _Batch(envs, keywords)


class _Batch(VectorWrapper):
    def __init__(self, envs: MazeVectorEnv, keywords: Keywords) -> None:
        super().__init__(envs)
        self._keywords = keywords
        self.single_observation_space = _convert_space(envs.single_observation_space, keywords)
        self.observation_space = _convert_space(envs.observation_space, keywords)
        if not keywords.discrete_actions:
            self.single_action_space = _make_steering_space()
            self.action_space = batch_space(self.single_action_space, envs.num_envs)

    def reset(self, **arguments: Any) -> Any:
        observations, info = self.env.reset(**arguments)
        return _convert_observation(observations, self._keywords), info

    def step(self, actions: Any) -> Any:
        if not self._keywords.discrete_actions:
            actions = _convert_steering(actions, (self.num_envs,))
        observations, *outcome, info = self.env.step(actions)
        for env in np.flatnonzero(info.get("_final_obs", ())):
            info["final_obs"][env] = _convert_observation(info["final_obs"][env], self._keywords)
        return _convert_observation(observations, self._keywords), *outcome, info


def _make_steering_space() -> spaces.Box:
    return spaces.Box(-1, 1, (2,), np.float64)


def _convert_steering(given: Any, batch_shape: tuple[int, ...]) -> np.ndarray:
    """From the original's (backward, right), which it clips, to MazeLab's turn, strafe, forward."""
    actions = np.asarray(given)
    is_numbers = actions.dtype.kind in "iuf" and not np.isnan(actions).any()
    if actions.shape != (*batch_shape, 2) or not is_numbers:
        raise UsageError(
            f"Continuous actions must be numbers of shape {(*batch_shape, 2)}, for rolling "
            f"backward and turning right, not {given!r:.80}."
        )
    backward, right = actions.clip(-1, 1).T
    turn = (right - right.clip(-_DEAD_ZONE, _DEAD_ZONE)) / (1 - _DEAD_ZONE)
    return np.array([turn, np.zeros_like(turn), -backward]).T.clip(-1, 1)


def _convert_observation(observation: Any, keywords: Keywords) -> Any:
    """One env's, or a batch's."""
    if keywords.image_only_obs:
        return observation
    seen = {"image": observation["rgb"], **observation}
    del seen["rgb"]
    # MazeLab keeps colours in 255ths.
    seen["target_color"] = np.rint(seen["target_color"] * COLOUR_SCALE) / COLOUR_SCALE
    if keywords.show_path and keywords.global_observables:
        seen["maze_layout"] = seen["maze_layout"].copy()
        for env in np.ndindex(seen["agent_pos"].shape[:-1]):
            maze, ends = seen["maze_layout"][env], (seen["agent_pos"], seen["target_pos"])
            for x, y in breadth_first_search(maze, *(end[env].astype(int) for end in ends)) or ():
                maze[y, x] = _ON_PATH
    return seen


def _convert_space(space: spaces.Space[Any], keywords: Keywords) -> spaces.Space[Any]:
    """The original gives no bounds for its numbers."""
    if not isinstance(space, spaces.Dict):
        return space
    boxes = {"image" if key == "rgb" else key: box for key, box in space.items()}
    for key, box in boxes.items():
        if box.dtype == np.float64:
            boxes[key] = spaces.Box(-np.inf, np.inf, box.shape, np.float64)
        elif key == "maze_layout" and keywords.show_path:
            boxes[key] = spaces.Box(0, _ON_PATH, box.shape, np.uint8)
    return spaces.Dict(boxes)
