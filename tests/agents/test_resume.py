import contextlib
import signal
import subprocess

import numpy as np
import psutil
import pytest

from helpers import assert_same, wait_until
from mazelab import UsageError
from mazelab_agents.core import storage
from mazelab_agents.learner import Learner
from mazelab_agents.presets import configure
from mazelab_agents.runs.folder import RunFolder
from training import command, logged, tiny, train, weights

UPDATES = 150


def contents(folder):
    return {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}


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


@contextlib.contextmanager
def failing_at(update):
    usual = Learner.update

    def update_or_fail(learner, progress, clock):
        if round(progress * learner.config.updates) == update:
            raise InterruptedError
        return usual(learner, progress, clock)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(Learner, "update", update_or_fail)
        yield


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


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "ppo_plus_ec"},
        {"method": "ppo_plus_icm"},
        {"method": "ppo_plus_rnd"},
        {"method": "ppo_plus_e3b"},
        {"method": "ppo_plus_map", "overlap": True},
        {"method": "ppo_plus_grid_oracle", "recurrent": True, "overlap": True},
    ],
    ids=str,
)
def test_a_damaged_checkpoint_falls_back_to_the_one_before(tmp_path, settings, caplog):
    settings = tiny(tmp_path, checkpoint_seconds=0, num_timesteps=128 * 6, **settings)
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


def test_online_curiosity_resumes_with_all_but_its_frame_history(tmp_path):
    settings = tiny(tmp_path, checkpoint_seconds=0)
    whole = train(tmp_path / "whole", settings)
    with failing_at(3):
        train(tmp_path / "broken", settings)
    folder = train(tmp_path / "broken", settings)
    # The first update after resuming is rewarded by the saved network and memories.
    assert logged(folder, "progress", "bonus_mean") == logged(whole, "progress", "bonus_mean")
    assert logged(folder, "progress", "bonus_mean")[-1] != 0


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
