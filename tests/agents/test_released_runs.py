"""Run folders of each format, written when that format was new. Never rewrite one.

Version 0.1.0's `half_runs` stopped after two updates of four. One rollout refills their frame
history, so even ECO must go on exactly as the uninterrupted run that is stored beside it.
"""

import shutil
from pathlib import Path

import pytest

from helpers import DATA
from mazelab.cli.main import main
from mazelab_agents import presets
from mazelab_agents.core import storage
from mazelab_agents.runs.folder import RunFolder
from mazelab_agents.runs.records import read_columns
from training import logged, weights


@pytest.fixture
def half_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DATA / "v1/half_runs", tmp_path / "copy"))


def folder_of(method):
    return RunFolder(Path("runs", method, "short/run_number_1"))


def recorded_flags(folder):
    return (folder.path / "flags.txt").read_text().split()


def assert_ends_as_the_release_did(method):
    """Within rounding, which differs between processors."""
    folder, whole = folder_of(method), Path("uninterrupted", method)
    assert "Resuming from step 384" in (folder.path / "log.txt").read_text()
    found = weights(folder)
    for name, array in storage.load_arrays(whole / "agent.npz").arrays.items():
        # The embedding's bias cancels in a distance, so Adam moves it by rounding errors alone.
        slack = 1e-3 if name == "bonus/r_network/weight_3" else 5e-5
        assert found[name] == pytest.approx(array, abs=slack), name
    progress = read_columns(whole / "progress.csv")
    for column in ("total_timesteps", "eprewmean", "bonus_mean", "value_loss"):
        expected = pytest.approx(progress[column], rel=1e-3, nan_ok=True)
        assert logged(folder, "progress", column) == expected


@pytest.mark.parametrize("method", ["ppo_plus_eco", "ppo_plus_ec", "ppo_plus_icm"])
def test_a_half_finished_run_ends_as_the_releases_uninterrupted_one(half_runs, method):
    assert main(["train", "--workdir=runs", *recorded_flags(folder_of(method))]) == 0
    assert_ends_as_the_release_did(method)


def test_a_run_keeps_its_settings_when_presets_change_and_settings_are_added(
    half_runs, monkeypatch, caplog
):
    folder = folder_of("ppo_plus_eco")
    changes = {"clip": 0.05, "hidden_units": 24, "sky": "plain"}  # The release had no `sky`.
    usual = presets.defaults
    monkeypatch.setattr(presets, "defaults", lambda *given: usual(*given) | changes)
    assert presets.configure({}).sky == "plain" and "sky" not in folder.description()["config"]
    assert main(["train", "--workdir=runs", "--method=ppo_plus_eco", "--scenario=short.toml"]) == 0
    assert_ends_as_the_release_did("ppo_plus_eco")
    assert "keeps the settings that it began with" in caplog.text


def test_a_finished_run_plots_and_its_agent_loads(tmp_path, capsys):
    (path,) = shutil.copytree(DATA / "v1/runs", tmp_path / "runs").glob("*/*/*")
    folder = RunFolder(path)
    assert main(["plot", str(tmp_path / "runs")]) == 0
    assert main(["eval", str(path), "--episodes=1"]) == 0
    folder.result_file.unlink()
    (path / "checkpoints" / "00002.npz").unlink()
    assert main(["train", f"--workdir={tmp_path / 'runs'}", *recorded_flags(folder)]) == 0
    assert logged(folder, "reward_train", "step") == [8, 16]
    assert "Resuming from step 8" in (path / "log.txt").read_text()


def test_a_format_2_run_plots_loads_and_goes_on(tmp_path, monkeypatch):
    """Of a mix with the user's own map, which only the run's copy still holds."""
    monkeypatch.chdir(shutil.copytree(DATA / "v2/runs", tmp_path / "runs").parent)
    folder = RunFolder(next(Path("runs").glob("*/*/*")))
    assert storage.read_json(folder.result_file)["format"] == 2
    assert main(["plot", "runs"]) == main(["eval", str(folder.path), "--episodes=1"]) == 0
    shutil.copy(next(folder.path.rglob("room.txt")), tmp_path)
    assert main(["train", "--workdir=runs", *recorded_flags(folder), "--num_timesteps=24"]) == 0
    assert logged(folder, "reward_train", "step") == [8, 16, 24]
    assert "Resuming from step 16" in (folder.path / "log.txt").read_text()
