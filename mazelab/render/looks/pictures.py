"""Abstract framed pictures, for walls and for the noisy TV."""

import numpy as np

from mazelab.level.rng import StableRandom
from mazelab.render.looks.paint import colour, grid, mix, ramp


def picture(number: int, size: int) -> np.ndarray:
    stream = StableRandom(400 + number)
    u, v = grid(size)
    hue = stream.uniform()
    sky, ground = colour(hue, 0.55, 0.95), colour(hue + 0.12, 0.75, 0.35 + 0.5 * stream.uniform())
    image = mix(sky, ground, v)
    for layer in range(3):
        x, y = u - 0.25 - 0.5 * stream.uniform(), v - 0.25 - 0.5 * stream.uniform()
        outlines = (
            lambda x, y: np.hypot(x, y),
            lambda x, y: np.maximum(np.abs(x), np.abs(y)),
            lambda x, y: np.maximum(1.7 * np.abs(x) - y, 1.4 * y),
            lambda x, y: 2.5 * np.abs(x + y),
            lambda x, y: 3 * np.abs(np.hypot(x, y) - 0.22),
        )
        inside = 0.3 - 0.07 * layer - stream.choice(outlines)(x, y)
        paint = colour(stream.uniform(), stream.choice((0.1, 0.9, 0.9)), stream.choice((0.2, 1, 1)))
        image = mix(image, paint, ramp(inside, 1 / size))
    frame = np.maximum(np.abs(u - 0.5), np.abs(v - 0.5)) - 0.44
    return mix(image, colour(0.08, 0.55, 0.22), ramp(frame, 1 / size))
