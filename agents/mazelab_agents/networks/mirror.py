"""Weights that make the compact policy treat left and right alike.

A maze is as likely as its mirror image, so what is learnt about one side holds for the other. It
also rules out always turning one way, which earns a curiosity bonus without going anywhere.

Mirroring a frame reverses the order of each layer's features, and exchanges left and right actions.
"""

import numpy as np

from mazelab_agents.config import Config
from mazelab_agents.core.protocols import Mapper


def reflections(
    config: Config, actions: np.ndarray, mapper: Mapper | None
) -> list[list[np.ndarray]]:
    """For each kernel and bias of the policy, the order that mirroring gives each of its axes.

    `actions` gives each action's opposite.
    """
    rows, columns = config.height // config.patch_height, config.width // config.patch_width
    pixels = _reversed(config.patch_height, config.patch_width, 3)
    patches = _reversed(rows, columns * config.patch_features, 1)
    features, hidden, memory, scalar = (
        _reversed(1, size, 1)
        for size in (config.patch_features, config.hidden_units, config.memory_units, 1)
    )
    layers = [(pixels, features), (patches, hidden)]
    if mapper:
        layers += [(mapper.mirror_order, hidden), (_joined(hidden, hidden), hidden)]
    layers += [(hidden, actions), (hidden, scalar)]
    if config.recurrent:
        gates = _joined(memory, memory, memory)
        given, recalled = _joined(hidden, actions, scalar), _joined(actions, scalar)
        layers += [(given, gates), (memory, gates), (memory, recalled)]
    return [axes for inputs, outputs in layers for axes in ([inputs, outputs], [outputs])]


def _reversed(outer: int, middle: int, inner: int) -> np.ndarray:
    """The order of a flattened array whose middle axis is reversed."""
    return np.arange(outer * middle * inner).reshape(outer, middle, inner)[:, ::-1].ravel()


def _joined(*orders: np.ndarray) -> np.ndarray:
    starts = np.cumsum([0, *map(len, orders[:-1])])
    return np.concatenate([start + order for start, order in zip(starts, orders, strict=True)])
