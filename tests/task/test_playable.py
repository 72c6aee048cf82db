"""Every episode has all its objects and can be solved, or else the task is refused by name."""

import numpy as np
import pytest

from helpers import cells_of, distances, make
from mazelab import UsageError, load_task, save_task

EXIT = {"name": "exit", "reward": 1, "touch": "end"}
LAVA = {"name": "lava", "reward": -1, "touch": "respawn"}
SPOT = {"touch": "stay"}


def when(**trigger):
    return {"triggers": [trigger]}


def on(rows, **objects):
    return {"level": {"map": rows + "\n"}, "objects": objects}


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (on("PX", X=when(teleport="Y")), "objects.X.*Unknown object 'Y'"),
        (on("PX", X=when(teleport="Y"), Y={}), "leads nowhere: 'Y' has no place"),
        (on("PX*", X=when(teleport=[3.5, 1.5])), "teleport of 'X' leads nowhere"),
        (on("PX", X=when(teleport=[50, 50])), "teleport of 'X' leads nowhere"),
        ({"objects": {"X": when(teleport=[3.5, 1.5])}}, "needs a map"),
        (on("PX.Y", X=when(teleport="Y"), Y=when(teleport="X")), "loop, '.' → '.' → '.'"),
        (on("P.X", X=LAVA | {"reach": 3}), "loop, 'lava' → 'lava'"),
        (on("P", timer=when(on="spawn", respawn=True)), "objects.timer.*trigger loop"),
        (on("PX", X=when(after=3, reward=1)) | {"rules": {"trial_seconds": 3}}, "trial is over"),
        (on("P.*E", E=EXIT), "'exit' at row 1, column 4 is unreachable"),
        (on("P.|E", E=EXIT), "'exit' .* unreachable"),
        (on("P.I.E\n[colours]\n..r", E=EXIT), "'exit' .* unreachable"),
        (on("P.IKE\n[colours]\n..r", E=EXIT), "unreachable"),
        (on("P.L.E", E=EXIT, L=LAVA), "'exit' .* unreachable"),
        (on("+-+-+\n|P|E|\n+-+-+", E=EXIT), "'exit' .* unreachable"),
        (on("P..E", E=EXIT, gate={"wall": [[3, 1], [3, 2]]}), "'exit' .* unreachable"),
        (on("P.E", E=EXIT | {"present": False}), "'exit' is unreachable: nothing shows it"),
        (on("P.o", one={"at": "o", "count": 2}), "'one' is one object too many"),
        (on("P..", E=EXIT | {"count": 4}), "no room for .*'exit'"),
        (on("P.") | {"spawn": {"at": [0.5, 0.5]}}, "spawn .* not on open floor"),
        ({"level": {"width": 9, "height": 9}, "objects": {"E": EXIT | {"count": 40}}}, "no room"),
        ({"level": {"kind": "puzzle"}, "objects": {"E": EXIT | {"count": 1000}}}, "no room"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_task_that_cannot_work_is_refused_as_it_is_loaded(task, message):
    with pytest.raises(UsageError, match=message):
        load_task(task)


@pytest.mark.parametrize(
    "task",
    [
        on("PX*YE", E=EXIT, X=when(teleport="Y"), Y=SPOT),
        on("KP.I.E\n[colours]\n...r", E=EXIT),
        on("XP.I.E\n[colours]\n...r", E=EXIT, X=when(open="red", reward=-1)),
        on("XP..E", E=EXIT, X=when(after=0.5, hide="gate"), gate={"wall": [[4, 1], [4, 2]]}),
        on("XP.E", E=EXIT | {"present": False}, X=when(show="exit")),
        on("P.L.E\n.....", E=EXIT, L=LAVA),
        on("P.X*Y.Z*W.E", E=EXIT, X=when(teleport="Y"), Y=SPOT, Z=when(teleport="W"), W=SPOT),
    ],
    ids=lambda task: task["level"]["map"],
)
def test_one_that_can_is_accepted_and_the_reference_agent_solves_it(task, tmp_path):
    env = make("Custom", task=save_task(load_task(task), tmp_path), observations=("pose",))
    env.reset(seed=0)
    assert any(env.step(env.shortest_path_action())[2] for _ in range(200))


@pytest.mark.parametrize("redraws_doors", [False, True])
def test_lava_that_is_placed_at_random_leaves_a_way_to_everything(redraws_doors):
    level = {"width": 21, "height": 11, "max_rooms": 5, "doors": True}
    objects = {"L": LAVA | {"count": 10}, "c": {"reward": 1, "count": 3}}
    task = {"level": level, "objects": objects, "rules": {"redraw_doors": redraws_doors}}
    env = make("Custom", task=task, observations=("pose",))
    for seed in range(100):
        spawn = tuple(map(int, env.reset(seed=seed)[1]["position"]))
        lava, shut = cells_of(env, "lava"), cells_of(env, "door") * redraws_doors
        reached = distances(env.layout().splitlines(), spawn, lava + shut)
        assert (len(lava), len(cells_of(env, "c"))) == (10, 3) and spawn not in lava
        assert {*cells_of(env, "goal"), *cells_of(env, "c") * (not shut)} <= reached.keys()


def test_a_map_for_one_episode_gets_only_the_objects_that_it_marks():
    env = make("Custom", task={"objects": {"L": LAVA, "X": {}}}, observations=("pose",))
    env.reset(seed=0, options={"map": ["P.X.G"]})
    assert [each.name for each in env.entities()] == ["goal", "X"]
    with pytest.raises(UsageError, match=r"goal .* unreachable"):
        env.reset(options={"map": ["P.L.G"]})


@pytest.mark.parametrize("wrap", [lambda inner: [inner], lambda inner: {"map": inner}])
def test_a_deeply_nested_dict_is_refused(wrap):
    nested = []
    for _ in range(5000):
        nested = wrap(nested)
    with pytest.raises(UsageError, match="nested"):
        load_task({"level": {"map": nested}})


@pytest.mark.parametrize("name", ["Sparse", "Memory9x9", "NavStatic1", "Watermaze"])
def test_any_reported_position_can_be_set(name):
    env, rng = make(name, observations=("pose",), action_repeat=20), np.random.default_rng(0)
    env.reset(seed=1)
    for _ in range(170):
        position = env.step(rng.choice([1, 1, 0, 0, 4]))[4]["position"]
        _, info = env.set_pose(*position.astype(np.float32), yaw=rng.uniform(-3, 3))
        assert info["position"] == pytest.approx(position, abs=1e-4)
