import json
import os
import shutil
import signal
import subprocess
import sys
import warnings

import cv2
import psutil
import pytest

from helpers import IDS, ROOT, make, python, require, unavailable, wait_until
from mazelab.level.store.database import Database, database_path


def test_help_and_list(run):
    assert all(command in run("--help") for command in ("list", "doctor", "train", "sweep"))
    assert [line.split()[0] for line in run("list").splitlines()[1:]] == IDS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lsit", "'lsit'. Did you mean 'list'"),
        ("show Sparce", "Dense1, Dense2"),
        ("show Sparse --levle 3", "--levle. Did you mean --level"),
        ("show missing.txt", "missing.txt"),
        ("show Sparse -o map.bmp", ".png"),
        ("show Sparse --look lba", "Did you mean 'lab'"),
        ("show contributed/dmlab30/lasertag_one_opponent_small", "Unknown task"),
        ("record Sparse --width 4000", "2,048"),
        ("record Sparse -o film.avi", ".mp4, .webm, .gif"),
        ("pregenerate", "at least one task"),
        ("pregenerate Sparse --count 0", "--count"),
        ("pregenerate --generator a:b", "--generator-name"),
        ("cache export", "Name the pack"),
        ("cache verify --cache-dir nowhere", "no level cache"),
        ("cache import missing.pack", "missing.pack"),
    ],
)
def test_a_mistake_gets_a_message_and_status_2(run, arguments, message):
    assert message in run(*arguments.split(), status=2)


def test_show(run):
    env = make()
    env.reset(options={"level": 3})
    assert run("show", "sparseplusdoors", "--level=3") == env.layout()
    run("show", ROOT / "levels/maps/t_maze.toml", "-o", "out/map.png", "--width=80", "--height=60")
    assert cv2.imread("out/map.png").shape == (120, 280, 3)


def test_show_takes_a_look_and_a_sky(run):
    env = make(look="lab", sky="turned")
    env.reset(seed=4)
    flags = "--seed=4", "--look=lab", "--sky=turned", "--width=80", "--height=60", "-o", "a.png"
    run("show", "contributed/dmlab30/explore_obstructed_goals_large", *flags)
    assert (cv2.imread("a.png")[:60, 120:200, ::-1] == env.view(80, 60)).all()


def test_memory_maze_in_every_command(run):
    assert " 1000  Memory Maze" in run("list")
    run("show", "memory9x9", "-o", "a.png")
    assert cv2.imread("a.png").shape == (480, 960, 3)  # Its view is square.
    said = run("record", "Memory9x9", "--steps=100", "--width=32", "--height=32")
    assert float(said.split()[-1]) >= 2
    names = "Memory9x9", "rooms_keys_doors_puzzle"
    said = run("pregenerate", *names, "--count=3", "--split=train", "--cache-dir=c")
    assert said.count("3 levels compiled") == 2


def test_pregenerate_fills_in_parallel_and_skips_what_is_there(run):
    assert "num_levels=150" in run(
        "pregenerate", "Sparse", "--count=150", "--split=test", "--cache_dir=c", "--workers=2"
    )
    said = run("pregenerate", "verysparse", "--count=160", "--split=test", "--cache-dir=c")
    assert "10 levels compiled, 150 already cached" in said
    env = make("NoReward", cache_dir="c", split="test", num_levels=160)
    for seed in range(50):
        env.reset(seed=seed)
    assert env.level_stats()["misses"] == 0


@pytest.mark.slow
def test_pregenerate_can_be_interrupted_and_run_again(run, tmp_path):
    def stored():
        return database_path(tmp_path).exists() and len(list(Database(tmp_path).keys()))

    command = [
        sys.executable,
        ROOT / "scripts/pregenerate_levels.py",
        "Sparse",
        f"--cache-dir={tmp_path}",
        "--workers=2",
    ]
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, **interruptible
    ) as job:
        wait_until(lambda: stored() >= 300)
        os.killpg(job.pid, signal.SIGINT)
        assert "Traceback" not in job.communicate(timeout=60)[1] and job.returncode == 130
    kept = stored()
    said = run(
        "pregenerate", "Sparse", f"--count={kept + 5}", "--split=train", f"--cache-dir={tmp_path}"
    )
    assert f"5 levels compiled, {kept:,} already" in said


