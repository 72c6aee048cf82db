"""Triggers, their effects, and what is drawn anew for an episode or a trial."""

import collections
import math

import numpy as np
import pytest

from helpers import FORWARD, IDLE, cells_of, make


def started(rows, objects, rules=None, seed=0, **more):
    """Its steps are single ticks."""
    task = {"level": {"map": rows}, "objects": objects, "rules": rules or {}} | more
    options = {"action_set": "defaultwithidle", "action_repeat": 1, "observations": ("pose",)}
    env = make("Custom", task=task, **options)
    env.reset(seed=seed)
    return env


def run(env, ticks, at=None, action=IDLE):
    if at:
        env.set_pose(at, 1.5, 0)
    return [env.step(action) for _ in range(ticks)]


def paid(results):
    return {tick: result[1] for tick, result in enumerate(results) if result[1]}


def respawns(results):
    return [tick for tick, result in enumerate(results) if result[4]["respawned"]]


def names(env):
    return sorted(each.name for each in env.entities())


def test_a_delayed_trigger_fires_once_wherever_the_agent_has_gone():
    env = started("P.X\n", {"X": {"triggers": [{"reward": 1}, {"after": 0.5, "reward": 2}]}})
    assert paid(run(env, 5, at=3.5) + run(env, 80, at=1.5)) == {0: 1, 30: 2}


def test_staying_pays_at_intervals_until_the_agent_leaves():
    stay = {"on": "stay", "after": 0.1, "every": 0.2, "reward": 1}
    env = started("P.X\n", {"X": {"triggers": [stay]}})
    assert paid(run(env, 35, at=3.5) + run(env, 30, at=1.5)) == {18: 1, 30: 1}


def test_a_respawn_cancels_what_was_delayed():
    env = started("P.X.G\n", {"X": {"triggers": [{"after": 0.5, "reward": 2}]}})
    assert paid(run(env, 1, at=3.5) + run(env, 60, at=5.5)) == {1: 10}


def test_a_spawn_starts_timers_that_show_and_hide():
    timer = [{"on": "spawn", "after": 0.5, "show": "X", "hide": "Y"}]
    objects = {"X": {"present": False, "reward": 1}, "Y": {}, "timer": {"triggers": timer}}
    env = started("P.X.Y\n", objects, {"trial_seconds": 1})
    assert not paid(run(env, 29, at=3.5)) and names(env) == ["Y"]
    assert paid(run(env, 10)) == {1: 1} and names(env) == []
    assert respawns(run(env, 30)) == [22] and names(env) == ["Y"]


def test_the_last_of_a_kind_has_a_trigger_of_its_own():
    env = started("P.X.X\n", {"X": {"touch": "vanish", "triggers": [{"on": "last", "reward": 5}]}})
    assert [paid(run(env, 2, at=x)) for x in (5.5, 3.5)] == [{}, {0: 5}]


def test_doors_open_and_shut():
    objects = {"X": {"triggers": [{"open": "blue"}, {"after": 1, "shut": "blue"}]}}
    env = started("PX.I.\n[colours]\n...b\n", objects)
    run(env, 20, at=2.5)
    assert not cells_of(env, "blue door")
    run(env, 60)
    assert cells_of(env, "blue door") == [(4, 1)]


def test_a_teleport_sets_place_heading_and_speed_and_is_reported():
    teleport = {"teleport": [6.5, 1.5], "heading": 180, "speed": 2}
    env = started("P.X*...\n", {"X": {"triggers": [teleport]}})
    results = run(env, 3, at=3.5)
    assert respawns(results) == [0] and results[0][4]["position"].tolist() == [6.5, 1.5]
    assert abs(results[0][4]["yaw"]) == pytest.approx(math.pi)
    assert 6.4 < results[2][4]["position"][0] < 6.46


def test_a_teleport_to_an_object_draws_among_its_places():
    env = started("PX*Y*Y\n", {"X": {"triggers": [{"teleport": "Y"}]}, "Y": {"touch": "stay"}})
    assert {run(env, 2, at=2.5)[0][4]["position"][0] for _ in range(20)} == {4.5, 6.5}


