"""The single env: a batch of one."""

from typing import Any

import gymnasium as gym
import numpy as np

from mazelab.env import inspector
from mazelab.env.base import METADATA, WINDOW_SIZE, BaseEnv, Info, Observation, Observed, exclusive
from mazelab.env.batch import Batch
from mazelab.env.inspector import Entity
from mazelab.env.notice import WaitNotice
from mazelab.env.options import Options, read_options
from mazelab.env.resets import checked_seed, read_starts
from mazelab.env.spaces import new_frames
from mazelab.level.compile import as_text
from mazelab.level.store.supply import LevelSupply
from mazelab.level.textmap import MapLike
from mazelab.render.choice import make_renderer
from mazelab.sim.simulation import Simulation
from mazelab.task.definition import Task
from mazelab.task.load import TaskLike


class MazeEnv(BaseEnv, gym.Env[Any, Any]):
    """One maze. `gym.make` builds it; docs/env.md lists the options."""

    metadata = METADATA

    def __init__(self, name: str, **options: Any) -> None:
        checked = read_options(name, options)
        checked.check_count(1)
        self._make(checked)

    def _build(self, options: Options, *more: Any) -> None:
        choice = self._configure(options, count=1, cores=1)
        renderer = make_renderer(choice, 0, options.render_config)
        self._supply = LevelSupply(options.cache_dir)
        self._slices = (slice(0, 1),)
        self._batch = Batch(options, self._slices[0], renderer, self._supply)
        self._groups = [self._batch]
        self._notice = WaitNotice(options, processes=1)
        self._is_running = False
        self.observation_space = self._space_of(self._boxes)
        self.action_space = self._actions.space

    @exclusive
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Observed:
        """`options` may give a `level` number, a `map` for this episode, and `elapsed_steps`."""
        seed = checked_seed(seed)
        super().reset(seed=seed)
        if seed is None and not self._has_started:
            seed = int(self.np_random.integers(1 << 63))
        starts = read_starts(self._options, self._mix, [seed], options, is_vector=False)
        self._is_unsettled = True
        self._batch.reset(starts)
        self._has_started = True
        self._notice.check(self._supply.stats)
        return self._observed()

    @exclusive
    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        if not self._is_running:
            self._require_started()
            raise gym.error.ResetNeeded("The episode has ended. Call reset() to start another.")
        control, frames = self._actions.control(action), new_frames(self._boxes, 1)
        self._is_unsettled = True
        self._batch.start_step(control, frames, False)
        self._batch.finish_step()
        return self._one_observation(frames, 0), *self._outcome()

    @exclusive
    def render(self) -> Any:
        if self.render_mode == "human":
            return self._show(self.view(*WINDOW_SIZE))
        if self.render_mode is None:
            return self._warn_of_no_render_mode()
        self._require_started()
        frames = inspector.blank_frame(self._options.width, self._options.height)
        self._is_unsettled = True
        self._batch.observer.draw_rgb(inspector.FIRST, frames)
        self._is_unsettled = False
        return frames[0]

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._batch.close()
            self._supply.close()
            self._close_window()

    @exclusive
    def set_next(
        self,
        *,
        level: int | None = None,
        task: TaskLike | int | None = None,
        map: MapLike | None = None,
    ) -> None:
        """Choose what the next reset plays. A task stays until it is changed."""
        self._set_next([0], level, task, map)

    @exclusive
    def set_pose(self, x: float, y: float, yaw: float, *, pitch: float = 0.0) -> Observed:
        """Put the agent at rest at (x, y) in cells, and return the observation and info."""
        self._simulation().set_pose(0, x, y, yaw, pitch)
        return self._observed()

    @exclusive
    def layout(self, *, colours: bool = False) -> str:
        """The level as a text map, with every candidate spawn and goal marked."""
        return as_text(self._simulation().level(0), colours)

    @exclusive
    def map_offset(self) -> tuple[int, int]:
        """What an added outer wall has added to x and to y, beside the user's own map."""
        return inspector.map_offset(self._simulation(), self._task(), self._options)

    @exclusive
    def entities(self) -> list[Entity]:
        """The goal, objects and shut doors as they are now: name, x, y and reward."""
        return inspector.entities(self._simulation(), self._task())

    @exclusive
    def view(self, width: int, height: int) -> np.ndarray:
        """What the agent sees, at any size."""
        return inspector.first_person(self._simulation(), width, height, self._options)

    @exclusive
    def top_down(self, width: int, height: int) -> np.ndarray:
        """The map from above, at any size."""
        return inspector.from_above(self._simulation(), width, height)

    def level_stats(self) -> dict[str, float]:
        """Levels read from the cache (`hits`) and compiled (`misses`), and `wait_seconds`."""
        return dict(self._supply.stats)

    def _simulation(self) -> Simulation:
        self._require_started()
        return self._batch.simulation

    def _task(self) -> Task:
        return self._mix.tasks[self._batch.outcomes["task"][0]]

    def _observed(self) -> Observed:
        frames = new_frames(self._boxes, 1)
        self._is_unsettled = True
        self._batch.observe(frames)
        return self._one_observation(frames, 0), self._outcome()[-1]

    def _outcome(self) -> tuple[float, bool, bool, Info]:
        outcome: Any = self._batch.outcomes.item(0)
        reward, position, yaw, _, level, bins, pitch, task, touched, respawned, ends, stops = (
            outcome
        )
        self._is_running, self._is_unsettled = not (ends or stops), False
        if self.render_mode == "human":
            self.render()
        info = {"level": level, "position": position.copy(), "yaw": yaw, "bins_visited": bins}
        info["pitch"], info["task"], info["respawned"] = pitch, task, respawned
        info["touched"] = self._mix.touched(task, touched) if touched[0] or touched[1] else ""
        return reward, ends, stops, info

    def _settle(self) -> None:
        self._has_started &= self._batch.abandon()
        self._supply.reopen()
        outcome = self._batch.outcomes[0]
        self._is_running = self._has_started and not (outcome["terminated"] or outcome["truncated"])

    def _require_idle(self, env: int | None = None) -> None:
        """A single env's step is over when it returns."""

    def _drop_steps(self) -> None:
        """There are none to drop."""

    def _as_given(self, batch: np.ndarray) -> Any:
        return batch[0]
