"""The episodic map: its kernels on hand-made senses, and the agent that reads it."""

import math

import cv2
import numpy as np
import pytest

from helpers import python
from mazelab.cli.main import main
from mazelab_agents import Rollout
from mazelab_agents.agent import Trained
from mazelab_agents.bonuses.memory import maps, percept, reading
from mazelab_agents.bonuses.memory.labels import History
from mazelab_agents.bonuses.memory.state import map_dtype
from training import logged, tiny, train

EAST, NORTH, WEST = 0, math.pi / 2, math.pi


class Walker:
    """Feeds one map perfect odometry and a perfect compass. It sees no walls."""

    def __init__(self):
        self.places, self.heading = np.zeros(1, map_dtype(32)), EAST
        self.place = self.places[0]
        self.step(0, event=maps._BEGUN)

    def step(self, ahead, heading=EAST, reward=0, respawns=False, event=maps._STEPPED):
        pose, motion = np.zeros((1, percept.POSE_SIZE), "f4"), np.zeros((1, 4), "f4")
        pose[0, :4] = [f(k * heading) for k in (1, 4) for f in (math.cos, math.sin)]
        turn = (heading - self.heading) / percept.TURN_UNIT
        motion[0], self.heading = (ahead / percept.STEP_UNIT, 0, 9 * respawns, turn), heading
        cues = np.zeros((1, percept.ACTIONS_KEPT), "i4"), np.float32([[reward, 0]])
        reaches = np.tile(np.float32([-9, 9]), (1, 16, 1))
        seen = pose, motion, percept.strip_slopes(16), reaches
        rays, self.reading = np.zeros((2, reading.ROWS, reading.DIRECTIONS), "f4")
        kept = self.places, np.int8([event]), *cues
        maps._update(*kept, *seen, (True, True), rays, self.reading[None])
        return float(self.reading.ravel()[reading.NOVELTY])

    def walk(self, cells, heading):
        return [self.step(0.25, heading) for _ in range(4 * cells)]


def test_a_cell_is_novel_once_in_a_life():
    walker = Walker()
    walker.step(0.1)
    assert walker.walk(2, EAST) == [0, 1, 0, 0, 0, 1, 0, 0]
    assert max(walker.walk(2, WEST)) == pytest.approx(0.5 * 13 / 300)  # for its 13 steps away
    assert (walker.place["x"], walker.place["y"]) == pytest.approx((0.6, 0.5), abs=1e-5)
    walker.step(0, respawns=True), walker.step(0.1)
    assert sum(walker.walk(2, EAST)) == 2


def test_the_trail_is_read_relative_to_the_heading():
    walker = Walker()
    walker.walk(3, EAST)
    assert walker.reading[reading._DWELT + 1].argmax() == 6  # behind
    walker.step(0, NORTH)
    assert walker.reading[reading._DWELT + 1].argmax() == 3  # to the left


def test_a_new_life_recognises_an_old_trail_and_recalls_its_reward():
    walker, path = Walker(), [(3, EAST), (4, NORTH), (5, EAST), (3, NORTH), (2, WEST)]
    for leg in path:
        walker.walk(*leg)
    walker.step(0, reward=10, respawns=True)
    doubt = walker.place["confidence"]
    for leg in path[1:4]:  # It has spawned at the first corner, 3 cells east of its old spawn.
        walker.walk(*leg)
    assert (walker.place["shift_column"], walker.place["shift_row"]) == (3, 0)
    assert walker.place["confidence"] > 20 * doubt
    assert (
        walker.reading[reading._GOAL].argmax() == walker.reading[reading._NEARER + 1].argmax() == 3
    )

    walker.step(0, event=maps._BEGUN)
    assert not walker.reading[reading._GOAL].any() and not walker.place["past_dwell"].any()


def test_labels_by_hand():
    rollout, history = Rollout.empty(2, 1, (8, 8, 3)), History(4, 1, (8, 8, 3))
    rollout.positions[1:, 0], rollout.yaws[1:, 0] = [(1.4, 1.3), (1.5, 1.5)], (NORTH - 0.5, NORTH)
    history.add(rollout)
    examples = history.sample(1, np.zeros(1), np.random.default_rng(0))
    assert examples.motions[0] == pytest.approx([2, -1, 0, 2], abs=1e-4)  # ahead, left, jump, turn
    assert examples.poses[0, 1, :4] == pytest.approx([0, 1, 1, 0], abs=1e-5)
    assert math.exp(examples.reaches[0, 1, 0]) == pytest.approx(0.5, abs=0.05)


PLAY = """
import sys, gymnasium as gym, numpy as np, mazelab_agents
agent = mazelab_agents.load(sys.argv[1], seed=0)
envs = gym.make_vec("MazeLab-SparseDoors-v0", 24, split="test", **agent.env_options)
frames, rewards, score = envs.reset(seed=0)[0], np.zeros(24), 0
for step in range(1800):
    frames, rewards = envs.step(agent.act(frames, rewards, np.full(24, step == 0)))[:2]
    score += rewards.mean()
print(score, "tensorflow" in sys.modules)
"""


# Each floor is over three standard errors of 24 levels below the agent's score. Random scores 2.
@pytest.mark.parametrize(("name", "floor"), [("map", 60), ("map-lab", 45)])
def test_a_bundled_agent_plays_well_from_frames_and_rewards_alone(name, floor):
    score, has_tensorflow = python("-c", PLAY, name).stdout.split()
    assert float(score) > floor and has_tensorflow == "False"


@pytest.mark.parametrize(("part", "row"), [("trail", reading._DWELT), ("recall", reading._GOAL)])
def test_a_blanked_part_reads_as_zeros(part, row):
    def read(*blank):
        trained = Trained("map")
        trained.blank(blank)
        of_one, frame = trained.actor.mapper(1), np.zeros((1, 24, 32, 3), np.uint8)
        of_one.read(frame, slice(1))
        for name in ("lives", "has_goal", "confidence", "goal_x", "dwell"):
            of_one.places[name] = 1
        of_one.places["compared"], of_one.places["match"][0, 0, 0] = -1, 99
        of_one.observe(np.zeros(1), np.zeros(1), np.zeros(1, bool), slice(1))
        return of_one.read(frame, slice(1)).reshape(reading.ROWS, -1)[row]

    assert read().any() and not read(part).any()


def test_its_video_shows_its_beliefs_beside_the_truth(tmp_path, capsys):
    video = tmp_path / "map.webm"
    assert main(["eval", "map", "--episodes=1", f"--video={video}", "--steps=5"]) == 0
    frame = cv2.VideoCapture(str(video)).read()[1]
    assert frame.shape == (360, 480 + 360 + 360, 3) and frame[:, -360:].std() > 2
    assert main(["eval", "--blank=trail"]) == 2 and "no map" in capsys.readouterr().err


@pytest.mark.parametrize(
    "settings",
    [
        {"action_set": "popart", "look": "random", "sky": "plain", "recurrent": True},
        {"scenario": "Memory9x9", "map_side": 16},
    ],
    ids=["pitch and looks", "Memory Maze"],
)
def test_its_network_learns_on_other_tasks_looks_and_actions(tmp_path, settings):
    folder = train(tmp_path, tiny(tmp_path, method="ppo_plus_map", **settings))
    errors = logged(folder, "progress", "reach_loss")
    assert errors[-1] < errors[0] and any(logged(folder, "progress", "bonus_mean"))
