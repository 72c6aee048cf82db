"""Where a vector env's groups live."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from mazelab.env.batch import Batch, Group
from mazelab.env.lender import Lender, private_store
from mazelab.env.options import Options
from mazelab.env.spaces import new_frames, observation_boxes
from mazelab.env.vector_options import VectorOptions
from mazelab.level.store.supply import LevelSupply
from mazelab.render.choice import RendererChoice, make_renderer
from mazelab.render.renderer import Frames


class Host(Protocol):
    frames: Frames  # reused at every step, for `copy=False`
    lender: Lender
    is_spent: bool  # `settle` has closed it, and another must take its place

    @property
    def groups(self) -> Sequence[Group]: ...

    @property
    def stats(self) -> Mapping[str, float]: ...

    def settle(self) -> bool:
        """Stop whatever an interruption left under way. Returns whether episodes can go on."""

    def close(self) -> None: ...


class LocalHost:
    """In this process, drawing on threads or a GPU."""

    is_spent = False

    def __init__(self, options: Options, vector: VectorOptions, choice: RendererChoice) -> None:
        boxes = observation_boxes(options)
        self._supply = supply = LevelSupply(options.cache_dir)
        self.groups = [
            Batch(
                options,
                envs,
                make_renderer(choice, 0, options.render_config),
                supply,
                vector.threads,
            )
            for envs in vector.groups
        ]
        self.stats = supply.stats
        self.lender = Lender(private_store(boxes, vector.count))
        self.frames = {} if vector.copy else new_frames(boxes, vector.count)

    def settle(self) -> bool:
        self._supply.reopen()
        return all([batch.abandon() for batch in self.groups])  # noqa: C419  # Every one.

    def close(self) -> None:
        for batch in self.groups:
            batch.close()
        self._supply.close()
