"""Redraw the picture of docs/datasets.md."""

import numpy as np
from PIL import Image, ImageDraw

from mazelab.data import Episodes

SIDE, TITLES = 128, ("frame", "depth", "segmentation", "seen before (green)")


def draw_row(task: str, index: int, times: tuple[int, ...]) -> np.ndarray:
    names = ("depth", "segmentation", "seen")
    episodes = Episodes(task, index + 1, steps=200, width=SIDE, height=SIDE, observations=names)
    episode = episodes[index]
    frames = episode[episodes.array_names[0]]
    depth = np.repeat(255 / (1 + episode["depth"][..., None] / 2), 3, axis=3)
    palette = np.random.default_rng(3).integers(40, 256, (256, 3))
    grey = frames.mean(axis=3, keepdims=True) / 2
    seen = grey + np.where(episode["seen"][..., None], (0, 120, 0), (120, 0, 60))
    kinds = frames, depth, palette[episode["segmentation"]], seen
    return np.hstack([kind[t] for kind in kinds for t in times]).astype(np.uint8)


if __name__ == "__main__":
    rows = draw_row("Memory9x9", 1, (5, 48)), draw_row("Teco", 1, (8, 62))
    image = Image.fromarray(np.vstack([np.full_like(rows[0][:20], 255), *rows]))
    for k, title in enumerate(TITLES):
        ImageDraw.Draw(image).text((2 * SIDE * k + 4, 2), title, "black", font_size=14)
    image.save("docs/images/datasets.jpg", quality=88)
