"""Where an env's batches live: in this process, or in workers (`workers/pool.py`)."""

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from mazelab.env.batch import Batch, TerminalObs
from mazelab.env.buffers import BufferPool, private_memory
from mazelab.env.observations import observation_spaces, select_rows
from mazelab.env.options import Options
from mazelab.level.store.supply import LevelSupply
from mazelab.render.choice import RendererChoice
from mazelab.render.renderer import Frames

R = TypeVar("R")


class Backend(abc.ABC):
    """Each batch holds a shard of the envs. A group's step is taken by one or more whole shards."""

    shards: Sequence[slice]  # in order
    buffers: BufferPool

    def call(self, method: Callable[..., R], items: Mapping[int, Any], *args: Any) -> list[R]:
        """Call a method of `Batch` on those that hold these envs, each with its own envs' items."""
        arguments = {}
        for shard, envs in enumerate(self.shards):
            own = {e - envs.start: item for e, item in items.items() if envs.start <= e < envs.stop}
            if own:
                arguments[shard] = own, *args
        return self._run(method, arguments)

    def call_all(self, method: Callable[..., R], *args: Any) -> list[R]:
        return self._run(method, dict.fromkeys(range(len(self.shards)), args))

    @abc.abstractmethod
    def _run(self, method: Callable[..., R], arguments: Mapping[int, tuple[Any, ...]]) -> list[R]:
        """`arguments` are by the shard's number."""

    @abc.abstractmethod
    def start_step(self, group: int, controls: np.ndarray, frames: Frames) -> None: ...

    @abc.abstractmethod
    def finish_step(self, group: int) -> list[TerminalObs | None]: ...

    @abc.abstractmethod
    def observe(self, frames: Frames) -> None: ...

    @abc.abstractmethod
    def outcomes(self, group: int | None = None) -> np.ndarray:
        """The latest of one group's envs, or of all."""

    @abc.abstractmethod
    def level_stats(self) -> Mapping[str, float]: ...

    @abc.abstractmethod
    def recover(self) -> bool:
        """Stop what an interruption left under way. If it returns False, make another backend."""

    @abc.abstractmethod
    def close(self) -> None: ...


class LocalBackend(Backend):
    """A batch for each group, which draws on threads or on a GPU."""

    def __init__(self, options: Options, choice: RendererChoice) -> None:
        self._supply = LevelSupply(options.cache_dir)
        self.shards = options.groups
        self.batches = [Batch(options, envs, self._supply, choice) for envs in self.shards]
        memory = private_memory(observation_spaces(options), options.num_envs)
        self.buffers = BufferPool(memory, options)

    def _run(self, method: Callable[..., R], arguments: Mapping[int, tuple[Any, ...]]) -> list[R]:
        return [method(self.batches[shard], *args) for shard, args in arguments.items()]

    def start_step(self, group: int, controls: np.ndarray, frames: Frames) -> None:
        self.batches[group].start_step(controls, frames)

    def finish_step(self, group: int) -> list[TerminalObs | None]:
        return [self.batches[group].finish_step()]

    def observe(self, frames: Frames) -> None:
        for batch, envs in zip(self.batches, self.shards, strict=True):
            batch.observe(select_rows(frames, envs))

    def outcomes(self, group: int | None = None) -> np.ndarray:
        if group is None and len(self.batches) > 1:
            return np.concatenate([batch.outcomes for batch in self.batches])
        return self.batches[group or 0].outcomes

    def level_stats(self) -> Mapping[str, float]:
        return self._supply.stats

    def recover(self) -> bool:
        self._supply.reopen()
        return min(batch.recover() for batch in self.batches)

    def close(self) -> None:
        self.call_all(Batch.close)
        self._supply.close()
