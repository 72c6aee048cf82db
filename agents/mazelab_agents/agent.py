"""A trained agent, loaded from a run's folder or from one of its files."""

import dataclasses
from pathlib import Path

import numpy as np

import mazelab
from mazelab import UsageError
from mazelab_agents.bonuses.registry import bonus_class
from mazelab_agents.config import METHODS, Config, canonical_scenario
from mazelab_agents.core import storage
from mazelab_agents.core.envs import make_env
from mazelab_agents.core.evaluation import Evaluation, evaluate
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.networks.policy import Policy, sample
from mazelab_agents.runs.folder import RunFolder

BUNDLED = Path(__file__).with_name("sparse_doors.npz")


class TrainedAgent:
    def __init__(self, source: Path | None, scenario: str | None = None) -> None:
        self._saved = _load(source or BUNDLED)
        config = Config(**self._saved.facts["config"])
        scenario = canonical_scenario(scenario or config.scenario)
        # Where it trained says nothing about this machine's cache or GPU.
        self.config = dataclasses.replace(config, scenario=scenario, cache_dir="", renderer="cpu")
        with make_env(self.config, "test") as env:
            self._policy = Policy(self.config, env.action_names)
        try:
            self._policy.model.restore(storage.within("policy", self._saved.arrays))
        except UsageError:
            if scenario == config.scenario:
                raise
            raise UsageError(
                f"{scenario} has other actions than {config.scenario}, where this agent trained."
            ) from None

    def evaluate(self, split: str, episodes: int) -> Evaluation:
        return evaluate(self.config, self._policy, split, episodes)

    def film(self, path: Path, split: str, level: int, steps: int | None) -> None:
        """Record an episode. A bonus from the user's own file is neither run nor drawn."""
        method = self.config.method if self.config.method in METHODS else "ppo"
        config = dataclasses.replace(
            self.config, num_env=1, minibatches=1, overlap=False, r_networks_path=""
        )
        bonus = bonus_class(method)(config, self._policy.action_count)
        bonus.restore(_weights(storage.within("bonus", self._saved.arrays)))
        actor, context = self._policy.actor(), self._policy.new_context(1)
        random = np.random.default_rng(level)

        with make_env(config, split) as env, mazelab.Recorder(env, path) as video:
            frame, info = env.reset(seed=level, options={"level": level})
            step = Rollout.empty(1, 1, frame.shape)
            step.see(1, slice(1), frame, info)
            score, reach = 0.0, 1e-9
            video.add(info, "score 0")
            for _ in range(steps or env.max_episode_steps):
                step.roll_over()
                logits, _, memory = actor(step.frames[0], context)
                step.actions[0] = sample(logits, random)
                frame, reward, terminated, truncated, info = env.step(int(step.actions[0, 0]))
                step.see(1, slice(1), frame, info)
                step.rewards[0], score = reward, score + reward
                self._policy.advance(
                    context, memory, step.actions[0], step.rewards[0], step.ended[0]
                )
                earned = float(bonus.rewards(step)[0, 0])
                reach = max(reach, abs(earned))
                if method == "ppo":
                    video.add(info, f"score {score:g}")
                else:
                    video.add(info, f"score {score:g}   bonus {earned:+.2f}", earned / reach)
                if terminated or truncated:
                    break


def _load(source: Path) -> storage.Saved:
    folder = RunFolder(source)
    if not source.is_dir():
        saved: storage.Saved | None = storage.load_arrays(source)
    elif folder.agent_file.exists():
        saved = storage.load_arrays(folder.agent_file)
    else:
        saved = folder.newest_checkpoint()
    if saved is None or "config" not in saved.facts:
        runs = sorted(str(file.parent) for file in source.rglob("config.json"))
        hint = f" Runs below it: {', '.join(runs)}." if runs else ""
        raise UsageError(f"{source} holds no agent or checkpoint.{hint}")
    return saved


def _weights(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: array for name, array in arrays.items() if "weight_" in name}
