"""No task can crash a kernel. `test_growth.py` runs the tests of state with bounds checked too."""

import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import EVERYTHING, assert_same, make_vec
from mazelab import UsageError
from mazelab.level.plan import COLOURS
from mazelab.scene import SHAPES


def some_of(**options):
    return st.fixed_dictionaries({}, optional=options)


def either(*values):
    return st.sampled_from(values)


@st.composite
def maps(draw):
    width, height = draw(st.integers(1, 7)), draw(st.integers(1, 5))
    cells = draw(st.lists(either(*"....PPGABK*-|HIXY7"), min_size=width * height, max_size=35))
    cells[draw(st.integers(0, width * height - 1))] = "P"
    rows = ["".join(cells[row * width :][:width]) for row in range(height)]
    colours = [
        "".join(draw(either(*".rb")) if mark in "KHI" else "." for mark in row) for row in rows
    ]
    return {"map": "\n".join([*rows, "[colours]", *colours])}


REWARDS = either(-1e6, -1, 0, 0.5, 1e6)
ODD = either(5, 7, 11)
LEVELS = st.one_of(
    maps(),
    maps(),
    some_of(
        width=ODD,
        height=ODD,
        max_rooms=either(1, 4096),
        spawns_per_room=either(1, 8),
        objects_per_room=either(0, 1, 4096),
        objects=either("goals", "pickups"),
        doors=st.booleans(),
        decor=either("rooms", "blocks"),
    ),
    st.fixed_dictionaries({"kind": either("puzzle", "hall")}),
)
RULES = some_of(
    seconds=either(0.05, 1, 1e6),
    step_reward=REWARDS,
    min_goal_distance=either(1, 65_025),
    object_share=st.floats(0, 1),
    object_categories=either(1, 12),
    pickups_to_end=either(1, 3),
    goal_ends_episode=st.booleans(),
    redraw_doors=st.booleans(),
    movement=either("walk", "roll"),
)
OBJECTS = st.builds(
    lambda *parts: {key: value for part in parts for key, value in part.items()},
    some_of(
        shape=either(*(name for name in SHAPES if name != "sprite")),
        size=either(0.05, 0.2),
        visible=st.booleans(),
        reach=either(0.1, 1, 100),
        reward=REWARDS,
        count=either(0, 1, 5, 1000),
    ),
    st.one_of(some_of(touch=either("stay", "respawn", "end")), some_of(unlocks=either(*COLOURS))),
    either({}, *({"target": True, "colour": "red"} | more for more in ({}, {"wrong_reward": -1}))),
)
SCENES = either(
    {},
    {"field_of_view": 110, "aspect": 1, "tilt": 10, "eye_height": 0.9, "eye_ahead": 0.08},
    {"field_of_view": 40, "aspect": 2, "tilt": -10, "eye_height": 0.1, "wall_height": 0.2},
)
LOOK = either(-3000, -60, 0, 0, 0.5, 3000)
MOVE = either(-1, 0, 0.3, 1)
TABLES = st.lists(
    st.tuples(LOOK, LOOK, MOVE, MOVE, either(0, 1), st.just(0), st.just(0)), min_size=1, max_size=4
)
TASKS = st.fixed_dictionaries(
    {
        "level": LEVELS,
        "rules": RULES,
        "objects": st.fixed_dictionaries(dict.fromkeys("XY7", OBJECTS)),
    },
    optional={"scene": SCENES, "action_set": TABLES, "action_repeat": either(1, 50)},
)


def check(task, **options):
    try:
        made = make_vec("Custom", 2, task=task, **options)
    except UsageError as error:
        assert "unreachable" in str(error) or "wrong way round" in str(error)
        return
    with made as envs:
        envs.reset(seed=0)
        envs.action_space.seed(0)
        for step in range(24):
            actions = envs.action_space.sample() if step % 4 else envs.shortest_path_action()
            seen, rewards, *_, info = envs.step(actions)
            assert seen in envs.observation_space and np.isfinite(rewards).all()
        x, y = map(math.floor, info["position"][0])
        assert envs.layout().splitlines()[-1 - y][x] != "*"
        assert_same(envs.set_state(envs.get_state())[0], seen)


@settings(max_examples=150)
@given(TASKS)
def test_the_state_of_any_task(task):
    check(task, observations=("pose", "velocity"))


@settings(max_examples=20)
@given(TASKS)
def test_the_frames_of_any_task(task):
    check(task, observations=EVERYTHING, width=8, height=17)
