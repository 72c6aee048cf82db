"""NumPy copies of trained layers, for running them without gradients.

A call into TensorFlow costs more than a compact network's arithmetic, and acting makes one a step.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from mazelab_agents.networks.encoders import Patches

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
    kernel, bias = layer.kernel.numpy(), layer.bias.numpy()
    return lambda x: _add_bias(x @ kernel, bias, rectifies)


def _patches(layer: Patches) -> Function:
    kernel, bias = (weight.numpy() for weight in layer.for_raw_pixels())
    bias = np.tile(bias, layer.patches)

    def apply(patches: np.ndarray) -> np.ndarray:
        products = patches.astype(np.float32) @ kernel
        return _add_bias(products.reshape(len(patches), -1), bias, rectifies=True)

    return apply


def _add_bias(x: np.ndarray, bias: np.ndarray, rectifies: bool) -> np.ndarray:
    x += bias
    # NumPy's maximum with a scalar is not vectorised.
    return np.maximum(x, np.zeros_like(bias), out=x) if rectifies else x
