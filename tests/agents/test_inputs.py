"""A run and the user's own files: copies, edits, and bonuses that go wrong."""

import shutil

import numpy as np
import pytest
from PIL import Image

from mazelab import UsageError
from mazelab.cli.main import main
from mazelab_agents import Bonus
from mazelab_agents.core import storage
from mazelab_agents.reports.report import read_report
from mazelab_agents.runs.plan import plan_run
from training import TASK, documented_bonus, flags, logged, tiny, train, weights


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A finished run on relative paths to a task, the map that it names, a bonus and a look."""
    home = tmp_path_factory.mktemp("own")
    settings = tiny(home, scenario="short.toml", method="counts.py:FrameCounts", look="paint")
    documented_bonus(home)
    (home / "short.toml").write_text('[level]\nmap = "room.txt"\n[rules]\nseconds = 4\n')
    (home / "room.txt").write_text("****\n*PG*\n****\n")
    (home / "paint/walls").mkdir(parents=True)
    Image.new("RGB", (8, 8), "red").save(home / "paint/walls/red.PNG")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        return home, settings, train(home / "runs", settings)


@pytest.fixture
def copied(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original[0], tmp_path / "home"))
    return original[1]


@pytest.mark.parametrize(
    ("file", "named"),
    [
        ("short.toml", "scenario short"),
        ("room.txt", "scenario short"),
        ("counts.py", "method"),
        ("paint/walls/red.PNG", "look"),
    ],
)
def test_an_edited_file_is_refused_instead_of_given_the_old_score(copied, capsys, file, named):
    settings = dict(copied)
    sweep = [f"--methods={settings.pop('method')}", f"--scenarios={settings.pop('scenario')}"]
    commands = ["train", *flags(copied)], ["sweep", *sweep, *flags(settings)]
    assert [main([*command, "--workdir=runs"]) for command in commands] == [0, 0]
    with open(file, "ab") as edited:
        edited.write(b"\n")
    assert [main([*command, "--workdir=runs"]) for command in commands] == [2, 2]
    assert capsys.readouterr().err.count(f"its {named} has changed") == 2


def test_a_run_is_scored_from_anywhere_with_its_own_copies(original, tmp_path, monkeypatch, capsys):
    run = shutil.copytree(original[2].path, tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    assert main(["eval", str(run), "--episodes=3"]) == 0
    score = storage.read_json(run / "result.json")["test"]["mean"]
    assert score > 0 and f"on short: {score:.1f} ±" in capsys.readouterr().out
    shutil.rmtree(run / "inputs/scenario")
    assert main(["eval", str(run)]) == 2 and "nor its copy" in capsys.readouterr().err


def test_different_tasks_of_one_name_are_not_seeds_of_one_experiment(copied, tmp_path):
    home = tmp_path / "home"
    (home / "short.toml").write_text(TASK)
    second = plan_run(home / "runs", copied | {"run_number": 2})
    second.folder.describe(second.description("cpu"))
    groups = read_report([home / "runs"]).groups
    assert [len(runs) for by_method in groups.values() for runs in by_method.values()] == [1, 1]


def test_the_final_agent_keeps_all_of_a_bonuss_state(original):
    assert weights(original[2])["bonus/counts"].sum() == original[1]["num_timesteps"]


class Huge(Bonus):
    updates = 0

    def rewards(self, rollout):
        self.updates += 1
        return super().rewards(rollout) + 1e30 * (self.updates > 2)


@pytest.mark.parametrize("settings", [{"method": Huge}, {"learning_rate": 1000}], ids=str)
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
    with pytest.raises(UsageError, match=message):
        train(tmp_path, tiny(tmp_path, method=wrong))


def test_a_bonus_need_return_no_metrics(tmp_path):
    silent = type("Silent", (Bonus,), {"learn": lambda *_: None})
    assert train(tmp_path, tiny(tmp_path, method=silent)).result_file.exists()
