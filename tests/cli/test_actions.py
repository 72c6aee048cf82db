import json
from pathlib import Path

import cv2
import pytest

from helpers import make
from mazelab.cli.action_log import write_log
from mazelab.cli.action_table import given_action_set, spelled
from mazelab.cli.keyboard import chosen_action
from mazelab.sim.actions import ACTION_SETS, read_action_set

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
    chosen = chosen_action(actions.rows, keys.split())
    assert (None if chosen is None else actions.names[chosen]) == action


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(TABLE),
        json.dumps(TABLE, indent=2),
        "(\n" + "".join(f"    {tuple(row)},  # 1 (a) move\n" for row in TABLE) + ")",
        "yaw,pitch,strafe,move,fire,jump,crouch\r\n" + "\r\n".join(str(r)[1:-1] for r in TABLE),
        "\n\n".join("\t".join(f"{number:e}" for number in row) for row in TABLE),
    ],
)
def test_a_table_as_people_write_it(tmp_path, text):
    (tmp_path / "table.txt").write_text(text, encoding="utf-8-sig")
    assert given_action_set(str(tmp_path / "table.txt")) == TABLE


@pytest.mark.parametrize(
    ("text", "message"),
    [("0 0 0 1 0 1 0", "jump"), ("0 0 1", "7 numbers"), ("0 0 x", "0 0 x"), ("", "rows")],
)
def test_a_bad_table_is_refused(run, text, message):
    Path("table.txt").write_text(text)
    assert message in run("record", "Sparse", "--action-set=table.txt", status=2)


@pytest.mark.parametrize("given", [*ACTION_SETS, TABLE, TABLE[:1]])
def test_any_action_set_can_be_spelled_as_a_word(given):
    actions = read_action_set(given)
    assert read_action_set(given_action_set(spelled(actions))) == actions


@pytest.mark.parametrize("given", ["popart", TABLE])
def test_an_action_file_replays_looking_up_and_down(run, given):
    env = make("SparseSmall", action_set=given)
    env.reset(seed=2)
    actions = [env.action_names.index("down10") if given == "popart" else 1] * 12 + [0] * 4
    pitch = [env.step(action)[-1]["pitch"] for action in actions][-1]
    settings = {"seed": 2, "level": None, "split": None}
    settings["action_set"] = spelled(read_action_set(given))
    write_log(Path("keys.txt"), settings, [env.action_names[action] for action in actions])
    run("record", "SparseSmall", "--actions=keys.txt", "--no-map", "--width=80", "--height=60")
    video = cv2.VideoCapture("maze.webm")
    last = [video.read()[1] for _ in range(17)][-1][..., ::-1].astype(int)
    assert pitch < -0.5 and abs(last - env.view(80, 60))[14:].mean() < 8


def test_keys_and_action_files_refuse_continuous_actions(run):
    Path("keys.txt").write_text("0")
    for command in (["play"], ["record", "--actions=keys.txt"]):
        assert "continuous" in run(*command, "Sparse", "--action-set=continuous", status=2)
