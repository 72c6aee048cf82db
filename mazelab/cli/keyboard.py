"""Which action of any table the held keys ask for."""

from collections.abc import Collection, Sequence

from mazelab.sim.actions import Row

# For each entry of an action vector: the keys for its negative side, and for its positive side.
_KEYS: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...] = (
    (("LEFT",), ("RIGHT",)),
    (("PAGEUP", "r"), ("PAGEDOWN", "f")),
    (("a",), ("d",)),
    (("DOWN", "s"), ("UP", "w")),
    ((), ("SPACE",)),
)
_WIDE = ("LSHIFT", "RSHIFT")
KEY_NAMES = (*(key for sides in _KEYS for side in sides for key in side), *_WIDE)  # pygame's


def chosen_action(rows: Sequence[Row], held: Collection[str]) -> int | None:
    """The action that does most of what is asked and nothing else, if there is one.

    Firing counts most, then walking, strafing, looking up or down, and turning.
    """
    wishes = [[any(key in held for key in side) for side in sides] for sides in _KEYS]
    size = 1 if any(key in held for key in _WIDE) else -1

    def is_asked(row: Row) -> bool:
        return all(wish[value > 0] for value, wish in zip(row, wishes, strict=False) if value)

    def merit(number: int) -> tuple[object, ...]:
        right, down, strafe, forward, fire = map(abs, rows[number][:5])
        return fire, forward, strafe, down > 0, right > 0, size * right, size * down

    return max((n for n, row in enumerate(rows) if is_asked(row)), key=merit, default=None)
