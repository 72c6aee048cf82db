"""Weights that make the compact policy treat left and right alike.

A maze is as likely as its mirror image, so what is learnt about one side holds for the other. It
also rules out always turning one way, which earns a curiosity bonus without going anywhere.

Mirroring a frame reverses the order of each layer's features, and exchanges left and right actions.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from mazelab_agents.config import Config

Reflection = Callable[[Any], Any]


def reflections(config: Config, action_names: Sequence[str]) -> list[Reflection]:
    """The mirror image of each kernel and bias: of patches, hidden layer, logits and value."""
    opposite = {"left": "right", "right": "left"}
    images = ["_".join(opposite.get(w, w) for w in name.split("_")) for name in action_names]
    swap = [list(action_names).index(image) for image in images]

    def reversing(shape: Sequence[int], *axes: int) -> Reflection:
        return lambda weight: tf.reshape(tf.reverse(tf.reshape(weight, shape), axes), weight.shape)

    whole = reversing([-1], 0)
    return [
        reversing((config.patch_height, config.patch_width, 3, -1), 1, 3),
        whole,
        reversing((config.height // config.patch_height, -1), 1),
        whole,
        lambda kernel: tf.gather(tf.reverse(kernel, [0]), swap, axis=1),
        lambda bias: tf.gather(bias, swap),
        whole,
        whole,
    ]
