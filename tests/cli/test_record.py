import contextlib
import os
import resource
import shutil
import signal
import tracemalloc
from pathlib import Path

import cv2
import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageSequence

import mazelab
from helpers import make, make_vec
from mazelab.env.action_files import read_demonstration

SMALL = "--width=32", "--height=24"


def frames_of(path):
    if path.endswith(".gif"):
        with Image.open(path) as gif:
            return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]
    video, frames = cv2.VideoCapture(str(path)), []
    while (frame := video.read()[1]) is not None:
        frames.append(frame[..., ::-1])
    return frames


@pytest.mark.parametrize(
    ("name", "size"), [("a.mp4", (62, 162)), ("a.webm", (62, 162)), ("a.gif", (61, 162))]
)
def test_record(run, name, size):
    said = run("record", "SparseSmall", "-o", name, "--steps=90", "--width=101", "--height=61")
    frames = frames_of(name)
    assert len(frames) == 91 and frames[0].shape[:2] == size
    assert float(said.split()[-1]) >= 10
    assert os.listdir() == [name]


def test_record_replays_a_file_of_actions(run, tmp_path):
    env = make("SparseSmall")
    env.reset(seed=5)
    actions, score = [], 0
    for _ in range(100):
        actions.append(int(env.shortest_path_action()))
        score += env.step(actions[-1])[1]
    (tmp_path / "actions.txt").write_text(f"# seed=5\n{actions}")
    small = "--width=32", "--height=24", "--actions=actions.txt"
    assert score > 0 and f"100 steps, score {score:g}" in run("record", "SparseSmall", *small)
    (tmp_path / "actions.txt").write_text("forward\nfly")
    assert "line 2: unknown action 'fly'" in run("record", "SparseSmall", *small, status=2)


@pytest.mark.parametrize("name", ["a.mp4", "a.webm", "a.gif"])
def test_a_video_shows_the_view_and_holds_no_frames(tmp_path, name):
    env = make()
    info = env.reset(seed=0)[1]
    with mazelab.Recorder(env, tmp_path / name, 160, 120, show_map=False) as video:
        video.add(info)
        tracemalloc.start()
        for _ in range(40):
            video.add(env.step(4)[-1])
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    view = env.view(160, 120)
    assert held < 10 * view.nbytes
    assert np.abs(frames_of(str(tmp_path / name))[-1] - view.astype(int)).mean() < 6
    with pytest.raises(mazelab.UsageError, match="closed"):
        video.add(info)


@pytest.mark.parametrize("name", [os.fsdecode(b"caf\xe9.webm"), "12:30/a.webm", "50%d.webm"])
def test_any_name_will_do(run, name):
    run("record", "SparseSmall", "-o", name, "--steps=3", *SMALL)
    assert len(frames_of(shutil.copy(name, "plain.webm"))) == 4


@contextlib.contextmanager
def files_limited_to(size):
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("name", ["a.mp4", "a.webm", "a.gif"])
def test_a_full_disk_leaves_the_older_video(run, name):
    command = "record", "SparseSmall", "-o", name, "--steps=40", *SMALL
    run(*command)
    older = Path(name).read_bytes()
    with files_limited_to(len(older) // 2):
        said = run(*command, status=1)
    assert f"Cannot write {name}" in said and "Wrote" not in said
    assert Path(name).read_bytes() == older and os.listdir() == [name]


@pytest.mark.parametrize(
    ("text", "settings", "is_warned"),
    [
        (
            "# format=1 seed=3\n# better with seed=9\n0 # seed=8\n# seed=7",
            {"format": 1, "seed": 3},
            False,
        ),
        (
            "# better with seed=9\n# seed = 3, level=2\n# split=test\n0",
            {"seed": 3, "level": 2, "split": "test"},
            False,
        ),
        ("# saved as format=csv\n0", {}, False),
        ("# better with seed=9\n0", {}, True),
        ("#sed=9\n0", {}, True),
    ],
)
def test_only_the_header_holds_settings(tmp_path, caplog, text, settings, is_warned):
    (tmp_path / "a.txt").write_text(text)
    assert read_demonstration(tmp_path / "a.txt").header == settings
    assert ("not read" in caplog.text) == is_warned


@pytest.mark.parametrize(
    ("header", "message"),
    [("# seed=1\n# seed=2", "second value"), ("# seed=x", "seed"), ("# format=9", "upgrade")],
)
def test_a_bad_header_is_refused(run, header, message):
    Path("a.txt").write_text(f"{header}\n0")
    assert message in run("record", "Sparse", "--actions=a.txt", status=2)


def test_a_batchs_env_is_filmed_as_it_would_be_alone(tmp_path):
    def film(env, name, seed, action, **more):
        with mazelab.Recorder(env, tmp_path / name, 48, 36, **more) as video:
            video.add(env.reset(seed=seed)[1])
            for _ in range(12):
                video.add(env.step(action)[-1])
        return (tmp_path / name).read_bytes()

    with make_vec(count=3, max_episode_steps=20) as envs:
        assert film(envs, "a.gif", 0, [0] * 3, index=2) == film(make(), "b.gif", 2, 0)
        assert film(envs, "c.gif", 0, [0] * 3) != film(make(), "b.gif", 2, 0)
        with pytest.raises(mazelab.UsageError, match="index must be a whole number from 0 to 2"):
            film(envs, "d.gif", 0, [0] * 3, index=3)
    with pytest.raises(mazelab.UsageError, match="native batch"):
        film(gym.vector.SyncVectorEnv([make]), "d.gif", 0, [0])


def test_the_trail_breaks_at_a_teleport_and_is_wiped_by_a_reset(tmp_path):
    pad = {"visible": False, "triggers": [{"teleport": [7.5, 1.5]}]}
    task = {"level": {"map": ["P.X*...."]}, "spawn": {"heading": 0}, "objects": {"X": pad}}
    env, path = make("Custom", task=task), str(tmp_path / "a.gif")
    with mazelab.Recorder(env, path, height=200, show_view=False) as video:
        video.add(env.reset(seed=0)[1])
        for _ in range(20):
            video.add(info := env.step(0)[-1])
        video.add(env.reset(seed=0)[1])
    first, *_, last, again = frames_of(path)
    is_changed = np.abs(last - first.astype(int)).max(axis=(0, 2)) > 40  # A cell is 20 pixels.
    assert info["position"][0] > 7.5 and is_changed[45:55].all() and not is_changed[80:130].any()
    assert np.abs(again - first.astype(int)).max() < 10
