"""One learner: its envs, policy and bonus, and the update that they make together."""

import logging
from typing import TYPE_CHECKING

import numpy as np

from mazelab import UsageError
from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.bonuses.checked import (
    checked_metrics,
    checked_state,
    lasting_state,
)
from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.actions import opposites
from mazelab_agents.core.collector import Collector
from mazelab_agents.core.envs import discrete_actions
from mazelab_agents.core.protocols import Metrics, Saved, Team
from mazelab_agents.core.sampler import Sampler
from mazelab_agents.core.scores import Episode, Scorer
from mazelab_agents.networks.policy import Policy
from mazelab_agents.networks.ppo import PPO
from mazelab_agents.runs.timing import Clock

if TYPE_CHECKING:
    from mazelab import MazeVectorEnv

log = logging.getLogger(__name__)


class Learner:
    """`config` is this learner's share of the run."""

    def __init__(
        self, config: Config, envs: "MazeVectorEnv", bonus_class: type[Bonus], team: Team
    ) -> None:
        self.config, self.envs, self.team = config, envs, team
        table = discrete_actions(envs)
        mirror_images = opposites(table)
        if mirror_images is None and config.mirrored and config.network == "compact":
            log.warning("Some action has no mirror image, so left and right are not tied.")
        self.bonus = bonus_class(config, len(table))
        self.policy = Policy(config, len(table), mirror_images, self.bonus.mapper)
        if team.size > 1:
            self.policy.optimizer.team = team
            self.bonus.join(team)
        purpose = f"actions/{team.rank}" if team.rank else "actions"
        self._random = np.random.default_rng(config.seed_for(purpose))
        self._ppo = PPO(config, self.policy, self._random)
        sampler = Sampler(self.policy.actor(), config.num_env, self._random)
        scorer = Scorer(config.scenarios, config.num_env)
        self._collector = Collector(envs, sampler, scorer, config.rollout_steps)
        self._first_env = team.rank * config.num_env

    def begin(self) -> None:
        """However many learners share them, a run's envs begin with the same seeds and times."""
        config, count = self.config, self.config.num_env * self.team.size
        numbers = self._first_env + np.arange(config.num_env)
        elapsed = numbers * self.envs.max_episode_steps // count * config.stagger
        self._collector.begin(config.seed_for("train") + self._first_env, elapsed_steps=elapsed)

    def update(self, progress: float, clock: Clock) -> tuple[Metrics, list[Episode]]:
        """Collect a rollout, add the bonus, and learn. Returns the episodes that ended too."""
        config, rollout = self.config, self._collector.rollout
        with clock("inference"):
            episodes = self._collector.collect(self.policy.actor(), clock("simulation"))
        with clock("bonus"):
            bonuses = self.bonus.checked_rewards(rollout)
            metrics = checked_metrics(self.bonus.learn, rollout)
        # The optimiser reports rewards that overflow.
        with clock("learning"), np.errstate(over="ignore", invalid="ignore"):
            rewards = config.task_scale * rollout.rewards + config.bonus_scale * bonuses
            losses = self._ppo.learn(rollout, self._collector.predictions, rewards, progress)
            metrics = losses | metrics | {"bonus_mean": float(bonuses.mean())}
        return metrics, episodes

    def start_from(self, parent: Saved) -> None:
        """Take another run's policy, and its bonus's lasting state if the method is the same."""
        theirs, table = Config(**parent.metadata["config"]), discrete_actions(self.envs).tolist()
        if parent.metadata.get("action_table", table) != table:
            raise UsageError("init_from needs the actions that its agent was trained with.")
        if self.config.mirrored and not theirs.mirrored and self.config.network == "compact":
            raise UsageError(
                "init_from cannot tie the weights of a policy trained without mirrored."
            )
        policy = storage.within("policy", parent.arrays)
        self.policy.optimizer.restore({k: v for k, v in policy.items() if k.startswith("weight")})
        if theirs.method_name == self.config.method_name:
            self.bonus.restore(lasting_state(self.bonus, storage.within("bonus", parent.arrays)))

    def state(self) -> Saved:
        metadata = {
            "random": self._random.bit_generator.state,
            "bonus_random": self.bonus.random.bit_generator.state,
        }
        arrays = storage.nested(
            policy=self.policy.optimizer.state(),
            bonus=checked_state(self.bonus),
            collector=self._collector.state(),
        )
        return Saved(metadata, arrays)

    def restore(self, saved: Saved) -> None:
        self._random.bit_generator.state = saved.metadata["random"]
        self.bonus.random.bit_generator.state = saved.metadata["bonus_random"]
        self.policy.optimizer.restore(storage.within("policy", saved.arrays))
        self.bonus.restore(storage.within("bonus", saved.arrays))
        self._collector.restore(storage.within("collector", saved.arrays))

    def final_state(self) -> dict[str, np.ndarray]:
        weights = {f"weight_{i}": w for i, w in enumerate(self.policy.optimizer.weights())}
        bonus = lasting_state(self.bonus, checked_state(self.bonus))
        return storage.nested(policy=weights, bonus=bonus)
