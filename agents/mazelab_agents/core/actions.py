"""Relations between actions, which are rows of DeepMind Lab's seven numbers."""

import collections

import numpy as np

_MIRROR = np.array([-1, 1, -1, 1, 1, 1, 1])  # Turning and strafing change sides.


def opposites(table: np.ndarray) -> np.ndarray | None:
    """Each action's mirror image, or None if one has none. Repeated rows are paired in order."""
    numbers = collections.defaultdict(list)
    for number, row in enumerate(table.tolist()):
        numbers[tuple(row)].append(number)
    try:
        return np.array([numbers[tuple(image)].pop(0) for image in (table * _MIRROR).tolist()])
    except IndexError:
        return None


def positions(rows: np.ndarray, table: np.ndarray) -> np.ndarray | None:
    """Where each of `rows` stands in `table`, or None if one is missing."""
    if np.array_equal(rows, table):
        return np.arange(len(table))
    is_same = (rows[:, None] == table).all(axis=2)
    return is_same.argmax(axis=1) if len(rows) and is_same.any(axis=1).all() else None
