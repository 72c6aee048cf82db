"""Read a task's `[objects.X]` tables."""

import os
import re
import string
from collections.abc import Mapping
from pathlib import Path

from PIL import ImageColor

from mazelab.errors import UsageError
from mazelab.level.plan import COLOURS, DOOR_STYLES, PLAIN
from mazelab.scene import SHAPES, Scene, Sprite
from mazelab.sim.rules.table import MAX_OBJECTS, MAX_REWARD, TOUCHES, Object
from mazelab.support.checks import flag, one_of, real_number, whole_number
from mazelab.support.pictures import check_picture, read_picture
from mazelab.task.definition import Table

_MARKS = set(string.ascii_letters + string.digits + "!$%&+=?@^~<>") - set("PHI")
_SHAPES = tuple(look for look in SHAPES if look != "sprite")
_KEYS = (
    *("name", "shape", "picture", "colour", "size", "lift", "visible", "reach", "reward"),
    *("touch", "unlocks", "target", "wrong_reward", "count"),
)
_MAX_COUNT = 1000


def read_objects(
    tables: Mapping[str, object], folder: Path | None, scene: Scene, usual_count: int
) -> tuple[Object, ...]:
    if len(tables) > MAX_OBJECTS:
        raise UsageError(f"A task may have {MAX_OBJECTS} kinds of object, not {len(tables)}.")
    objects = []
    for mark, table in tables.items():
        if mark not in _MARKS:
            raise UsageError(
                f"{mark!r} cannot be an object's mark. Use one letter other than P, H and I, "
                "one digit, or one of !$%&+=?@^~<>; a longer name goes under the key `name`."
            )
        if not isinstance(table, Mapping):
            raise UsageError(f"objects.{mark} must be a table: write [objects.{mark}].")
        settings = {"colour" if key == "color" else key: value for key, value in table.items()}
        if len(settings) < len(table):
            raise UsageError(f"objects.{mark} has both colour and color.")
        for key in settings:
            one_of(f"[objects.{mark}] key", key, _KEYS)
        try:
            objects.append(_object(mark, {"count": usual_count} | settings, folder, scene))
        except UsageError as error:
            raise UsageError(f"[objects.{mark}]: {error}") from None
    return tuple(objects)


def _object(mark: str, table: Table, folder: Path | None, scene: Scene) -> Object:
    name = table.get("name", mark)
    if not isinstance(name, str) or not name or "," in name:
        raise UsageError(f"name must be text without a comma, not {name!r}.")
    touch = one_of(
        "touch", table.get("touch", "unlock" if "unlocks" in table else "vanish"), TOUCHES
    )
    if (touch == "unlock") != ("unlocks" in table):
        raise UsageError(
            'touch = "unlock" goes with unlocks, the colour of the doors that it opens.'
        )
    unlocks = one_of("door colour", table["unlocks"], COLOURS) if touch == "unlock" else None
    sprite = _sprite(table, folder, scene)
    is_target = flag("target", table.get("target", False))
    if is_target and sprite.colour is None:
        raise UsageError("A target needs a colour, which its cue shows.")
    if "wrong_reward" in table and not is_target:
        raise UsageError("wrong_reward needs target = true.")
    return Object(
        mark,
        name,
        sprite,
        is_visible=flag("visible", table.get("visible", True)),
        reach=real_number("reach", table.get("reach", 0.45), 0.1, 100),
        touch=touch,
        reward=_reward("reward", table.get("reward", 0)),
        unlocks=DOOR_STYLES.index(unlocks) if unlocks else PLAIN,
        is_target=is_target,
        wrong_reward=_reward("wrong_reward", table["wrong_reward"])
        if "wrong_reward" in table
        else None,
        count=whole_number("count", table["count"], 0, _MAX_COUNT),
    )


def _reward(what: str, value: object) -> float:
    return real_number(what, value, -MAX_REWARD, MAX_REWARD)


def _sprite(table: Table, folder: Path | None, scene: Scene) -> Sprite:
    if "picture" in table and "shape" in table:
        raise UsageError("Give a shape or a picture, not both.")
    picture = _picture(table["picture"], folder) if "picture" in table else None
    shape = "sprite" if picture else one_of("shape", table.get("shape", "ball"), _SHAPES)
    # Nothing may rise above the walls, which hide whole columns of pixels.
    size = real_number("size", table.get("size", 0.64 * scene.wall_height), 0.05, scene.wall_height)
    lift = real_number("lift", table.get("lift", 0), 0, round(scene.wall_height - size, 9))
    return Sprite(
        shape, _colour(table["colour"]) if "colour" in table else None, picture, size, lift
    )


def _picture(source: object, folder: Path | None) -> bytes:
    if isinstance(source, bytes):
        check_picture(source, "given as bytes")
        return source
    if not (folder and isinstance(source, str | os.PathLike)):
        raise UsageError(f"picture must be the name of a PNG or JPEG file, not {source!r:.60}.")
    return read_picture(folder / os.path.expanduser(source))


def _colour(value: object) -> tuple[int, int, int]:
    if isinstance(value, list | tuple) and len(value) == 3:
        red, green, blue = (whole_number("Each part of a colour", part, 0, 255) for part in value)
        return red, green, blue
    if isinstance(value, str) and (
        value.lower() in ImageColor.colormap or re.fullmatch("#([0-9a-fA-F]{3}){1,2}", value)
    ):
        red, green, blue, *_ = ImageColor.getrgb(value)
        return red, green, blue
    raise UsageError(f'colour must be a CSS name, "#rrggbb" or [red, green, blue], not {value!r}.')
