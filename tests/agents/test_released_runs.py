"""Run folders of each format, written when that format was new. Never rewrite one.

The `half_runs` stopped after two updates of four.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import mazelab_agents
from helpers import DATA, assert_same
from mazelab.cli.main import main
from mazelab_agents import storage
from mazelab_agents.networks.patches import Patches
from mazelab_agents.runs.folder import RunFolder
from mazelab_agents.runs.records import read_columns, read_record
from training import logged


@pytest.fixture
def open_run(tmp_path, monkeypatch):
    def open_run(version, method):
        monkeypatch.chdir(shutil.copytree(DATA / version / "half_runs", tmp_path / "copy"))
        return RunFolder(Path("runs", method, "short/run_number_1"))

    return open_run


def recorded_flags(folder):
    return (folder.path / "flags.txt").read_text().split()


@pytest.mark.parametrize(
    ("version", "method"),
    [
        ("v1", "ppo_plus_icm"),
        pytest.param("v1", "ppo_plus_ec", marks=pytest.mark.slow),
        pytest.param("v2", "ppo_plus_map", marks=pytest.mark.slow),
        pytest.param("v2", "ppo_plus_rnd", marks=pytest.mark.slow),
        ("v3", "ppo_plus_eco"),
        pytest.param("v4", "ppo_plus_map", marks=pytest.mark.slow),
    ],
)
def test_a_half_finished_run_goes_on_from_its_checkpoint(open_run, version, method):
    folder = open_run(version, method)
    before, losses = folder.newest_checkpoint(), logged(folder, "progress", "value_loss")
    assert main(["train", "--workdir=runs", *recorded_flags(folder)]) == 0
    assert logged(folder, "progress", "nupdates") == [1, 2, 3, 4]
    assert logged(folder, "progress", "value_loss")[:2] == losses[:2]
    after = folder.newest_checkpoint().arrays
    for name, array in before.arrays.items():  # Nothing was left out, or begun afresh.
        if name.endswith("adam/step") and "r_network" not in name:
            assert after[name] > 1.5 * array > 0 or ("spotter" in name and not array)  # no reward
        elif "/policy/" in name:
            assert np.abs(after[name] - array).max() < 0.03
        assert name in after


def test_an_encoder_that_whitened_its_patches_computes_as_it_did(open_run, random):
    folder, name = open_run("v4", "ppo_plus_map"), "learner_0/policy/encoder/image/patches"
    with np.load(folder.checkpoints()[-1]) as archive:
        old = storage.within(name, dict(archive))
    layer = Patches((6, 4, 3), 6, 4, len(old["bias"]))
    layer.set_weights(storage.within(name, folder.newest_checkpoint().arrays))
    frames = random.integers(256, size=(20, 6, 4, 3), dtype=np.uint8)
    before = (frames.reshape(20, -1) - old["centre"]) @ old["basis"] @ old["kernel"] + old["bias"]
    assert layer(frames) == pytest.approx(np.maximum(before, 0), abs=1e-3)


@pytest.mark.slow
def test_a_format_1_run_keeps_its_settings_and_learns_as_it_did(open_run, caplog):
    """Its random draws differ, so its first update only resembles the uninterrupted run's."""
    folder = open_run("v1", "ppo_plus_eco")
    assert main(["train", "--workdir=runs", "--method=ppo_plus_eco", "--scenario=short.toml"]) == 0
    assert "keeps the settings that it began with" in caplog.text
    whole = read_columns(Path("uninterrupted/ppo_plus_eco/progress.csv"))
    for column in ("total_timesteps", "policy_entropy"):
        assert logged(folder, "progress", column) == pytest.approx(whole[column], rel=0.01)


@pytest.mark.slow
def test_a_run_with_reckoned_labels_goes_on_with_the_papers_and_says_so(open_run, caplog, capsys):
    folder = open_run("v2", "ppo_plus_eco")
    Path("short.toml").unlink()
    assert main(["train", "--workdir=runs", *recorded_flags(folder)]) == 0
    assert "began with r_reckoning" in caplog.text and "Resuming from step 128" in caplog.text
    assert read_record(folder.path)["experiment"]["r_reckoning"]
    assert main(["train", "--workdir=new", "--r_reckoning=true"]) == 2
    assert "no longer exists" in capsys.readouterr().err


@pytest.mark.parametrize("method", ["ppo_plus_eco", "ppo_plus_map", "ppo_plus_rnd"])
def test_a_format_2_agent_computes_what_the_release_did(open_run, method):
    """One has a GRU, one a GRU and the map, and one a Keras encoder."""
    agent = mazelab_agents.load(open_run("v2", method).path)
    agent.act((np.arange(576) * 7 % 256).astype("u1").reshape(2, 12, 8, 3), [0, 0], [1, 1])
    player = agent._actor.player
    if method == "ppo_plus_map":  # The map has lost its compass, but the networks are the same.
        then = np.load(DATA / "v2/map_outputs.npz")
        _, poses, sights = agent._run.policy.memories["map"].perception.see(player.inputs["rgb"])
        assert poses == pytest.approx(then["poses"][:, 2:], abs=1e-5)
        assert sights[..., :2].ravel() == pytest.approx(then["reaches"].ravel(), abs=1e-5)
        player.inputs["map"][:, :248] = then["reading"][:, :248]
    values = agent._run.policy.predict(player.inputs, agent._run.policy.initial(2))[1]
    assert values == pytest.approx(json.loads(Path("values.json").read_text())[method], abs=1e-4)
    assert agent.env_options["action_repeat"] == 4


def test_adams_moments_follow_their_weights(open_run):
    folder = open_run("v2", "ppo_plus_rnd")
    old, new = (
        storage.load_arrays(folder.checkpoints()[-1]).arrays,
        folder.newest_checkpoint().arrays,
    )
    assert_same(new["learner_0/adam/v/value/bias"], old["policy/adam_11"])
    assert_same(
        new["learner_0/bonus/network/adam/m/encoder/patches/kernel"], old["bonus/network/adam_0"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_finished_run_plots_is_scored_and_goes_on(tmp_path, monkeypatch, version):
    """Version 2's is a mix with the user's own map, which only the run's copy still holds."""
    monkeypatch.chdir(shutil.copytree(DATA / version / "runs", tmp_path / "runs").parent)
    folder = RunFolder(next(Path("runs").glob("*/*/*")))
    assert main(["plot", "runs"]) == main(["eval", str(folder.path), "--episodes=1"]) == 0
    assert main(["train", "--workdir=runs", *recorded_flags(folder), "--num_timesteps=24"]) == 0
    assert logged(folder, "reward_train", "step") == [8, 16, 24]
    assert "Resuming from step 16" in (folder.path / "log.txt").read_text()
