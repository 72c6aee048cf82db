"""The player that samples a network's actions, and carries its memory from step to step."""

import numpy as np

from mazelab_agents.core.protocols import Actor, Mapper

# An env's context is a row of what the policy knows besides the frame. A map's reading ends it.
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
        self.maps = actor.mapper(count) if actor.mapper else None
        self.reading_start = MEMORY + actor.memory_units
        width = self.reading_start + reading_size(actor.mapper)
        self.contexts = np.zeros((count, width), np.float32)
        # What the network made of each env's latest frame.
        self.logits = np.zeros((count, actor.action_count), np.float32)
        self.values = np.zeros(count, np.float32)
        self._memories = np.zeros((count, actor.memory_units), np.float32)
        self._actions = np.zeros(count, np.int64)

    def act(self, frames: np.ndarray, envs: slice = EVERY_ENV) -> np.ndarray:
        logits, self.values[envs], self._memories[envs] = self.predict(frames, envs)
        actions = sample(logits[:, self._choices], self._random)
        self.logits[envs], self._actions[envs] = logits, self._choices[actions]
        return actions

    def predict(self, frames: np.ndarray, envs: slice) -> list[np.ndarray]:
        if self.maps:
            self.contexts[envs, self.reading_start :] = self.maps.read(frames, envs)
        return self.actor(frames, self.contexts[envs])

    def observe(self, rewards: np.ndarray, ended: np.ndarray, envs: slice = EVERY_ENV) -> None:
        """An episode's end wipes the context."""
        if self.actor.memory_units:
            self.contexts[envs] = np.where(ended[:, None], 0, self.next_contexts(rewards, envs))
        if self.maps:
            self.maps.observe(self._actions[envs], rewards, ended, envs)

    def next_contexts(self, rewards: np.ndarray, envs: slice) -> np.ndarray:
        """The contexts after the latest action, if no episode ends. Readings stay as they were."""
        contexts = self.contexts[envs].copy()
        contexts[:, IS_CONTINUING], contexts[:, LAST_ACTION] = 1, self._actions[envs]
        contexts[:, LAST_REWARD] = rewards.clip(-1, 1)
        contexts[:, MEMORY : self.reading_start] = self._memories[envs]
        return contexts


def reading_size(mapper: Mapper | None) -> int:
    return len(mapper.mirror_order) if mapper else 0


def sample(logits: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
