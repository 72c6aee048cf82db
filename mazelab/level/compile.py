"""Turn a plan into the array that kernels read, and an array back into a text map."""

import numpy as np

from mazelab.level import layout, plan
from mazelab.level.layout import Level
from mazelab.level.plan import CELL, Lock, Plan
from mazelab.level.rng import StableRandom
from mazelab.scene import SHAPES

# What levels are decorated from. More themes or pictures must not change these.
_ROOM_THEMES = 20
_PICTURES = range(1, 81)
_PICTURE_RATE = 0.1
_DECORATION_STREAM = 1 << 40  # keeps these draws apart from the generator's
_KINDS = np.zeros(256, np.int32)
_KINDS[list(b"*HI")] = layout.WALL, layout.DOOR_H, layout.DOOR_I
_SPOTS = {
    "P": (plan.SPAWN, 0),
    "G": (plan.GOAL, plan.GOAL_SHAPE),
    "A": (plan.CANDIDATE, plan.APPLE_SHAPE),
}


def compile_plan(source: Plan, seed: int) -> Level:
    """Bake themes, wall pictures and the tables of doors and spots. `seed` decorates."""
    rng = StableRandom(_DECORATION_STREAM + seed)
    height, width = len(source.rows), len(source.rows[0])
    marks = "".join(reversed(source.rows))
    kinds = _KINDS[np.frombuffer(marks.encode(), np.uint8)]
    cells = kinds | _themes(source, rng)

    doors: list[int] = []
    spots: list[int] = []
    for cell, mark in enumerate(marks):
        if mark in "* ":
            continue
        place = height - 1 - cell // width, cell % width
        if mark in _SPOTS:
            spots += *plan.centre(place, height), *_SPOTS[mark]
        else:
            lock = source.locks.get(place, Lock(plan.PLAIN))
            see_through = layout.SEE_THROUGH if lock.style != plan.PLAIN else 0
            cells[cell] |= see_through | len(doors) // layout.DOOR_WORDS << layout.DOOR_SHIFT
            doors += cell, *lock
    for item in source.items:
        spots += item

    for (row, column), facing in source.thin_walls:
        cell = (height - 1 - row) * width + column
        cells[cell] |= 1 << layout.EDGE_SHIFT + facing
        cells[cell + (width if facing else 1)] |= 1 << layout.EDGE_SHIFT + facing + 2

    header = [width, height, len(doors) // layout.DOOR_WORDS, len(spots) // layout.SPOT_WORDS]
    if source.is_blocks:
        cells[kinds == layout.WALL] |= layout.OWN_THEME
    pictures = np.zeros_like(cells)
    if not source.is_blocks and source.pictures != "none":
        rng = StableRandom(_DECORATION_STREAM) if source.pictures == "fixed" else rng
        pictures = _pictures(cells, width, rng)
    return np.concatenate((header, cells, pictures, doors + spots), dtype=np.int32)


def _themes(source: Plan, rng: StableRandom) -> Level:
    letters = "".join(reversed(source.variations))
    words = np.zeros(256, np.int32)
    for letter in sorted(set(letters) - {"."}):
        drawn = rng.between(1, _ROOM_THEMES), rng.between(1, _ROOM_THEMES)
        floor, wall = source.themes.get(letter, drawn)
        words[ord(letter)] = floor << layout.FLOOR_SHIFT | wall << layout.WALL_SHIFT
    if "." in source.themes:
        floor, wall = source.themes["."]
        words[ord(".")] = floor << layout.FLOOR_SHIFT | wall << layout.WALL_SHIFT
    return words[np.frombuffer(letters.encode(), np.uint8)]


def _pictures(cells: Level, width: int, rng: StableRandom) -> Level:
    kinds = cells & layout.KIND_MASK
    floor = np.flatnonzero(kinds == layout.FLOOR)
    walls = kinds[floor[:, None] + (1, width, -1, -width)] == layout.WALL
    walls |= cells[floor, None] >> layout.EDGE_SHIFT + np.arange(4) & 1 != 0
    faces = (4 * floor[:, None] + np.arange(4))[walls].tolist()
    chosen = rng.sample(faces, int(_PICTURE_RATE * len(faces) + 0.5))
    numbers = rng.sample(_PICTURES, len(chosen))
    pictures = np.zeros(4 * len(kinds), np.uint8)
    pictures[chosen] = np.resize(numbers, len(chosen))  # repeats only once all are used
    return pictures.view("<i4")


def as_text(level: Level, with_colours: bool = False) -> str:
    """The entity layer, with every candidate spawn and goal marked."""
    cells, doors, spots = layout.sections(level)
    marks = np.array(list(" *HI"))[cells & layout.KIND_MASK]
    colours = np.full_like(marks, ".")
    for cell, style, _ in doors:
        if style == plan.FENCE:
            marks.flat[cell] = "-" if marks.flat[cell] == "H" else "|"
        elif style != plan.PLAIN:
            colours.flat[cell] = plan.DOOR_STYLES[style][0]
    # A cell can show one mark. It keeps its spawn rather than a goal, since a map needs a spawn.
    for x, y, role, shape in sorted(spots.tolist(), key=lambda spot: spot[2] != plan.GOAL):
        if role != plan.SPAWN or marks[y // CELL, x // CELL] in " G":
            marks[y // CELL, x // CELL] = chr(shape) if role == plan.OBJECT else "PGAABK"[role]
        if role == plan.KEY:
            colours[y // CELL, x // CELL] = SHAPES[shape][0]
    edges = np.where(cells & layout.KIND_MASK == layout.FLOOR, cells >> layout.EDGE_SHIFT, 0)
    if edges.any():
        marks, colours = _with_thin_walls(marks[1:-1, 1:-1], edges[1:-1, 1:-1]), colours[1:-1, 1:-1]
    entities, colour_layer = (
        "".join("".join(row) + "\n" for row in layer[::-1]) for layer in (marks, colours)
    )
    return f"{entities}[colours]\n{colour_layer}" if with_colours else entities


def _with_thin_walls(marks: np.ndarray, edges: np.ndarray) -> np.ndarray:
    drawing = np.full((2 * len(marks) + 1, 2 * marks.shape[1] + 1), "+")
    drawing[1::2, 1::2] = marks
    drawing[1::2, 2::2] = np.where(edges & 1, "|", " ")
    drawing[2::2, 1::2] = np.where(edges & 2, "-", " ")
    drawing[1::2, [0, -1]], drawing[[0, -1], 1::2] = "|", "-"
    return drawing
