"""NumPy copies of trained layers, for running them without gradients.

A call into TensorFlow costs more than a compact network's arithmetic, and acting makes one a step.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from mazelab_agents.networks import Patches

Function = Callable[[np.ndarray], np.ndarray]


def freeze(*layers: Any) -> Function:
    """These layers in turn, with the weights that they have now."""
    steps = [_patches(layer) if isinstance(layer, Patches) else _dense(layer) for layer in layers]

    def apply(x: np.ndarray) -> np.ndarray:
        for step in steps:
            x = step(x)
        return x

    return apply


def _dense(layer: Any) -> Function:
    rectifies = {keras.activations.relu: True, keras.activations.linear: False}[layer.activation]
    return _affine(layer.kernel.numpy(), layer.bias.numpy(), rectifies)


def _patches(layer: Patches) -> Function:
    kernel, bias = layer.for_raw_pixels()
    affine = _affine(kernel.numpy(), bias.numpy(), rectifies=True)

    def apply(patches: np.ndarray) -> np.ndarray:
        pixels = patches.reshape(-1, patches.shape[-1]).astype(np.float32)
        return affine(pixels).reshape(len(patches), -1)

    return apply


def _affine(kernel: np.ndarray, bias: np.ndarray, rectifies: bool) -> Function:
    def apply(x: np.ndarray) -> np.ndarray:
        y = x @ kernel
        y += bias
        return np.maximum(y, 0, out=y) if rectifies else y

    return apply
