"""The calls that well-known programs make of DeepMind Lab, and `mazelab as-lab`."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

import mazelab.lab
from helpers import make, python, require
from mazelab.cli.main import main
from mazelab.lab import Lab

LEVEL = "contributed/dmlab30/explore_goal_locations_small"
HELD_OUT = {"allowHoldOutLevels": "true", "mixerSeed": str(0x600D5EED)}
NO_HUD = "DEBUG.CAMERA.PLAYER_VIEW_NO_RETICLE"
DEBUG = ["DEBUG.POS.TRANS", "DEBUG.POS.ROT", "MAP_FRAME_NUMBER", "DEBUG.MAZE.LAYOUT"]


def sized(width, height, **more):
    return {"width": str(width), "height": str(height), **more}


# Each program's constructor call, action set, and frame.
PROGRAMS = {
    "DreamerV3": (
        lambda: Lab(
            level=LEVEL,
            observations=["RGB_INTERLEAVED"],
            config=sized(64, 64, logLevel="WARN", **HELD_OUT),
        ),
        "popart",
        (64, 64, 3),
    ),
    "Sample Factory": (
        lambda: Lab(
            LEVEL,
            ["RGB_INTERLEAVED", "INSTR"],
            config=sized(96, 72, gpuDeviceIndex="0", datasetPath="absent", minGoalDistance="10"),
            renderer="software",
            level_cache=object(),
        ),
        "default",
        (72, 96, 3),
    ),
    "IMPALA and SEED RL": (
        lambda: Lab(
            level=LEVEL,
            observations=["RGB_INTERLEAVED", "INSTR"],
            config=sized(96, 72, datasetPath="", logLevel="WARN", **HELD_OUT),
            level_cache=None,
        ),
        "default",
        (72, 96, 3),
    ),
    "episodic-curiosity": (
        lambda: Lab(
            LEVEL,
            [NO_HUD, *DEBUG, "DEBUG.PLAYERS.VELOCITY"],
            sized(160, 120, mixerSeed=str(0x3D23BE66), allowHoldOutLevels="True", roomCount="3"),
            "hardware",
        ),
        "defaultwithidle",
        (3, 120, 160),
    ),
    "Shimmy": (
        lambda: Lab(
            "explore_goal_locations_small",
            ["RGBD"],
            config=sized(32, 24, fps="60", mixerSeed="0", appendCommand="", botCount="None")
            | {"levelDirectory": "contributed/dmlab30"},
            renderer="hardware",
        ),
        "popart",
        (4, 24, 32),
    ),
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_whole_episode(program):
    construct, action_set, shape = PROGRAMS[program]
    actions = np.intc(make(action_set=action_set).unwrapped.action_table)
    lab, chance, brightness = construct(), np.random.RandomState(0), []
    lab.reset(seed=chance.randint(0, 2**31 - 1))
    while lab.is_running():
        observations = lab.observations()
        frame = observations.pop(next(iter(observations)))
        assert frame.shape == shape and observations.get("INSTR", "").split() == []
        brightness.append(int(frame[::2, ::4].sum()))
        lab.step(actions[chance.randint(len(actions))], num_steps=4)
    assert len(brightness) == 1350 and len(set(brightness)) > 500
    assert lab.reset(seed=chance.randint(0, 2**31 - 1)) and lab.close()


PROGRAM = """
import multiprocessing, sys
import mine

def play():
    import deepmind_lab
    lab = deepmind_lab.Lab("contributed/dmlab30/rooms_keys_doors_puzzle", ["RGB"])
    lab.reset(seed=1)
    return lab.observations()["RGB"].shape, deepmind_lab.version()

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(*pool.apply(play), sys.argv[1:], mine.VALUE)
    sys.exit(7)
"""


@pytest.mark.slow
def test_as_lab_reaches_children_and_passes_everything_on(tmp_path):
    (tmp_path / "train.py").write_text(PROGRAM)
    (tmp_path / "library").mkdir()
    (tmp_path / "library/mine.py").write_text("VALUE = 5")
    (tmp_path / "library/deepmind_lab.py").write_text("raise SystemExit('the real one')")
    env = os.environ | {"PYTHONPATH": str(tmp_path / "library"), "PATH": str(tmp_path)}
    flags = ["--help", "--a_b=1", "--", "two words", "$HOME"]
    command = "-m", "mazelab", "as-lab", "python", "train.py", *flags
    result = python(*command, cwd=tmp_path, env=env, check=False)
    assert (result.returncode, result.stdout) == (7, f"(3, 240, 320) 1.0 {flags} 5\n"), result
    assert "deepmind_lab" not in sys.modules


@pytest.mark.parametrize(
    ("command", "message"),
    [([], "Give a command"), (["--", "absent.py"], "Try: mazelab as-lab python absent.py")],
)
def test_as_lab_without_a_command_that_runs(command, message, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(["as-lab", *command]) == 2 and message in capsys.readouterr().err


def test_the_dm_env_module(monkeypatch):
    require("dm_env")
    monkeypatch.syspath_prepend(Path(mazelab.lab.__file__).with_name("shim"))
    try:
        from deepmind_lab import dmenv_module
    finally:
        for name in ("deepmind_lab", "deepmind_lab.dmenv_module"):
            sys.modules.pop(name, None)
    env = dmenv_module.Lab(LEVEL, ["RGBD", "VEL.TRANS"], sized(40, 30, episodeLengthSeconds="1"))
    steps = [env.step({"MOVE_BACK_FORWARD": 1, "FIRE": 0}) for _ in range(62)]
    assert [step.step_type for step in steps] == [0, *[1] * 59, 2, 0] and steps[60].discount == 0
    assert steps[1].observation["VEL.TRANS"][0] > 0
    assert env.observation_spec()["RGBD"].validate(steps[1].observation["RGBD"]).shape == (
        4,
        30,
        40,
    )
    assert env.action_spec()["STRAFE_LEFT_RIGHT"].minimum == -1
    with pytest.raises(ValueError, match="Did you mean 'FIRE'"):
        env.step({"FIER": 1})
    with pytest.raises(NotImplementedError, match="VELOCITY"):
        dmenv_module.Lab(LEVEL, ["DEBUG.PLAYERS.VELOCITY"], {})
