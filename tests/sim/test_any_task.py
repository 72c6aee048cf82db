"""No task can crash a kernel: each is refused, or plays."""

import math
import re

import numpy as np
from hypothesis import Phase, event, given, settings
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


def merged(*parts):
    return st.builds(lambda *drawn: {k: v for part in drawn for k, v in part.items()}, *parts)


OBJECTS = merged(
    some_of(
        shape=either(*(name for name in SHAPES if name != "sprite")),
        size=either(0.05, 0.2),
        visible=st.booleans(),
        reach=either(0.1, 1, 100),
        reward=REWARDS,
        count=either(0, 0, 1, 1, 3, 1000),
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
    st.tuples(LOOK, LOOK, MOVE, MOVE, either(0, 1), *[either(0, 0, 0, 1)] * 2),
    min_size=1,
    max_size=4,
)
TASKS = st.fixed_dictionaries(
    {
        "level": LEVELS,
        "rules": RULES,
        "objects": st.fixed_dictionaries(dict.fromkeys("XY7", OBJECTS)),
    },
    optional={"scene": SCENES, "action_set": TABLES, "action_repeat": either(1, 50)},
)
POINT = st.tuples(*[either(1.2, 2.5, 3.01, 4.5, 5.8)] * 2)
NAME = either("one", "two", "fence")
TRIGGERS = st.lists(
    merged(
        either(*({"on": on} for on in ("arrival", "last", "stay")), {"on": "spawn", "after": 0.1}),
        some_of(after=either(0.1, 0.5)),
        st.fixed_dictionaries({"reward": either(0, 0, -1, 1)}),
        some_of(vanish=st.booleans(), show=NAME, hide=NAME, heading=either(-360, 45)),
        some_of(teleport=either("one", "two") | POINT, speed=either(0, 5), lift=either(0, 4)),
        either({}, {}, {"hold": 0.2}, {"floor": "red"}, {"respawn": True}, {"end": True}),
    ),
    max_size=2,
)
PLACED = merged(
    st.fixed_dictionaries({"triggers": TRIGGERS}, optional={"reach": either(0.1, "box", [2, 1])}),
    st.one_of(
        st.fixed_dictionaries({"at": st.lists(POINT, min_size=1, max_size=3)}),
        either({"at": [3.5, 3.5], "within": 1}, {"at": {"x": [2, 5], "y": [2, 5]}, "count": 2}),
    ),
    some_of(size=either(0.1, 50), lift=either(0, 3), colour=either("red", ["red", "blue"])),
)
WALLS = merged(
    st.one_of(
        st.fixed_dictionaries({"wall": st.lists(POINT, min_size=2, max_size=4, unique=True)}),
        either({"at": [3.5, 3.5], "round_wall": 2.2}, {"wall": [[-60, 1.1], [60, 1.3]]}),
    ),
    some_of(height=either(0.05, 3), visible=st.booleans(), present=st.booleans()),
)
ARENAS = st.fixed_dictionaries(
    {
        "level": st.just({"kind": "open", "width": 7, "height": 7}),
        "rules": some_of(trial_seconds=either(0.05, 1), movement=either("walk", "roll")),
        "objects": st.fixed_dictionaries({"one": PLACED, "two": PLACED, "fence": WALLS}),
    },
    optional={"scene": SCENES, "action_set": TABLES, "action_repeat": either(1, 50)},
)
REFUSALS = (
    "unreachable|wrong way round|trial is over|no room for every|leads nowhere|trigger loop"
    "|neither jump"
)
# Shrinking a failure would take many minutes.
QUICK = settings(phases=[Phase.generate])


def check(task, **options):
    try:
        with make_vec("Custom", 2, task=task, **options) as envs:
            play_and_restore(envs)
        event("played")
    except UsageError as error:
        assert re.search(REFUSALS, str(error))


def play_and_restore(envs):
    envs.reset(seed=0)
    envs.action_space.seed(0)
    for step in range(24):
        actions = envs.action_space.sample() if step % 4 else envs.shortest_path_action()
        seen, rewards, *_, info = envs.step(actions)
        assert seen in envs.observation_space and np.isfinite(rewards).all()
    x, y = map(math.floor, info["position"][0])
    assert envs.layout().splitlines()[-1 - y][x] != "*"
    assert_same(envs.set_state(envs.get_state())[0], seen)


@settings(QUICK, max_examples=150)
@given(TASKS | ARENAS)
def test_the_state_of_any_task(task):
    check(task, observations=("pose", "velocity"))


@settings(QUICK, max_examples=30)
@given(TASKS | ARENAS)
def test_the_frames_of_any_task(task):
    check(task, observations=EVERYTHING, width=8, height=17)