@pytest.mark.slow
def test_pregenerate_can_be_interrupted_while_its_processes_start(tmp_path):
    command = [sys.executable, "-m", "mazelab", "pregenerate", "Sparse", "--workers=2"]
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with psutil.Popen(
        [*command, f"--cache-dir={tmp_path}"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **interruptible,
    ) as job:
        wait_until(job.children)
        os.killpg(job.pid, signal.SIGINT)
        assert "Traceback" not in job.communicate(timeout=60)[1] and job.returncode == 130


@pytest.mark.parametrize("destination", ["a", "notes.txt/x.pack"])
def test_a_bad_destination_is_not_blamed_on_the_cache(run, tmp_path, destination):
    run("pregenerate", "Dense1", "--count=2", "--split=train", "--cache-dir=a")
    (tmp_path / "notes.txt").touch()
    said = run("cache", "export", destination, "--cache-dir=a", status=2)
    assert destination in said and "cache" not in said


def test_cache_commands(run, tmp_path):
    run("pregenerate", "Dense1", "--count=20", "--split=train", "--cache-dir=a")
    assert "20 levels" in run("cache", "info", "--cache-dir=a")
    assert "20 levels are intact and 0" in run("cache", "verify", "--cache-dir=a")
    database = Database(tmp_path / "a")
    database.put({next(database.keys()): b"damaged"})
    database.close()
    assert "19 levels are intact and 1" in run("cache", "verify", "--cache-dir=a", status=1)

    assert "Wrote 19 levels" in run("cache", "export", "x.pack", "--cache-dir=a")
    assert "Imported 19 levels" in run("cache", "import", "x.pack", "--cache-dir=b")
    assert "19 levels are intact" in run("cache", "verify", "--cache-dir=b")

    mine = [tmp_path / "a" / "notes.txt", database_path(tmp_path / "a").with_name("mine.db")]
    for file in mine:
        file.write_text("mine")
    assert "not a level pack" in run("cache", "export", mine[0], "--cache-dir=b", status=2)
    run("cache", "clear", "--cache-dir=a")
    assert "empty" in run("cache", "info", "--cache-dir=a")
    assert [file.read_text() for file in mine] == ["mine", "mine"]

    database_path(tmp_path / "b").write_bytes(b"damaged" * 999)
    assert "mazelab cache clear" in run("cache", "verify", "--cache-dir=b", status=1)


@pytest.mark.slow
def test_doctor(run, egl):
    said = run("doctor")
    assert all(
        topic in said for topic in ("numba", "cores", "EGL device", "because", "Cache", "steps/s")
    )


@pytest.mark.slow
def test_bench(run, tmp_path):
    said = run("bench", "--num-envs=4", "--seconds=0.02", "--rounds=1", "--json=out.json")
    samples = json.loads((tmp_path / "out.json").read_text())["samples"]
    assert f"{samples['two workers'][0]:,.0f}" in said
    assert {"reset, cold", "reset, warm", "reset, no cache"} < samples.keys()


@pytest.mark.slow
def test_bench_tells_a_gpus_owner_everything_as_json(run, egl, recwarn):
    warnings.simplefilter("always")
    said = run("bench", "--renderer=egl", "--num-envs=4", "--seconds=0.02", "--width=32", "--json")
    rates, phases, level, pitched = json.loads(said[said.index("{") : said.rindex("}") + 1])[
        "egl"
    ].values()
    assert list(rates) == ["4", "16"] and min(rates.values()) > 0
    assert list(phases) == ["upload", "drawing", "read-back"]
    assert all(errors["mean error, of 255"] < 2 for errors in (level, pitched))
    assert pitched["mean error, of 255"] > 0  # The renderers round differently.
    assert sum("found no GPU" in str(warning.message) for warning in recwarn) <= 1


@pytest.fixture
def display():
    require("pygame")
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        unavailable("Xvfb and xdotool are not installed")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "320x240x24"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        yield os.environ | {
            "DISPLAY": f":{server.stdout.readline().strip()}",
            "SDL_VIDEODRIVER": "x11",
        }
        server.terminate()


@pytest.mark.slow
def test_play_follows_the_keyboard_and_saves_a_replayable_file(run, display):
    def xdotool(*arguments):
        return subprocess.run(
            ["xdotool", *arguments], env=display, capture_output=True, text=True
        ).stdout

    command = [
        sys.executable,
        "-m",
        "mazelab",
        "play",
        "Sparse",
        "--seed=3",
        "--save=keys.txt",
        "--width=320",
        "--height=240",
    ]
    with subprocess.Popen(command, env=display, stdout=subprocess.PIPE, text=True) as game:
        try:
            window = wait_until(
                lambda: xdotool("search", "--onlyvisible", "--pid", str(game.pid))
            ).split()[0]
            xdotool("windowfocus", "--sync", window)
            hold = (
                "keydown",
                "Up",
                "sleep",
                "1",
                "keydown",
                "Left",
                "sleep",
                "1",
                "keyup",
                "Up",
                "keyup",
                "Left",
            )
            xdotool(*hold, "key", "space", "sleep", "1", "key", "Escape")
            said = game.communicate(timeout=60)[0]
        finally:
            game.kill()
    with open("keys.txt") as file:
        header, _, *actions = file.read().splitlines()
    assert "seed=3" in header and {"forward", "left_forward", "fire", "idle"} <= set(actions)
    assert f"in {len(actions)} steps" in said
    assert f"{len(actions)} steps" in run(
        "record", "Sparse", "--actions=keys.txt", "--width=32", "--height=24"
    )


@pytest.mark.slow
def test_human_mode_shows_the_view_in_a_window(display):
    script = """
import gymnasium, mazelab, pygame
env = gymnasium.make("MazeLab-Sparse-v0", render_mode="human")
env.reset(); env.step(4)
shown = pygame.surfarray.array3d(pygame.display.get_surface())
assert (shown.swapaxes(0, 1) == env.view(640, 480)).all()
env.close()
assert not pygame.display.get_init()
"""
    python("-c", script, env=display)
