"""A run and the user's own files: copies, edits, and bonuses that go wrong."""

import importlib
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from helpers import make
from mazelab import UsageError
from mazelab.cli.main import main
from mazelab_agents import Bonus, load, storage
from mazelab_agents.reports.report import read_report
from mazelab_agents.runs.plan import plan_run
from training import TASK, documented, flags, logged, make_learner, tiny, train, update, weights


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A finished run on relative paths to a task, the map that it names, a bonus and a look."""
    home = tmp_path_factory.mktemp("own")
    settings = tiny(
        home, scenario="short.toml", method="counts.py:FrameCounts", look="paint", num_levels=2
    )
    documented(home, "counts.py:FrameCounts")
    with open(home / "counts.py", "a") as file:
        file.write("import beside\n")
    (home / "beside.py").write_text("SCALE = 1\n")
    task = f"action_repeat = 8\n[level]\nmap = '{home}/room.txt'\n[rules]\nseconds = 4\n"
    (home / "short.toml").write_text(task)
    (home / "room.txt").write_text("****\n*PG*\n****\n")
    (home / "paint/walls").mkdir(parents=True)
    Image.new("RGB", (8, 8), "red").save(home / "paint/walls/red.jfif", "JPEG")
    Image.new("RGB", (8, 8), "blue").save(home / "paint/floor.PNG")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        folder = train(home / "runs", settings)
    (home / "room.txt").rename(home / "moved.txt")  # Nothing may read it by its old path.
    (home / "short.toml").write_text(task.replace(f"{home}/room", "moved"))
    return home, settings, folder


@pytest.fixture
def copied(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original[0], tmp_path / "home"))
    return original[1]


@pytest.mark.parametrize(
    ("file", "named"),
    [
        ("short.toml", "scenario short"),
        ("moved.txt", "scenario short"),
        ("beside.py", "method"),
        ("counts.py", "method"),
        ("paint/walls/red.jfif", "look"),
    ],
)
def test_an_edited_file_is_refused_instead_of_given_the_old_score(copied, capsys, file, named):
    settings = dict(copied)
    sweep = [f"--methods={settings.pop('method')}", f"--scenarios={settings.pop('scenario')}"]
    commands = ["train", *flags(copied)], ["sweep", *sweep, *flags(settings)]
    assert [main([*command, "--workdir=runs"]) for command in commands] == [0, 0]
    with open(file, "ab") as edited:
        edited.write(
            {"toml": b"goal_reward = 3\n", "txt": b"*..*\n"}.get(file.split(".")[1], b"\n")
        )
    assert [main([*command, "--workdir=runs"]) for command in commands] == [2, 2]
    assert capsys.readouterr().err.count(f"its {named} has changed") == 2


def test_a_run_is_scored_from_anywhere_with_its_own_copies(original, tmp_path, monkeypatch, capsys):
    run = shutil.copytree(original[2].path, tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    assert main(["eval", str(run), "--episodes=3"]) == 0
    score = storage.read_json(run / "result.json")["test"]["mean"]
    assert score > 0 and f"on short: {score:.1f} ±" in capsys.readouterr().out
    shutil.rmtree(run / "inputs/scenario")
    assert main(["eval", str(run)]) == 2 and "--scenario" in capsys.readouterr().err
    assert main(["eval", str(run / "agent.npz"), "--scenario=Dense2", "--episodes=1"]) == 0


def test_a_run_is_played_in_the_look_and_with_the_action_repeat_that_it_trained_with(
    original, tmp_path, capsys
):
    home, _, folder = original
    options = load(folder.path).env_options
    frames = [make(**options | look).reset(seed=0)[0] for look in ({}, {"look": home / "paint"})]
    assert np.array_equal(*frames) and "inputs" in options["look"] and options["action_repeat"] == 8
    (tmp_path / "quick.toml").write_text(f"[level]\nmap = '{home}/moved.txt'\n[rules]\nseconds = 4")
    for more in [], [f"--scenario={tmp_path}/quick.toml"]:
        assert (
            main(["eval", str(folder.path / "checkpoints"), "--episodes=9", "--split=train", *more])
            == 0
        )
    own, other = re.findall(r"ts on \w+: (.*)", capsys.readouterr().out)
    assert own == other and own.endswith("over 2 train levels")


def test_a_file_and_a_built_in_task_of_one_name_are_different_runs(tmp_path):
    (tmp_path / "dense2.toml").write_text(TASK)
    mixes = ["Sparse", tmp_path / "dense2.toml"], ["Sparse", "Dense2"]
    for number, (first, second) in enumerate((mixes, mixes[::-1])):
        run = plan_run(tmp_path, {"scenario": first, "run_number": number})
        run.folder.describe(run.describe())
        with pytest.raises(UsageError, match="scenario was"):
            plan_run(tmp_path, {"scenario": second, "run_number": number})


CODE = """
from mazelab_agents import Bonus
SIZES = {{"bonus": {}}}
def novelty(rollout):
    return SIZES["bonus"] * {} + 0 * rollout.rewards
