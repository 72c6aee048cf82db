"""One update, from top to bottom: collect a rollout, add the bonus, and take PPO's steps."""

from typing import Any

import numpy as np

from mazelab import UsageError
from mazelab_agents import ppo, storage
from mazelab_agents.bonuses.base import call_for_rewards
from mazelab_agents.config import Config
from mazelab_agents.envs import UP_DOWN, find_opposites
from mazelab_agents.errors import blaming_user_code
from mazelab_agents.experience import Declared
from mazelab_agents.networks.optimizer import Optimizer, remaining_rate
from mazelab_agents.networks.runtime import Tensor, in_tensorflow, take, tf
from mazelab_agents.parts import (
    call_for_metrics,
    check_arrays,
    drop_transient,
    has_hook,
    merge_named,
    restore_part,
    save_part,
)
from mazelab_agents.policy import Policy
from mazelab_agents.registry import all_classes
from mazelab_agents.rollout import Collector, Episode
from mazelab_agents.storage import Arrays, Json, Metrics, Saved
from mazelab_agents.team import Team


class Learner:
    """The envs, policy and bonus of one process. `config` is its share of the run."""

    def __init__(self, config: Config, envs: Any, team: Team) -> None:
        self.config, self.envs, self.team = config, envs, team
        table = envs.unwrapped.action_table
        self.policy = Policy(config, len(table))
        self._opposites: list[Any] = [find_opposites(table)]
        if config.mirrored:
            self.policy.tie(self._opposites[0])
        # A policy that begins by backing away from walls may walk backwards for ever.
        self.policy.logits.bias.assign((config.forward_bias * table[:, 3]).astype(np.float32))
        if table[:, 1].any() and (pitched := find_opposites(table, UP_DOWN)) is not None:
            self._opposites.append(pitched)
        with blaming_user_code():
            self.bonus: Any = all_classes(config)["bonus"](config, len(table))
        self.policy.bonus = self.bonus if has_hook(self.bonus, "loss") else None
        self.parts = self.policy.parts | {"bonus": self.bonus}
        for part in self.parts.values():
            part.join(team)
        muon = config.muon_scale, config.weight_decay
        self.optimizer = Optimizer(self.policy, self._loss, 1e-5, config.max_grad_norm, team, *muon)
        self.random = np.random.default_rng(config.seed_for(f"learner/{team.rank}"))
        self.collector = Collector(
            envs, self.policy, config.rollout_steps, config.labels, self.random
        )
        if any(has_hook(part, "loss") for part in self.parts.values()):
            self._try_losses()

    def update(self, progress: float, clock: Any) -> tuple[Metrics, list[Episode]]:
        """Returns metrics, and the episodes that ended. `progress` is the share of the run done."""
        config, rollout = self.config, self.collector.rollout
        with clock("inference"):
            episodes = self.collector.collect(clock("simulation"))
        with clock("bonus"):
            bonuses = call_for_rewards(self.bonus, rollout.with_labels(self.bonus.privileged))
            metrics = [
                call_for_metrics(part.learn, rollout.with_labels(part.privileged))
                for part in self.parts.values()
            ]
        # The optimiser reports rewards that overflow.
        with clock("learning"), np.errstate(over="ignore", invalid="ignore"):
            paid = rollout.rewards * np.where(
                rollout.rewards < 0, np.float32(config.penalty_scale), 1
            )
            rewards = config.task_scale * paid + config.bonus_scale * bonuses
            losses = self.learn(rewards, progress)
            return merge_named(losses, *metrics, {"bonus_mean": float(bonuses.mean())}), episodes

    def learn(self, rewards: np.ndarray, progress: float) -> Metrics:
        """Estimate the advantages, deal the rollout into minibatches, and step on each."""
        config, collector = self.config, self.collector
        rollout, values = collector.rollout, collector.values
        advantages = ppo.estimate_advantages(
            rewards, values, collector.final_values, rollout.ended, config.gamma, config.gae_lambda
        )
        returns = advantages + values[:-1]

        # A minibatch is whole sequences. `rows` says where their steps lie in the flat rollout.
        count = config.batch_size // config.sequence
        sequences = ppo.draw_minibatches(count, config.minibatches, config.epochs, self.random)
        rows = ppo.find_rows(sequences, config.sequence, config.num_env)
        batches = {
            "sequences": sequences,
            "rows": rows,
            "actions": rollout.actions.take(rows),
            "log_probs": collector.log_probs.take(rows),
            "values": values.take(rows),
            "returns": returns.take(rows).astype(np.float32),
            "advantages": ppo.normalise(advantages.take(rows), self.team),
        }
        remaining = remaining_rate(progress)
        rate = config.learning_rate * remaining
        metrics = self.optimizer.minimize(
            rate, batches, self._flatten_rollout(), np.float32(remaining)
        )
        explained = 1 - advantages.var() / returns.var() if returns.var() > 0 else np.nan
        return merge_named(metrics, {"explained_variance": float(explained)})

    def _loss(self, batch: Json, flat: Json, remaining: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """One minibatch's loss and metrics, in TensorFlow. Arrays are (steps, sequences, …).

        `remaining` is the share of the learning rate that is left.
        """
        config = self.config
        clip = config.clip * remaining ** float(config.anneal_clip)

        def pick(arrays: Any, rows: Tensor = batch["rows"]) -> Any:
            return tf.nest.map_structure(lambda array: take(array, rows), arrays)

        inputs, carries = pick(flat["inputs"]), pick(flat["carries"], batch["sequences"])
        frames = pick(flat["preprocessed"], tf.reshape(batch["rows"], [-1]))
        computed = self.policy.unroll(frames, inputs, carries)
        log_probs = tf.nn.log_softmax(computed["logits"])
        taken = tf.one_hot(batch["actions"], self.policy.action_count)
        log_ratios = tf.reduce_sum(log_probs * taken, axis=-1) - batch["log_probs"]

        surrogate = ppo.policy_loss(log_ratios, batch["advantages"], clip)
        value_clip = clip if config.clip_value else None
        critic = ppo.value_loss(computed["values"], batch["values"], batch["returns"], value_clip)
        entropy = -tf.reduce_mean(tf.reduce_sum(tf.exp(log_probs) * log_probs, axis=-1))
        loss = surrogate + config.value_weight * critic
        loss -= config.entropy_weight * remaining ** float(config.anneal_entropy) * entropy
        if config.balance_weight:
            for opposites in self._opposites:
                loss += config.balance_weight * ppo.imbalance(tf.exp(log_probs), opposites)
        metrics = {
            "policy_loss": surrogate,
            "value_loss": critic,
            "policy_entropy": entropy,
            "approxkl": 0.5 * tf.reduce_mean(tf.square(log_ratios)),
            "clipfrac": tf.reduce_mean(tf.cast(abs(tf.exp(log_ratios) - 1) > clip, tf.float32)),
        }

        # Each part may add terms of its own, from the labels that it has declared.
        for name, own in flat["own"].items():
            part, shown = self.parts[name], inputs | computed | {"actions": batch["actions"]}
            terms = part.loss(Declared(shown | pick(own)))
            if not isinstance(terms, dict):
                raise UsageError(f"{type(part).__name__}.loss must return a dict of named terms.")
            terms = {key: tf.reduce_mean(tf.cast(term, tf.float32)) for key, term in terms.items()}
            loss, metrics = sum(terms.values(), loss), merge_named(metrics, terms)
        return loss, metrics

    def _flatten_rollout(self) -> Json:
        """What the minibatches are picked from, with a row for each step of each env."""
        rollout, steps = self.collector.rollout, self.config.rollout_steps

        def flatten(arrays: Any) -> Any:
            return tf.nest.map_structure(lambda a: a[:steps].reshape(-1, *a.shape[2:]), arrays)

        own = {}
        for name, part in self.parts.items():
            if has_hook(part, "loss"):
                shown = rollout.with_labels(part.privileged)
                targets = check_arrays(part.targets, part.targets(shown))
                if any(array.shape[:2] != rollout.actions.shape for array in targets.values()):
                    raise UsageError(f"{type(part).__name__}.targets must give (T, N, …) arrays.")
                own[name] = {
                    k: a.astype("f4") if a.dtype == float else a for k, a in targets.items()
                }
                own[name] |= shown.labels
        flat = flatten({"inputs": rollout.inputs, "carries": self.collector.carries, "own": own})
        observations = {name: flat["inputs"][name] for name in self.config.observed}
        return flat | {"preprocessed": self.policy.encoder.preprocess(observations, True)}

    def _try_losses(self) -> None:
        """Size the layers that only a loss uses, and find its mistakes before training begins."""
        zeros = np.zeros((self.config.sequence, 2), np.int32)
        batch = dict.fromkeys(("log_probs", "values", "returns", "advantages"), zeros.astype("f4"))
        batch |= {"sequences": zeros[0], "rows": zeros, "actions": zeros}
        with blaming_user_code():
            given = tf.nest.map_structure(tf.constant, (batch, self._flatten_rollout(), 0.0))
            in_tensorflow(self._loss, *given)

    # Starting, saving and resuming.

    def begin(self) -> None:
        """However many learners share them, a run's envs begin with the same seeds and times."""
        config, first = self.config, self.team.rank * self.config.num_env
        spread = (first + np.arange(config.num_env)) * self.envs.unwrapped.max_episode_steps
        elapsed = spread // (config.num_env * self.team.size) * config.stagger
        self.collector.begin(config.seed_for("train") + first, elapsed_steps=elapsed)

    def start_from(self, parent: Saved) -> None:
        """Take another run's policy, and its bonus's lasting state if the method is the same."""
        theirs, table = Config.of(parent.metadata["config"]), self.envs.unwrapped.action_table
        if parent.metadata.get("action_table", table.tolist()) != table.tolist():
            raise UsageError("init_from needs the actions that its agent was trained with.")
        if self.config.mirrored and not theirs.mirrored:
            raise UsageError(
                "init_from cannot tie the weights of a policy trained without mirrored."
            )
        own = {k: v for k, v in self.policy.weights().items() if k.startswith("bonus/")}
        self.policy.set_weights(own | storage.within("policy", parent.arrays))
        for name, part in self.parts.items():
            if name != "bonus" or theirs.method_name == self.config.method_name:
                restore_part(part, drop_transient(part, storage.within(name, parent.arrays)))

    def export(self) -> Arrays:
        """What agent.npz holds."""
        parts = {name: drop_transient(part, save_part(part)) for name, part in self.parts.items()}
        return storage.nested(policy=self.policy.weights(), **parts)

    def state(self) -> Saved:
        randoms = {name: each.random.bit_generator.state for name, each in self._drawers().items()}
        arrays = {name: save_part(part) for name, part in self.parts.items()}
        arrays |= {"adam": self.optimizer.state(), "collector": self.collector.state()}
        return Saved(randoms, storage.nested(policy=self.policy.weights(), **arrays))

    def restore(self, saved: Saved) -> None:
        for name, state in saved.metadata.items():
            self._drawers()[name].random.bit_generator.state = state
        for name, part in self.parts.items():
            restore_part(part, storage.within(name, saved.arrays))
        self.policy.set_weights(storage.within("policy", saved.arrays))
        self.optimizer.restore(storage.within("adam", saved.arrays))
        self.collector.restore(storage.within("collector", saved.arrays))

    def _drawers(self) -> dict[str, Any]:
        """All that draws random numbers."""
        return self.parts | {"learner": self}
