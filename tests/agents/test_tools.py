import contextlib
import errno
import importlib
import json
import signal
import subprocess
import sys
from types import SimpleNamespace

import cv2
import psutil
import pytest

from helpers import wait_until
from mazelab.cli.main import main
from mazelab_agents.runs.folder import RunFolder
from training import flags, logged, tiny, train


@pytest.mark.slow
def test_eval_repeats_the_runs_own_score_and_films(tmp_path, capsys):
    folder = train(tmp_path, tiny(tmp_path, final_episodes=30, recurrent=True))
    test = json.loads(folder.result_file.read_text())["test"]
    video = tmp_path / "agent.webm"
    assert main(["eval", str(folder.path), "--episodes=30", f"--video={video}", "--steps=10"]) == 0
    assert test["mean"] > 0
    assert f"{test['mean']:.1f} ± {test['error']:.1f}" in capsys.readouterr().out
    assert cv2.VideoCapture(str(video)).read()[1].shape == (360, 840, 3)
    assert main(["eval", str(tmp_path)]) == 2
    assert str(folder.path) in capsys.readouterr().err


def test_an_agent_is_refused_a_task_with_other_actions(capsys):
    assert main(["eval", "--scenario=Memory9x9"]) == 2
    assert "memory9x9 has other actions" in capsys.readouterr().err


@pytest.mark.slow
def test_the_demo_leaves_a_curve_and_a_video(tmp_path, monkeypatch):
    monkeypatch.setattr("mazelab_agents.cli._DEMO_LEVELS", 10)
    monkeypatch.setattr("mazelab_agents.cli._DEMO_VIDEO_STEPS", 5)
    assert main(["demo", f"--workdir={tmp_path}", "--steps=140000"]) == 0
    assert cv2.imread(str(tmp_path / "curve.png")).std() > 5
    assert cv2.VideoCapture(str(tmp_path / "agent.webm")).read()[0]


def sweep_command(tmp_path, *more):
    settings = tiny(tmp_path, num_timesteps=128 * 100, checkpoint_seconds=0.1)
    fixed = [
        f"--workdir={tmp_path}/runs",
        "--methods=ppo",
        "--seeds=2",
        f"--scenarios={settings.pop('scenario')}",
    ]
    folders = [RunFolder(tmp_path / f"runs/ppo/short/run_number_{number}") for number in (1, 2)]
    return ["sweep", *fixed, *flags(settings), *more], folders


def assert_finished_with_one_resume(folders, updates):
    for folder in folders:
        assert logged(folder, "progress", "nupdates") == list(range(1, updates + 1))
    assert sum((f.path / "log.txt").read_text().count("Resuming from step") for f in folders) == 1


@pytest.mark.slow
def test_a_local_sweep_retries_a_dead_run_skips_finished_ones_and_plots(tmp_path, capsys, caplog):
    arguments, folders = sweep_command(tmp_path, "--jobs=1")
    with subprocess.Popen([sys.executable, "-m", "mazelab", *arguments]) as sweep:
        wait_until(lambda: len(logged(folders[0], "progress", "nupdates")) > 20)
        psutil.Process(sweep.pid).children()[0].kill()
    assert sweep.returncode == 0
    assert_finished_with_one_resume(folders, 100)
    assert main(arguments) == 0 and "2 have already finished" in caplog.text

    assert main(["plot", str(tmp_path / "runs"), "--references"]) == 0
    table = capsys.readouterr().out
    assert "(2)" in table and "shortest path" in table
    assert all(
        cv2.imread(str(tmp_path / "runs" / name)).std() > 5 for name in ("curves.png", "time.png")
    )


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_sweeps_run_ends_at_a_checkpoint(tmp_path, number):
    """Slurm sends SIGTERM to every process of a job, env workers included."""
    endless = ["--seeds=1", "--num_timesteps=1e9", "--checkpoint_seconds=999"]
    arguments, (folder, _) = sweep_command(tmp_path, *endless, "--num_workers=1")
    with subprocess.Popen([sys.executable, "-m", "mazelab", *arguments]) as sweep:
        wait_until(lambda: len(logged(folder, "progress", "nupdates")) > 2)
        family = psutil.Process(sweep.pid).children(recursive=True)
        for process in (sweep, *family) if number == signal.SIGTERM else [sweep]:
            process.send_signal(number)

    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    wait_until(lambda: not any(map(is_alive, family)))
    updates = len(logged(folder, "progress", "nupdates"))
    assert folder.newest_checkpoint().metadata["update"] == updates > 2


@pytest.mark.slow
def test_a_sweep_reports_a_run_that_is_refused(tmp_path, caplog):
    wrong = "--noisy_tv=noise_action", "--action_set=small", "--seeds=1"
    assert main(sweep_command(tmp_path, *wrong)[0]) == 1
    assert "switches the TV" in caplog.text and "Resuming" not in caplog.text


def test_a_sweep_starts_no_more_runs_than_fit_in_memory(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1.5e9))
    module = importlib.import_module("mazelab_agents.cli.sweep")
    monkeypatch.setattr(module, "launch", lambda *arguments: asked.append(arguments[3]) or ())
    main(sweep_command(tmp_path, "--jobs=2")[0])
    assert asked == [1]


def test_a_failing_disk_is_not_taken_for_a_mistake_that_would_recur(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr("mazelab_agents.train", fail)
    assert main(["train", f"--workdir={tmp_path}"]) == 1


@pytest.mark.parametrize(
    "command", ["train --workdir=w", "demo", "sweep --workdir=w --scenarios=sparse"]
)
def test_without_the_extra_a_command_says_what_to_install(command, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    assert main(command.split()) == 2
    assert "pip install '.[agent]'" in capsys.readouterr().err
