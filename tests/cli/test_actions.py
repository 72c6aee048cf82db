import json
from pathlib import Path

import cv2
import pytest

from helpers import DATA, make, require
from mazelab import load_task
from mazelab.cli.play import choose_action
from mazelab.env.action_files import format_action_set, parse_action_set, write_demonstration
from mazelab.sim.actions import ACTION_SETS, read_action_set

SMALL = "--width=32", "--height=24"
TABLE = [[0, 0, 0, 1, 0, 0, 0], [-2.5, 10, 0, 0, 0, 0, 0], [30, 0, 0, 0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("name", "keys", "action"),
    [
        ("defaultwithidle", "", "idle"),
        ("defaultwithidle", "w LEFT", "left_forward"),
        ("defaultwithidle", "UP SPACE", "fire"),
        ("defaultwithidle", "DOWN RIGHT", "backward"),
        ("defaultwithidle", "a r", "strafe_left"),
        ("popart", "", None),
        ("popart", "r", "up10"),
        ("popart", "PAGEDOWN", "down10"),
        ("popart", "RIGHT", "right10"),
        ("popart", "UP LEFT LSHIFT", "left60_forward"),
        ("memory", "s", "idle"),
    ],
)
def test_keys_choose_an_action(name, keys, action):
    actions = read_action_set(name)
    chosen = choose_action(actions.rows, keys.split())
    assert (None if chosen is None else actions.names[chosen]) == action


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(TABLE),
        json.dumps(TABLE, indent=2),
        "(\n" + "".join(f"    {tuple(row)},  # 1 (a) move\n" for row in TABLE) + ")",
        "Look right,Look down,Strafe right,Forward,Fire,Jump,Crouch\r\n"
        + "\r\n".join(str(row)[1:-1] for row in TABLE),
        "# mine\nforward;look_down;look_right\n1;0;0\n;;\n0;10;-2.5 # down\n0;0;30;",
        '"MOVE_BACK_FORWARD","LOOK_DOWN_UP_PIXELS_PER_FRAME","look-right"\n1,0,0\n0,10,-2.5\n0,0,30',
        "# forward look_down look_right strafe_right fire jump crouch\n"
        "1 0 0 0 0 0 0\n0 10 -2.5 0 0 0 0\n0 0 30 0 0 0 0",
        "\n\n".join("\t".join(f"{number:e}" for number in row) for row in TABLE),
    ],
)
def test_a_table_as_people_write_it(tmp_path, text):
    (tmp_path / "table.txt").write_text(text, encoding="utf-8-sig")
    table = parse_action_set(str(tmp_path / "table.txt"))
    assert read_action_set(table) == read_action_set(TABLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 0 0 2 0 0 0", "2.0 for forward"),
        ("0 0 1", "Line 1 must have 7 numbers"),
        ("0 0 x", "'x'"),
        ("", "rows"),
        ("yaw,pitch\n0,0", "Unknown column 'yaw'"),
        ("fire,Fire\n0,0", "twice"),
        ("forward,fire\n1,0\n1,0,0", "Line 3 must have 2 numbers"),
        ("0,0,0,1,0,0,0\n#DIV/0!,0,0,0,0,0,0", "Line 2 has '#DIV/0!'"),
        ("#N/A,0,0,0,0,0,0\n0,0,0,1,0,0,0", "Line 1 has '#N/A'"),
        ("0,,0,0,1,0,0,0", "''"),
        ("2,5;0;0;0;0;0", "'2,5'"),
        ("[[0 0 0 1 0 0 0]]", "JSON or Python"),
    ],
)
def test_a_bad_table_is_refused(run, text, message):
    Path("table.txt").write_text(text)
    said = run("record", "Sparse", "--action-set=table.txt", status=2)
    assert message in said and "table.txt" in said


@pytest.mark.parametrize("given", [*ACTION_SETS, TABLE, TABLE[:1]])
def test_any_action_set_can_be_spelled_as_a_word(given):
    actions = read_action_set(given)
    assert read_action_set(parse_action_set(format_action_set(actions))) == actions


