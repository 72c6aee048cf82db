import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import DATA, assert_near, distances, make
from mazelab.level import layout
from mazelab.level.compile import compile_plan
from mazelab.level.generators.maze import Maze
from pins import NAMES, hash_levels


@pytest.mark.parametrize("name", NAMES)
def test_levels_never_change(name):
    assert hash_levels(name) == json.loads((DATA / "level_hashes.json").read_text())[name]


def test_maze_statistics_match_deepmind_lab():
    """The expected means and standard errors were measured on 200 of its mazes."""
    floor, doors, loops = [], [], []
    for seed in range(400):
        plan = Maze(doors=True).plan(seed)
        marks = np.array([list(row) for row in plan.rows])
        is_open = marks != "*"
        across, down = is_open[:, 1:] & is_open[:, :-1], is_open[1:] & is_open[:-1]
        neighbours = sum(np.roll(is_open, shift, axis) for shift in (1, -1) for axis in (0, 1))
        assert (neighbours[is_open] >= 2).all()
        assert "".join(plan.variations).count("A") == 9 * 9
        assert ((marks == "P").sum(), (marks == "G").sum()) == (9 * 5, 9 * 4)
        floor.append(is_open.sum())
        doors.append(np.isin(marks, ["H", "I"]).sum())
        loops.append(across.sum() + down.sum() - is_open.sum() + 1 - 9 * 4)
    assert_near(floor, 144.9, 0.5)
    assert_near(doors, 23.0, 0.3)
    assert_near(loops, 11.5, 0.2)


odd = st.integers(3, 15).map(lambda n: 2 * n + 1)


@given(
    odd, odd, st.integers(1, 12), st.sampled_from([3, 5]), st.floats(0, 1), st.integers(0, 2**31)
)
def test_any_maze_is_connected_and_sound(width, height, rooms, room_size, extra, seed):
    sizes = {"width": width, "height": height, "max_rooms": rooms, "max_room_size": room_size}
    maze = Maze(**sizes, extra_connections=extra, doors=True)
    plan = maze.plan(seed)
    row, line = next((r, line) for r, line in enumerate(plan.rows) if "P" in line)
    reached = distances(plan.rows, (line.index("P"), height - 1 - row))
    assert len(reached) == sum(mark != "*" for line in plan.rows for mark in line)
    assert layout.is_sound(compile_plan(plan, seed))


def test_a_tenth_of_the_walls_have_pictures_and_none_repeats():
    level = compile_plan(Maze().plan(3), 3)
    is_wall = layout.sections(level)[0] & layout.KIND_MASK == layout.WALL
    faces = (is_wall[1:] != is_wall[:-1]).sum() + (is_wall[:, 1:] != is_wall[:, :-1]).sum()
    pictures = level[layout.HEADER + 289 : layout.HEADER + 2 * 289].view(np.uint8)
    assert np.count_nonzero(pictures) == len(set(pictures)) - 1 == int(faces / 10 + 0.5)


def test_splits_share_no_level():
    layouts = set()
    for split in ("train", "valid", "test"):
        env = make(split=split)
        for level in range(50):
            env.reset(options={"level": level})
            layouts.add(env.layout())
    assert len(layouts) == 150
