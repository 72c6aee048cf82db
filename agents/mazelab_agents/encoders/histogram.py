"""Which colours each half of a frame has: features that give a small object a large share.

A new network's features barely change with a thing of three pixels. A task that pays for comparing
such a thing with a memory then gives no gradient, and may never be learnt.
"""

import numpy as np

from mazelab.jit import kernel
from mazelab_agents.networks.layers import reversal

_LEVELS = 5  # of each channel
BINS = _LEVELS**3
_FULL = 8  # pixels. With more, the background would outweigh the objects again.


def count_colours(frames: np.ndarray) -> np.ndarray:
    """(N, 2 × bins) square roots of capped counts, from the last three channels of each frame."""
    counts = np.zeros((len(frames), 2, BINS), np.float32)
    _count(np.ascontiguousarray(frames[..., -3:]), counts)
    return np.sqrt(np.minimum(counts, _FULL)).reshape(len(frames), -1)


def mirror_order() -> np.ndarray:
    return reversal(2, inner=BINS)


@kernel
def _count(frames: np.ndarray, counts: np.ndarray) -> None:
    """A middle column counts for both halves, so that a mirrored frame only exchanges them."""
    height, width = frames.shape[1:3]
    for n in range(len(frames)):
        for y in range(height):
            for x in range((width + 1) // 2):
                for half, column in enumerate((x, width - 1 - x)):
                    colour = 0
                    for channel in range(3):
                        colour = colour * _LEVELS + (frames[n, y, column, channel] * _LEVELS >> 8)
                    counts[n, half, colour] += 1
