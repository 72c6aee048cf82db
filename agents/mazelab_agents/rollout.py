"""Play the policy in a batch of envs, and keep what PPO and the parts learn from."""

import contextlib
import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from mazelab_agents import storage
from mazelab_agents.envs import as_dict, load_tasks
from mazelab_agents.experience import INFO_LABELS, Declared, Rollout
from mazelab_agents.networks.runtime import aligned_empty
from mazelab_agents.policy import Player, Policy
from mazelab_agents.storage import Arrays


class Episode(NamedTuple):
    score: float
    length: int
    env: int  # among its learner's


class Collector:
    """Fills a `Rollout` that has these `labels`, and records what the policy predicted."""

    def __init__(
        self,
        envs: Any,
        policy: Policy,
        steps: int,
        labels: Collection[str],
        random: np.random.Generator,
    ) -> None:
        self._envs, self._policy, count = envs, policy, envs.num_envs
        self._groups, self._sequence = envs.unwrapped.groups, policy.config.sequence
        self._players = [Player(policy, rows.stop - rows.start, random) for rows in self._groups]
        self._jitter = None
        if policy.config.jitter:
            from mazelab_agents.jitter import Jitter  # It loads numba.

            self._jitter = Jitter(policy.config)

        def allocate(example: np.ndarray, length: int = steps + 1) -> np.ndarray:
            array = aligned_empty((length, count, *example.shape[1:]), example.dtype)
            array.fill(0)
            return array

        examples = as_dict(envs.observation_space.sample()) | policy.example_inputs
        examples |= {name: np.zeros(1, kind) for name, kind in INFO_LABELS.items()}
        self._seen = {n: allocate(examples[n]) for n in {"rgb", *labels, *policy.example_inputs}}
        self.rollout = Rollout(
            self._seen["rgb"][..., -policy.config.frame_shape[2] :],  # without the stacked ones
            actions=np.zeros((steps, count), np.int32),
            rewards=np.zeros((steps, count), np.float32),
            ended=np.zeros((steps, count), bool),
            inputs={name: self._seen[name] for name in policy.example_inputs},
            labels=Declared({name: self._seen[name] for name in labels}),
        )
        self.log_probs = np.zeros((steps, count), "f4")
        self.values = np.zeros((steps + 1, count), "f4")
        self.final_values = np.zeros((steps, count), "f4")  # of the last frame where time ran out
        starts = math.ceil(steps / self._sequence)
        self.carries = {  # at the start of each sequence that PPO learns from
            name: {key: allocate(a.astype("f4"), starts) for key, a in carry.items()}
            for name, carry in policy.learned(policy.initial(1)).items()
        }
        # The tasks are dealt to the envs in turn. An episode that began late is not scored.
        by_task = [task.score == "coverage" for task in load_tasks(policy.config)]
        self._scores_coverage = np.resize(by_task, count)
        self._tally = {
            "scores": np.zeros(count),
            "lengths": np.zeros(count, int),
            "is_partial": np.zeros(count, bool),
        }

    def begin(self, seed: int, **options: Any) -> None:
        """Reset the envs, with the options that `reset` takes."""
        self._tally["is_partial"] |= options.get("elapsed_steps", 0) > 0
        observations, info = self._envs.reset(seed=seed, options=options)
        given = info | self._see(observations, info)
        for player, rows in zip(self._players, self._groups, strict=True):
            seen = {name: given[name][rows] for name in given if name in self._seen}
            player.observe(seen, np.zeros(len(seen["rgb"])), np.ones(len(seen["rgb"]), bool))
            self._record(-1, rows, seen | player.inputs)

    def collect(self, simulating: Any = contextlib.nullcontext()) -> list[Episode]:  # noqa: B008
        """Play on, and return the episodes that ended. One group simulates while another acts."""
        rollout, envs, episodes = self.rollout, self._envs, list[Episode]()
        steps, is_grouped = len(rollout.actions), len(self._groups) > 1
        for array in self._seen.values():
            array[0] = array[-1]
        self.final_values[:] = 0
        for t in range(steps + 1):
            for group, (player, rows) in enumerate(zip(self._players, self._groups, strict=True)):
                if t:
                    last = rollout.actions[t - 1]
                    with simulating:
                        stepped = envs.recv(group) if is_grouped else envs.step(last)
                    episodes += self._take_in(t - 1, player, rows, *stepped)
                if t == steps:
                    self.values[t, rows] = player.value()
                    continue
                for name, carry in self.carries.items() if t % self._sequence == 0 else ():
                    for key, array in carry.items():
                        array[t // self._sequence, rows] = player.carries[name][key]
                actions, self.log_probs[t, rows], self.values[t, rows] = player.act()
                rollout.actions[t, rows] = actions
                if is_grouped:
                    with simulating:
                        envs.send(rollout.actions[t, rows], group)
        return episodes

    def state(self) -> Arrays:
        each = [
            {"streams": p.streams} | storage.nested(carries=storage.nested(**p.carries))
            for p in self._players
        ]
        state = {name: np.concatenate([own[name] for own in each]) for name in each[0]}
        state["envs"] = np.frombuffer(self._envs.unwrapped.get_state(), np.uint8)
        latest = {name: array[-1] for name, array in self._seen.items()}
        return state | self._tally | storage.nested(latest=latest)

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        observations, info = self._envs.unwrapped.set_state(state["envs"].tobytes())
        latest = info | as_dict(observations) | storage.within("latest", state)
        self._record(-1, slice(None), {name: latest.get(name, 0) for name in self._seen})
        self._tally = {name: state[name] for name in self._tally}
        for player, rows in zip(self._players, self._groups, strict=True):
            player.inputs = {name: a[-1, rows].copy() for name, a in self.rollout.inputs.items()}
            player.streams = state["streams"][rows]
            for name, carry in player.carries.items():
                for key, array in carry.items():
                    storage.fill(array, state[f"carries/{name}/{key}"][rows])

    def _take_in(self, t: int, player: Player, rows: slice, *stepped: Any) -> list[Episode]:
        """Record what followed action t in these envs, and return the episodes that it ended."""
        observations, rewards, terminated, truncated, info = stepped
        seen, ended = self._see(observations, info), terminated | truncated
        self.rollout.rewards[t, rows], self.rollout.ended[t, rows] = rewards, ended
        scores, lengths, is_partial = (array[rows] for array in self._tally.values())
        scores += rewards
        lengths += 1
        episodes = []
        if ended.any():
            last = {name: array.copy() for name, array in seen.items()}  # all, so nothing retraces
            for row in np.flatnonzero(ended).tolist():
                final, env = info["final_obs"][row], rows.start + row
                for name, array in (final if isinstance(final, dict) else {"rgb": final}).items():
                    last[name][row] = np.reshape(array, last[name].shape[1:])
                score = info["final_info"]["bins_visited"] if self._scores_coverage[env] else scores
                if not is_partial[row]:
                    episodes.append(Episode(float(score[row]), int(lengths[row]), env))
            has_timed_out = truncated & ~terminated
            self.final_values[t, rows] = player.final_value(last, rewards) * has_timed_out
            scores[ended], lengths[ended], is_partial[ended] = 0, 0, False
        player.observe(seen, rewards, ended)
        self._record(t + 1, rows, info | seen | player.inputs)
        return episodes

    def _see(self, observations: Any, info: Mapping[str, Any]) -> Arrays:
        seen = as_dict(observations)
        return seen | {"rgb": self._jitter(seen["rgb"], info["level"])} if self._jitter else seen

    def _record(self, t: int, rows: slice, values: Mapping[str, Any]) -> None:
        for name, array in self._seen.items():
            array[t, rows] = values[name]