@pytest.mark.parametrize("given", ["popart", TABLE])
def test_an_action_file_replays_looking_up_and_down(run, given):
    env = make("SparseSmall", action_set=given)
    env.reset(seed=2)
    actions = [env.action_names.index("down10") if given == "popart" else 1] * 12 + [0] * 4
    pitch = [env.step(action)[-1]["pitch"] for action in actions][-1]
    settings = {"seed": 2, "level": None, "split": None}
    settings["action_set"] = format_action_set(read_action_set(given))
    names = [env.action_names[action] for action in actions]
    write_demonstration(Path("keys.txt"), load_task("SparseSmall"), settings, names)
    run("record", "SparseSmall", "--actions=keys.txt", "--no-map", "--width=80", "--height=60")
    video = cv2.VideoCapture("maze.webm")
    last = [video.read()[1] for _ in range(17)][-1][..., ::-1].astype(int)
    assert pitch < -0.5 and abs(last - env.view(80, 60))[14:].mean() < 8


def test_keys_and_action_files_refuse_continuous_actions(run):
    Path("keys.txt").write_text("0")
    for command in (["play"], ["record", "--actions=keys.txt"]):
        assert "continuous" in run(*command, "Sparse", "--action-set=continuous", status=2)


@pytest.fixture
def play(run, monkeypatch):
    """Runs `mazelab play`, with a list of the keys that are tapped at each frame."""
    require("pygame")
    import pygame

    def play(task, keys, *flags, status=0):
        taps = [[getattr(pygame, f"K_{key}") for key in now.split()] for now in (*keys, "ESCAPE")]
        events = ([pygame.event.Event(pygame.KEYDOWN, key=key) for key in now] for now in taps)
        monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
        monkeypatch.setattr(pygame.event, "get", lambda: next(events))
        return run("play", task, "--save=keys.txt", *SMALL, *flags, status=status)

    return play


def test_play_with_a_table_that_cannot_stand_still(play):
    play("Sparse", ["r", "", "UP LEFT LSHIFT"], "--action-set=popart")
    header, _, *actions = Path("keys.txt").read_text().splitlines()
    assert header == "# format=3 seed=0 action_set=popart"
    assert actions == ["up10", "left60_forward"]


def test_play_never_replaces_a_demonstration(play):
    play("Sparse", [])
    assert not Path("keys.txt").exists()
    play("Sparse", ["UP"])
    first = Path("keys.txt").read_text()
    assert "keys.txt exists" in play("Sparse", ["LEFT"], status=2)
    assert Path("keys.txt").read_text() == first


def test_a_demonstration_replays_only_on_its_own_task(play, run):
    task, replay = '[level]\nmap = ["P..G"]\n', ("--actions=keys.txt", *SMALL)
    Path("my task.toml").write_text(task)
    play("my task.toml", ["UP", "UP"])
    Path("copy.toml").write_text(f"# Only the content counts.\n{task}")
    assert "2 steps" in run("record", "copy.toml", *replay)
    assert "my task.toml, not on MazeLab-Sparse-v0" in run("record", "Sparse", *replay, status=2)
    for edited in (task.replace("P..G", "P.G"), f"action_repeat = 8\n{task}"):
        Path("my task.toml").write_text(edited)
        assert "has changed" in run("record", "my task.toml", *replay, status=2)


@pytest.mark.parametrize("version", ["v1", "v3"])
def test_stored_action_files_replay(run, version):
    said = run("record", "Dense1", "--actions", DATA / version / "actions.txt", "--steps=9", *SMALL)
    assert "9 steps" in said


def test_a_spreadsheets_error_is_not_a_comment_among_actions(run):
    Path("keys.txt").write_text("0 # go\n#REF!\n0")
    assert "line 2: unknown action '#REF!'" in run(
        "record", "Sparse", "--actions=keys.txt", status=2
    )
