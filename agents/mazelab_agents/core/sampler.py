"""The player that samples a network's actions, and carries its memory from step to step."""

import numpy as np

from mazelab_agents.core.protocols import Actor

# An env's context is a row of what a recurrent policy knows besides the frame.
IS_CONTINUING, LAST_ACTION, LAST_REWARD, MEMORY = range(4)
EVERY_ENV = slice(None)


class Sampler:
    """`choices` are the network's numbers for the env's actions, where the env has only some."""

    def __init__(
        self,
        actor: Actor,
        count: int,
        random: np.random.Generator,
        choices: np.ndarray | None = None,
    ) -> None:
        self.actor, self._random = actor, random
        self._choices = np.arange(actor.action_count) if choices is None else choices
        self.contexts = np.zeros((count, MEMORY + actor.memory_units), np.float32)
        # What the network made of each env's latest frame.
        self.logits = np.zeros((count, actor.action_count), np.float32)
        self.values = np.zeros(count, np.float32)
        self._memories = np.zeros((count, actor.memory_units), np.float32)
        self._actions = np.zeros(count, np.int64)

    def act(self, frames: np.ndarray, envs: slice = EVERY_ENV) -> np.ndarray:
        logits, self.values[envs], self._memories[envs] = self.actor(frames, self.contexts[envs])
        actions = sample(logits[:, self._choices], self._random)
        self.logits[envs], self._actions[envs] = logits, self._choices[actions]
        return actions

    def observe(self, rewards: np.ndarray, ended: np.ndarray, envs: slice = EVERY_ENV) -> None:
        """An episode's end wipes the context."""
        if self.actor.memory_units:
            self.contexts[envs] = np.where(ended[:, None], 0, self.next_contexts(rewards, envs))

    def next_contexts(self, rewards: np.ndarray, envs: slice) -> np.ndarray:
        """The contexts after the latest action, if no episode ends."""
        contexts = np.empty_like(self.contexts[envs])
        contexts[:, IS_CONTINUING], contexts[:, LAST_ACTION] = 1, self._actions[envs]
        contexts[:, LAST_REWARD], contexts[:, MEMORY:] = rewards.clip(-1, 1), self._memories[envs]
        return contexts


def sample(logits: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
