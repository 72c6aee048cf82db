import collections
import re

import numpy as np
import pytest

from helpers import FORWARD, IDLE, IDS, cells_of, make, make_vec, on_map

OPTIONS = {"observations": ("pose",), "action_set": "defaultwithidle"}


def started(name, seed=0):
    env = make(name, **OPTIONS)
    env.reset(seed=seed)
    return env


def take(env, thing):
    env.set_pose(thing.x, thing.y, 0)
    return env.step(IDLE)[1]


def steps_to_termination(env):
    return next(step for step in range(1, 10) if env.step(IDLE)[2])


def test_a_sliding_door_opens_for_the_agent_and_closes_later():
    env = on_map("P.I........", action_repeat=1, observations=("pose",))
    env.set_pose(1.5, 1.5, 0)
    history = [
        (env.step(FORWARD)[4]["position"][0], bool(cells_of(env, "door"))) for _ in range(220)
    ]
    opened = [frame for frame, (_, is_shut) in enumerate(history) if not is_shut]
    triggered = next(frame for frame, (x, _) in enumerate(history) if x > 3.5 - 0.66)
    assert opened[0] - triggered + 1 == 12
    assert len(opened) == pytest.approx(129, rel=0.05)
    assert history[-1][0] > 11


def test_a_locked_door_takes_its_key_and_stays_open():
    env = started("Dense1", seed=3)
    door = next(thing for thing in env.entities() if thing.name.endswith(" door"))
    rows = env.layout().splitlines()
    along_x = rows[-1 - int(door.y)][int(door.x)] == "I"
    beside = door._replace(x=door.x - 0.4 * along_x, y=door.y - 0.4 * (not along_x))
    keys = [thing for thing in env.entities() if thing.name.endswith(" key")]
    key = next(key for key in keys if key.name.split()[0] == door.name.split()[0])
    other = next(each for each in keys if each.name != key.name)

    before = env.get_state()
    assert [take(env, beside), take(env, key), take(env, other), take(env, beside)] == [0, 1, 1, 0]
    env.set_state(before)
    assert [take(env, key), take(env, beside), take(env, beside)] == [1, 1, 0]
    for _ in range(60):
        take(env, key)
    assert door not in env.entities()


def test_dense1_ends_soon_after_the_goal():
    env = started("Dense1")
    assert take(env, next(thing for thing in env.entities() if thing.name == "goal")) == 50
    assert steps_to_termination(env) == 3
    assert env.max_episode_steps == 900


def test_dense2_ends_after_ten_pickups_of_either_kind():
    env = started("Dense2")
    good = [thing for thing in env.entities() if thing.reward == 1]
    bad = [thing for thing in env.entities() if thing.reward == -1]
    assert (len(good), len(bad)) == (10, 10)
    assert (bad[0].name, good[0].name) in {("hat", "can"), ("cake", "balloon")}
    assert sum(take(env, thing) for thing in good[:7] + bad[:3]) == 4
    assert steps_to_termination(env) == 3


def test_object_locations_restores_the_same_apples():
    env = started("ObjectLocationsLarge")
    apples = env.entities()
    assert [take(env, apple) for apple in apples] == [1] * 18
    assert env.entities() == apples


@pytest.mark.parametrize(("name", "kinds"), [("ObjectRewardsFew", 4), ("ObjectRewardsMany", 8)])
def test_object_rewards_keep_their_worth_and_change_places(name, kinds):
    env = started(name)
    before = env.entities()
    worth = {thing.name: thing.reward for thing in before}
    assert collections.Counter(worth.values()) == {2: kinds // 2, -1: kinds // 2}
    assert sum(take(env, thing) for thing in before if thing.reward > 0) == kinds
    assert {thing.name: thing.reward for thing in env.entities()} == worth
    assert env.entities() != before
    env.reset()
    assert {thing.name: thing.reward for thing in env.entities()} != worth


@pytest.mark.parametrize(
    ("name", "action_set"),
    [(task_id.split("-")[1], None) for task_id in IDS if not re.search("NoReward|Teco", task_id)]
    + [(name, own) for name in ("Dense1", "Memory9x9") for own in ("small", "continuous")],
)
def test_the_shortest_path_agent_keeps_scoring(name, action_set):
    options = {"action_set": action_set} if action_set else {}
    with make_vec(name, 2, observations=("pose",), **options) as envs:
        envs.reset(seed=0)
        rewards = np.array([envs.step(envs.shortest_path_action())[1] for _ in range(700)])
    assert (rewards[:350].sum(axis=0) > 0).all() and (rewards[350:].sum(axis=0) > 0).all()
    is_price = (rewards == -3) & (name == "DeferredEffectsTest")
    assert rewards[(rewards < 0) & ~is_price].sum() >= -0.03 * rewards.sum()
    if name == "Dense1":
        assert (rewards == 50).any(axis=0).all()
