"""The native vector env: groups of envs, each stepped as one batch here or across workers."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from mazelab._common.checks import whole_number
from mazelab.env import inspector
from mazelab.env.batch import Batch, Finals
from mazelab.env.common import INFO_KEYS, METADATA, WINDOW_SIZE, Common
from mazelab.env.lender import Lender, private_store
from mazelab.env.notice import WaitNotice
from mazelab.env.options import Options, read_options
from mazelab.env.resets import checked_seed, read_starts
from mazelab.env.spaces import batched, new_frames
from mazelab.env.vector_options import VECTOR_DEFAULTS, VectorOptions, read_vector_options
from mazelab.env.workers.pool import RemoteBatch, WorkerPool
from mazelab.errors import UsageError
from mazelab.level.compile import as_text
from mazelab.level.store.supply import LevelSupply
from mazelab.render.base import Frames
from mazelab.render.choice import make_renderer
from mazelab.sim import snapshot
from mazelab.sim.simulation import Entity, Simulation

Observed = tuple[Any, dict[str, Any]]
Stepped = tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]


class MazeVectorEnv(Common, VectorEnv[Any, Any, Any]):
    """Many mazes. `gym.make_vec` builds it; docs/env.md lists the options."""

    metadata = METADATA
    groups: tuple[slice, ...]  # the envs that `send` and `recv` step together

    def __init__(self, name: str, num_envs: int = 1, **options: Any) -> None:
        own = {key: options.pop(key) for key in VECTOR_DEFAULTS if key in options}
        shared = read_options(name, options, also_valid=VECTOR_DEFAULTS)
        self._build(shared, read_vector_options(num_envs, own, shared))

    def _build(self, *recipe: Any) -> None:
        self._recipe = recipe
        options: Options = recipe[0]
        vector: VectorOptions = recipe[1]
        choice = self._configure(options, vector.count, max(vector.threads, vector.workers))
        self.num_envs, self.groups, self._vector = vector.count, vector.groups, vector
        self.metadata["autoreset_mode"] = vector.autoreset_mode
        self.single_observation_space = self._one_observation_space()
        self.single_action_space = self._actions.space
        self.observation_space = batched(self.single_observation_space, vector.count)
        self.action_space = gym.vector.utils.batch_space(self._actions.space, vector.count)

        self._source: WorkerPool | LevelSupply
        self._batches: Sequence[Batch | RemoteBatch]
        if vector.workers:
            self._source = pool = WorkerPool(options, vector, choice)
            self._batches, self._reused, self._lender = pool.batches, pool.frames, pool.lender
        else:
            self._source = supply = LevelSupply(options.level_source(), options.cache_dir)
            self._batches = [
                Batch(
                    options,
                    g.stop - g.start,
                    make_renderer(choice, 0, options.optics, vector.threads),
                    supply,
                    g.start,
                )
                for g in self.groups
            ]
            self._lender = Lender(private_store(self._boxes, vector.count))
            self._reused = {} if vector.copy else new_frames(self._boxes, vector.count)
        self._in_flight: dict[int, Frames] = {}
        self._notice = WaitNotice(options, max(vector.workers, 1))

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Observed:
        """Env i is seeded `seed + i`. `options` takes `reset_mask` and the single env's options."""
        self._require_idle()
        starts = read_starts(self._options, self._seeds(seed), options, is_vector=True)
        if not self._has_started and len(starts) < self.num_envs:
            raise gym.error.ResetNeeded("The first reset must include every env.")
        for batch, group in zip(self._batches, self.groups, strict=True):
            batch.reset(
                [s._replace(env=s.env - group.start) for s in starts if _holds(group, s.env)]
            )
        self._has_started = True
        observation, info = self._observed()
        was_reset = np.zeros(self.num_envs, bool)
        was_reset[[start.env for start in starts]] = True
        return observation, info | {f"_{key}": was_reset.copy() for key in INFO_KEYS}

    def step(self, actions: Any) -> Stepped:
        self._require_started()
        self._require_idle()
        controls = self._actions.controls(actions, self.num_envs)
        self._require_running(self._batches)
        frames = self._frames_for(slice(0, self.num_envs))
        for number, group in enumerate(self.groups):
            self._start(number, controls[group], _rows(frames, group))
        finals = [self._finish(number) for number in range(len(self.groups))]
        found = [(g.start, f) for g, f in zip(self.groups, finals, strict=True) if f]
        return self._stepped(frames, self._outcomes(), found)

    def send(self, actions: Any, group: int = 0) -> None:
        """Start a step of the envs `groups[group]`, and return without waiting for it."""
        self._require_started()
        if whole_number("group", group, 0, len(self.groups) - 1) in self._in_flight:
            raise UsageError(f"Group {group} is already stepping: call recv({group}) first.")
        envs = self.groups[group]
        controls = self._actions.controls(actions, envs.stop - envs.start)
        self._require_running([self._batches[group]])
        self._start(group, controls, self._frames_for(envs))

    def recv(self, group: int = 0) -> Stepped:
        """Wait for the step that `send` started, and return what `step` would for that group."""
        self._require_open()
        if whole_number("group", group, 0, len(self.groups) - 1) not in self._in_flight:
            raise UsageError(f"Group {group} is not stepping: call send(actions, {group}) first.")
        frames = self._in_flight[group]
        finals = self._finish(group)
        return self._stepped(frames, self._batches[group].outcomes, [(0, finals)] if finals else [])

    def render(self) -> Any:
        if self.render_mode == "human":
            self._show(self._view(0, *WINDOW_SIZE))
        elif self.render_mode == "rgb_array":
            size = self._options.width, self._options.height
            return tuple(self._view(env, *size) for env in range(self.num_envs))
        return None

    def close_extras(self, **kwargs: Any) -> None:
        self._is_closed = True
        for batch in self._batches:
            batch.close()
        self._source.close()
        self._close_window()

    def get_state(self) -> bytes:
        """A snapshot of every env. It fits any number of threads, workers or groups."""
        self._require_started()
        self._require_idle()
        states = [s for batch in self._batches for s in batch.capture(range(len(batch.outcomes)))]
        return snapshot.encode(states, self._options.task.fingerprint)

    def set_state(self, state: bytes) -> Observed:
        """Restore a snapshot, or copy a single env's into every env. Returns as `reset` does."""
        self._require_idle()
        states = snapshot.decode(state, self._options.task.fingerprint)
        if len(states) not in (1, self.num_envs):
            raise UsageError(f"The snapshot holds {len(states)} envs, not {self.num_envs} or 1.")
        states *= self.num_envs // len(states)
        for batch, group in zip(self._batches, self.groups, strict=True):
            batch.restore(list(enumerate(states[group])))
        self._has_started = True
        return self._observed()

    def set_pose(self, x: float, y: float, yaw: float, env: int = 0) -> Observed:
        """Put one env's agent at rest at (x, y) in cells. Returns as `reset` does."""
        simulation = self._copy_of(env)
        simulation.set_pose(0, x, y, yaw)
        batch, row = self._home_of(env)
        batch.restore([(row, snapshot.capture(simulation, 0))])
        return self._observed()

    def layout(self, env: int = 0) -> str:
        """One env's level as a text map."""
        return as_text(self._copy_of(env).level(0))

    def entities(self, env: int = 0) -> list[Entity]:
        """One env's goal, objects and shut doors."""
        return self._copy_of(env).entities(0)

    def shortest_path_action(self) -> np.ndarray:
        """What the reference agent, which knows the map, would do now in each env."""
        self._require_started()
        self._require_idle()
        return self._actions.closest_to(np.concatenate([b.steer() for b in self._batches]))

    def level_stats(self) -> dict[str, float]:
        """`hits`, `misses` and `wait_seconds`, summed over workers."""
        return dict(self._source.stats)

    def _seeds(self, seed: Any) -> list[int | None]:
        seeds: list[int | None] = [None] * self.num_envs
        if isinstance(seed, list | tuple | np.ndarray):
            if len(seed) != self.num_envs:
                raise UsageError(f"There are {len(seed)} seeds for {self.num_envs} envs.")
            seeds = [checked_seed(each) for each in seed]
        elif (first := checked_seed(seed)) is not None:
            super().reset(seed=first)
            seeds = list(range(first, first + self.num_envs))
        if not self._has_started:
            seeds = [int(self.np_random.integers(1 << 63)) if s is None else s for s in seeds]
        return seeds

    def _require_idle(self) -> None:
        self._require_open()
        if self._in_flight:
            group = min(self._in_flight)
            raise UsageError(f"Group {group} is still stepping: call recv({group}) first.")

    def _require_running(self, batches: Sequence[Batch | RemoteBatch]) -> None:
        if self._vector.autoreset_mode is AutoresetMode.DISABLED and any(
            (batch.outcomes["terminated"] | batch.outcomes["truncated"]).any() for batch in batches
        ):
            raise gym.error.ResetNeeded(
                'Autoreset is disabled and an episode has ended: reset(options={"reset_mask": …}).'
            )

    def _frames_for(self, envs: slice) -> Frames:
        if not self._vector.copy:
            return _rows(self._reused, envs)
        return self._lender.lend(envs) or new_frames(self._boxes, envs.stop - envs.start)

    def _start(self, group: int, controls: np.ndarray, frames: Frames) -> None:
        at_once = self._vector.autoreset_mode is AutoresetMode.SAME_STEP
        self._batches[group].start_step(controls, frames, at_once)
        self._in_flight[group] = frames

    def _finish(self, group: int) -> Finals | None:
        del self._in_flight[group]
        return self._batches[group].finish_step()

    def _outcomes(self) -> np.ndarray:
        if len(self._batches) == 1:
            return self._batches[0].outcomes
        return np.concatenate([batch.outcomes for batch in self._batches])

    def _observed(self) -> Observed:
        frames = self._frames_for(slice(0, self.num_envs))
        for batch, group in zip(self._batches, self.groups, strict=True):
            batch.observe(_rows(frames, group))
        observation, *_, info = self._stepped(frames, self._outcomes(), [])
        return observation, info

    def _stepped(
        self, frames: Frames, outcomes: np.ndarray, finals: list[tuple[int, Finals]]
    ) -> Stepped:
        info = _info(outcomes, np.ones(len(outcomes), bool))
        if finals:
            last = np.zeros_like(outcomes)
            observations = np.full(len(outcomes), None, object)
            for first, (envs, final_frames, final_outcomes) in finals:
                last[first + envs] = final_outcomes
                for row, env in enumerate(envs):
                    observations[first + env] = self._one_observation(final_frames, row)
            ended = last["terminated"] | last["truncated"]
            info |= {"final_obs": observations, "_final_obs": ended}
            info |= {"final_info": _info(last, ended), "_final_info": ended.copy()}
        self._notice.check(self._source.stats)
        if self.render_mode == "human" and not self._in_flight:
            self.render()
        reward, terminated, truncated = (
            outcomes[field].copy() for field in ("reward", "terminated", "truncated")
        )
        return frames["rgb"] if self._is_plain else frames, reward, terminated, truncated, info

    def _copy_of(self, env: int) -> Simulation:
        self._require_started()
        self._require_idle()
        batch, row = self._home_of(env)
        simulation = self._options.simulation(1)
        snapshot.restore(simulation, 0, batch.capture([row])[0])
        return simulation

    def _home_of(self, env: int) -> tuple[Batch | RemoteBatch, int]:
        env = whole_number("env", env, 0, self.num_envs - 1)
        number = next(n for n, group in enumerate(self.groups) if _holds(group, env))
        return self._batches[number], env - self.groups[number].start

    def _view(self, env: int, width: int, height: int) -> np.ndarray:
        return inspector.first_person(self._copy_of(env), width, height, self._options)


def _holds(group: slice, env: int) -> bool:
    return group.start <= env < group.stop


def _rows(frames: Frames, envs: slice) -> Frames:
    return {name: array[envs] for name, array in frames.items()}


def _info(outcomes: np.ndarray, mask: np.ndarray) -> dict[str, Any]:
    info = {}
    for key in INFO_KEYS:
        info[key], info[f"_{key}"] = outcomes[key].copy(), mask.copy()
    return info
