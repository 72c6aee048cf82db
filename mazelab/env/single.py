"""The single env: a batch of one."""

from typing import Any

import gymnasium as gym
import numpy as np

from mazelab.env import inspector
from mazelab.env.batch import Batch
from mazelab.env.common import METADATA, WINDOW_SIZE, Common
from mazelab.env.notice import WaitNotice
from mazelab.env.options import Options, read_options
from mazelab.env.resets import checked_seed, read_starts
from mazelab.env.spaces import new_frames
from mazelab.errors import UsageError
from mazelab.level.compile import as_text
from mazelab.level.store.supply import LevelSupply
from mazelab.render.choice import make_renderer
from mazelab.sim import snapshot
from mazelab.sim.simulation import Entity, Simulation

Observed = tuple[Any, dict[str, Any]]


class MazeEnv(Common, gym.Env[Any, Any]):
    """One maze. `gym.make` builds it; docs/env.md lists the options."""

    metadata = METADATA

    def __init__(self, name: str, **options: Any) -> None:
        self._build(read_options(name, options))

    def _build(self, *recipe: Any) -> None:
        self._recipe = recipe
        options: Options = recipe[0]
        choice = self._configure(options, count=1, cores=1)
        renderer = make_renderer(choice, 0, options.optics, threads=1)
        self._supply = LevelSupply(options.level_source(), options.cache_dir)
        self._batch = Batch(options, 1, renderer, self._supply, first_env=0)
        self._notice = WaitNotice(options, processes=1)
        self._is_running = False
        self.observation_space = self._one_observation_space()
        self.action_space = self._actions.space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Observed:
        """`options` may give a `level` number, a `map` for this episode, and `elapsed_steps`."""
        self._require_open()
        seed = checked_seed(seed)
        super().reset(seed=seed)
        if seed is None and not self._has_started:
            seed = int(self.np_random.integers(1 << 63))
        self._batch.reset(read_starts(self._options, [seed], options, is_vector=False))
        self._has_started = True
        self._notice.check(self._supply.stats)
        return self._observed()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._is_running:
            self._require_started()
            raise gym.error.ResetNeeded("The episode has ended. Call reset() to start another.")
        frames = new_frames(self._boxes, 1)
        self._batch.start_step(self._actions.control(action), frames, resets_at_once=False)
        self._batch.finish_step()
        return self._one_observation(frames, 0), *self._outcome()

    def render(self) -> Any:
        if self.render_mode == "human":
            self._show(self.view(*WINDOW_SIZE))
        elif self.render_mode == "rgb_array":
            self._require_started()
            frames = np.empty((1, self._options.height, self._options.width, 3), np.uint8)
            self._batch.observe({"rgb": frames})
            return frames[0]
        return None

    def close(self) -> None:
        self._is_closed, self._is_running = True, False
        self._batch.close()
        self._supply.close()
        self._close_window()

    def get_state(self) -> bytes:
        """A snapshot of the episode, its level and its random state."""
        self._require_started()
        return snapshot.encode(self._batch.capture([0]), self._options.task.fingerprint)

    def set_state(self, state: bytes) -> Observed:
        """Restore a snapshot, and return the observation and info as `reset` does."""
        self._require_open()
        states = snapshot.decode(state, self._options.task.fingerprint)
        if len(states) != 1:
            raise UsageError(f"The snapshot holds {len(states)} envs, and this is a single one.")
        self._batch.restore([(0, states[0])])
        self._has_started = True
        return self._observed()

    def set_pose(self, x: float, y: float, yaw: float) -> Observed:
        """Put the agent at rest at (x, y) in cells, and return the observation and info."""
        self._simulation().set_pose(0, x, y, yaw)
        return self._observed()

    def layout(self) -> str:
        """The level as a text map, with every candidate spawn and goal marked."""
        return as_text(self._simulation().level(0))

    def entities(self) -> list[Entity]:
        """The goal, objects and shut doors as they are now: name, x, y and reward."""
        return self._simulation().entities(0)

    def view(self, width: int, height: int) -> np.ndarray:
        """What the agent sees, at any size."""
        return inspector.first_person(self._simulation(), width, height, self._options)

    def top_down(self, width: int, height: int) -> np.ndarray:
        """The map from above, at any size."""
        return inspector.from_above(self._simulation(), width, height)

    def shortest_path_action(self) -> Any:
        """What the reference agent, which knows the map, would do now."""
        self._require_started()
        return self._actions.closest_to(self._batch.steer())[0]

    def level_stats(self) -> dict[str, float]:
        """Levels read from the cache (`hits`) and compiled (`misses`), and `wait_seconds`."""
        return dict(self._supply.stats)

    def _simulation(self) -> Simulation:
        self._require_started()
        return self._batch.simulation

    def _observed(self) -> Observed:
        frames = new_frames(self._boxes, 1)
        self._batch.observe(frames)
        return self._one_observation(frames, 0), self._outcome()[-1]

    def _outcome(self) -> tuple[float, bool, bool, dict[str, Any]]:
        outcome: Any = self._batch.outcomes.item(0)
        reward, position, yaw, _, level, bins, terminated, truncated = outcome
        self._is_running = not (terminated or truncated)
        if self.render_mode == "human":
            self.render()
        info = {"level": level, "position": position.copy(), "yaw": yaw, "bins_visited": bins}
        return reward, terminated, truncated, info