def test_a_hold_stops_walking_for_its_time():
    env = started("P.X....\n", {"X": {"triggers": [{"hold": 0.5}]}})
    run(env, 1, at=3.5)
    moved = [result[4]["position"][0] > 3.5 for result in run(env, 40, action=FORWARD)]
    assert moved.index(True) == 30


def test_recolouring_lasts_until_the_respawn():
    trigger = {"floor": "black", "walls": "bright red"}
    task = {"level": {"map": "P.X.G\n"}, "objects": {"X": {"triggers": [trigger]}}}
    env = make("Custom", task=task | {"scene": {"scenery": "panels"}}, action_set="defaultwithidle")
    env.reset(seed=0)

    def view_after_visiting(x):
        run(env, 1, at=x)
        return env.set_pose(1.5, 1.5, math.pi / 2 - 0.6)[0]

    before, recoloured, restored = map(view_after_visiting, (2.2, 3.5, 5.5))
    assert np.abs(before.astype(int) - recoloured).mean() > 20
    assert (before == restored).all()


def test_a_trial_has_a_time_limit_and_a_starting_heading():
    spawn = {"heading": 90, "spread": 10}
    results = run(started("P..\n", {}, {"trial_seconds": 0.5}, spawn=spawn), 32 * 40)
    assert respawns(results)[:3] == [31, 63, 95]
    headings = np.degrees([results[tick][4]["yaw"] for tick in respawns(results)])
    assert 80 <= headings.min() < 84 and 96 < headings.max() <= 100


@pytest.mark.parametrize("repeat", [1, 4, 15])
def test_respawned_marks_the_first_frame_at_the_spawn(repeat):
    env = make("Custom", map="P.....G\n", action_repeat=repeat, observations=("pose",))
    assert not env.reset(seed=0)[1]["respawned"]
    infos = [env.step(env.shortest_path_action())[4] for _ in range(600 // repeat)]
    jumps = np.diff([info["position"][0] for info in infos], prepend=1.5) < -2
    assert jumps.sum() >= 2 and jumps.tolist() == [info["respawned"] for info in infos]


def shapes_of(env):
    entities = env._batch.simulation.world.entities[0, :3]
    return tuple(entities["shape"].tolist())


@pytest.mark.parametrize(("period", "per_episode"), [("episode", 1), ("trial", 3)])
def test_looks_are_drawn_for_an_episode_or_a_trial_and_can_follow_another(period, per_episode):
    objects = {
        "S": {"shape": ["cube", "cone", "star"], "new_look": period},
        "M": {"looks_like": "S"},
        "N": {"looks_unlike": "S"},
    }
    env, samples = started("P.SMN\n", objects, {"trial_seconds": 0.05}), set()
    for _ in range(12):
        env.reset()
        trials = [(run(env, 5), shapes_of(env))[1] for _ in range(30)]
        assert all(sample == match != other for sample, match, other in trials)
        assert len({sample for sample, *_ in trials}) == per_episode
        samples |= {sample for sample, *_ in trials}
    assert len(samples) == 3


@pytest.mark.parametrize(("period", "per_episode"), [("episode", 1), ("trial", 6)])
def test_objects_share_out_their_places(period, per_episode):
    each = {"at": "o", "count": 1, "new_place": period}
    env = started("P.o.o.o\n", {"left": each, "right": each}, {"trial_seconds": 0.05})
    trials = {(run(env, 5), *cells_of(env, "left"), *cells_of(env, "right"))[1:] for _ in range(60)}
    assert len(trials) == per_episode and all(left != right for left, right in trials)


def test_a_variant_decides_which_objects_there_are():
    objects = {"X": {"only": "a"}, "Y": {"only": ["a", "b"]}}
    env = started("P.X.Y\n", objects, {"variants": ["a", "b", "c"]})
    seen = collections.Counter((env.reset(), "".join(names(env)))[1] for _ in range(150))
    assert seen.keys() == {"XY", "Y", ""} and min(seen.values()) > 30