class Base(Bonus):
    scale = {}
class Mine(Base):
    def rewards(self, rollout):
        return self.scale * novelty(rollout)
UNUSED = {}
"""


@pytest.mark.parametrize("place", ["notebook", "module"])
def test_a_class_is_known_by_all_the_code_that_it_reaches(tmp_path, monkeypatch, place):
    monkeypatch.syspath_prepend(tmp_path)

    def plan(*values):
        source, names = CODE.format(*values), {"__name__": "cell"}
        if place == "module":
            (tmp_path / "my_bonus.py").write_text(source)
            shutil.rmtree(tmp_path / "__pycache__", ignore_errors=True)
            names = vars(importlib.reload(importlib.import_module("my_bonus")))
        else:
            exec(source, names)
        return plan_run(tmp_path, {"method": names["Mine"]})

    run = plan(1, 1, 1, 1)
    run.folder.describe(run.describe())
    plan(1, 1, 1, 22)
    for edited in (22, 1, 1, 1), (1, 222, 1, 1), (1, 1, 22, 1):
        with pytest.raises(UsageError, match="its method has changed"):
            plan(*edited)


def test_different_tasks_of_one_name_are_not_seeds_of_one_experiment(copied, tmp_path):
    home = tmp_path / "home"
    (home / "short.toml").write_text(TASK)
    second = plan_run(home / "runs", copied | {"run_number": 2})
    second.folder.describe(second.describe() | {"format": 3})
    groups = read_report([home / "runs"]).groups
    assert [len(runs) for by_method in groups.values() for runs in by_method.values()] == [1, 1]


def test_the_final_agent_keeps_all_of_a_bonuss_state(original):
    assert weights(original[2])["bonus/counts"].sum() == original[1]["num_timesteps"]


class Huge(Bonus):
    updates = 0

    def rewards(self, rollout):
        self.updates += 1
        return super().rewards(rollout) + 1e30 * (self.updates > 2)


@pytest.mark.parametrize(
    "settings",
    [{"method": Huge}, pytest.param({"learning_rate": 1000}, marks=pytest.mark.slow)],
    ids=["bonus", "rate"],
)
def test_a_run_that_diverges_says_so_and_keeps_a_sound_checkpoint(tmp_path, settings):
    settings = tiny(tmp_path, checkpoint_seconds=0, num_timesteps=128 * 12) | settings
    with pytest.raises(UsageError, match="diverged after step"):
        train(tmp_path, settings)
    folder = plan_run(tmp_path, settings).folder
    assert not folder.result_file.exists() and not folder.agent_file.exists()
    saved = folder.newest_checkpoint()
    assert all(np.isfinite(array).all() for array in saved.arrays.values())
    assert saved.metadata["update"] == len(logged(folder, "progress", "nupdates"))


@pytest.mark.parametrize(
    ("hook", "returned", "message"),
    [
        ("rewards", np.full((32, 4), np.nan), "NaN or infinity for 128 of 128 steps"),
        ("rewards", np.zeros(4), r"shape \(32, 4\), not shape \(4,\)"),
        ("rewards", None, "not None"),
        ("learn", 0.5, "must return a dict, not a float"),
        ("learn", {"loss": [1, 2]}, "one number for 'loss'"),
        ("state", {"counts": {1: 2}}, "gave a dict for 'counts'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_bonus_returns_wrongly_is_named(tmp_path, hook, returned, message):
    wrong = type("Wrong", (Bonus,), {hook: lambda *_: returned})
    learner = make_learner(tiny(tmp_path, method=wrong))
    with pytest.raises(UsageError, match=message):
        learner.state() if hook == "state" else update(learner)


def test_a_late_metric_is_logged_and_one_that_is_named_like_the_runs_own_is_refused(tmp_path):
    class Late(Bonus):
        def learn(self, rollout):
            self.calls = getattr(self, "calls", 0) + 1
            return {1: None, 2: {"my, loss": 0.5}, 3: {}, 4: {"total_timesteps": 7}}[self.calls]

    with pytest.raises(UsageError, match="already uses the name 'total_timesteps'"):
        train(tmp_path, settings := tiny(tmp_path, method=Late))
    late = logged(plan_run(tmp_path, settings).folder, "progress", "my, loss")
    assert late == pytest.approx([np.nan, 0.5, np.nan], nan_ok=True)
