import signal
import subprocess

import numpy as np
import psutil
import pytest

from helpers import assert_same, wait_until
from mazelab import UsageError
from mazelab_agents import storage
from mazelab_agents.presets import configure
from mazelab_agents.runs.folder import RunFolder
from mazelab_agents.runs.records import read_record
from training import (
    command,
    contents,
    failing_at,
    logged,
    make_learner,
    tiny,
    train,
    update,
    weights,
)

UPDATES = 150


def history(folder):
    columns = [
        (f"reward_{split}", c)
        for split in ("train", "valid", "test")
        for c in ("step", f"reward_{split}")
    ]
    tables = [logged(folder, *column) for column in (*columns, ("progress", "value_loss"))]
    episodes = [
        line.rpartition(",")[0]
        for line in (folder.path / "0.monitor.csv").read_text().splitlines()[1:]
    ]
    return [np.nan_to_num(table) for table in tables], episodes


@pytest.mark.slow
def test_a_run_that_is_stopped_in_every_way_equals_an_uninterrupted_one(tmp_path):
    settings = tiny(
        tmp_path,
        method="ppo",
        num_timesteps=128 * UPDATES,
        eval_interval=1280,
        checkpoint_seconds=0.2,
    )
    whole = train(tmp_path / "whole", settings)
    folder = RunFolder.of(tmp_path / "broken", configure(settings))
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    for number, rows, status in (
        (signal.SIGINT, 10, 130),
        (signal.SIGKILL, 45, -9),
        (signal.SIGTERM, 80, 143),
    ):
        with subprocess.Popen(
            command(tmp_path / "broken", settings), stderr=subprocess.PIPE, **interruptible
        ) as job:
            wait_until(lambda rows=rows: len(logged(folder, "progress", "nupdates")) >= rows)
            job.send_signal(signal.SIGSTOP)
            wait_until(lambda: psutil.Process(job.pid).status() == psutil.STATUS_STOPPED)
            before = contents(folder)
            try:
                with pytest.raises(UsageError, match="Another process"):
                    train(tmp_path / "broken", settings)
                assert contents(folder) == before
            finally:
                job.send_signal(number), job.send_signal(signal.SIGCONT)
            assert b"Traceback" not in job.communicate()[1] and job.returncode == status
    train(tmp_path / "broken", settings)
    assert_same(weights(folder), weights(whole))
    assert_same(history(folder), history(whole))


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"method": "ppo_plus_icm", "frame_stack": 2},
        {"method": "ppo_plus_rnd", "recurrent": "lstm", "overlap": True},
        {"method": "ppo_plus_e3b", "map": True},
        {"method": "ppo", "recurrent": "places", "jitter": 1},
        {"method": "ppo", "recurrent": "gru", "histogram": True, "recall_weight": 1},
        {"method": "ppo_plus_grid_oracle", "wrapper": "gymnasium.wrappers:GrayscaleObservation"},
    ],
    ids=str,
)
def test_a_restored_learner_goes_on_as_the_saved_one(tmp_path, settings):
    first, second = (make_learner(tiny(tmp_path, sequence_length=4, **settings)) for _ in range(2))
    update(first, 2)
    storage.save_arrays(
        tmp_path / "state.npz", {"randoms": first.state().metadata}, first.state().arrays
    )
    metadata, arrays = storage.load_arrays(tmp_path / "state.npz")
    second.restore(storage.Saved(metadata["randoms"], arrays))
    assert update(first, 2) == update(second, 2)
    assert_same(first.export(), second.export())


@pytest.mark.slow
def test_the_default_method_resumes_exactly_even_from_before_a_damaged_checkpoint(tmp_path, caplog):
    settings = tiny(tmp_path, checkpoint_seconds=0, num_timesteps=128 * 6)
    whole = train(tmp_path / "whole", settings)
    with failing_at(4):
        train(tmp_path / "broken", settings)
    (newest,) = (tmp_path / "broken").rglob("00004.npz")
    raw = bytearray(newest.read_bytes())
    raw[len(raw) // 2] ^= 1
    newest.write_bytes(raw)
    folder = train(tmp_path / "broken", settings)
    assert "00004.npz is damaged" in caplog.text
    assert_same(weights(folder), weights(whole))
    assert_same(history(folder), history(whole))


@pytest.mark.slow
def test_a_finished_result_stays_until_a_longer_run_has_its_own(tmp_path):
    settings = tiny(tmp_path, method="ppo", checkpoint_seconds=0)
    folder, longer = train(tmp_path, settings), settings | {"num_timesteps": 128 * 7}
    finished = [file.read_bytes() for file in (folder.agent_file, folder.result_file)]
    losses = logged(folder, "progress", "value_loss")
    with failing_at(6):
        train(tmp_path, longer)
    train(tmp_path, settings)
    assert [file.read_bytes() for file in (folder.agent_file, folder.result_file)] == finished

    train(tmp_path, longer)
    assert logged(folder, "progress", "nupdates") == list(range(1, 8))
    assert logged(folder, "progress", "value_loss")[:4] == losses
    assert logged(folder, "reward_test", "step") == [0, 512, 896]
    assert read_record(folder.path)["experiment"]["earlier_lengths"] == [512]
    with pytest.raises(UsageError, match="num_timesteps was 896, now 512"):
        train(tmp_path, settings)

    for checkpoint in folder.checkpoints():
        checkpoint.write_bytes(b"cut short")
    before = contents(folder)
    with pytest.raises(UsageError, match="Every checkpoint"):
        train(tmp_path, settings | {"num_timesteps": 1024})
    assert contents(folder) == before


def test_other_settings_are_refused_without_touching_anything(tmp_path):
    settings = tiny(tmp_path, method="ppo")
    with failing_at(2):
        train(tmp_path, settings)
    folder = RunFolder.of(tmp_path, configure(settings))
    before = contents(folder)
    with pytest.raises(UsageError, match=r"clip was 0.2, now 0.3"):
        train(tmp_path, settings | {"clip": 0.3})
    assert contents(folder) == before

    finished = contents(train(tmp_path, settings | {"cache_dir": "off"}))
    assert contents(train(tmp_path, settings)) == finished


def test_a_checkpoint_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "evil.npz", facts=np.array([print], object))
    with pytest.raises(UsageError, match="not a MazeLab checkpoint"):
        storage.load_arrays(tmp_path / "evil.npz")
