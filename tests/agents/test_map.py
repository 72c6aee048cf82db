"""The episodic map: its kernels on hand-made senses, and the agent that reads it."""

import math

import cv2
import numpy as np
import pytest

import mazelab_agents
from mazelab import UsageError
from mazelab.cli.main import main
from mazelab_agents import Rollout
from mazelab_agents.agent import LoadedRun
from mazelab_agents.memory.map import features as reading
from mazelab_agents.memory.map import perception
from mazelab_agents.memory.map.mapping import map_dtype
from mazelab_agents.memory.map.memory import update_maps
from mazelab_agents.memory.map.supervision import PoseHistory
from mazelab_agents.presets import configure
from training import TINY, make_learner, update

EAST, NORTH, WEST = 0, math.pi / 2, math.pi


class Walker:
    """Feeds one map perfect odometry and a perfect compass. It sees no walls."""

    def __init__(self):
        self.places, self.heading = np.zeros(1, map_dtype(32)), EAST
        self.place = self.places[0]
        self.step(0, is_first=True)

    def step(self, ahead, heading=EAST, reward=0, respawns=False, is_first=False):
        pose, motion = np.zeros((1, perception.POSE_SIZE), "f4"), np.zeros((1, 4), "f4")
        pose[0, :4] = [f(k * heading) for k in (1, 4) for f in (math.cos, math.sin)]
        turn = (heading - self.heading) / perception.TURN_UNIT
        motion[0], self.heading = (ahead / perception.STEP_UNIT, 0, 9 * respawns, turn), heading
        cues = np.zeros((1, perception.ACTIONS_KEPT), "i4"), np.float32([[reward, 0]])
        reaches = np.tile(np.float32([-9, 9]), (1, 16, 1))
        seen = pose, motion, np.linspace(15, -15, 16) / 16, reaches
        rays, self.reading = np.zeros((2, reading.ROWS, reading.DIRECTIONS), "f4")
        kept = self.places, np.array([is_first]), *cues
        update_maps(*kept, *seen, (True, True), rays, self.reading[None])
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

    walker.step(0, is_first=True)
    assert not walker.reading[reading._GOAL].any() and not walker.place["past_visits"].any()


def test_labels_by_hand():
    rollout, history = Rollout.empty(2, 1, (8, 8, 3)), PoseHistory(4, 1, (8, 8, 3), 32)
    rollout.positions[1:, 0], rollout.yaws[1:, 0] = [(1.4, 1.3), (1.5, 1.5)], (NORTH - 0.5, NORTH)
    history.add(rollout)
    examples = history.sample(1, np.zeros(1), np.random.default_rng(0))
    assert examples.motions[0] == pytest.approx([2, -1, 0, 2], abs=1e-4)  # ahead, left, jump, turn
    assert examples.poses[0, 1, :4] == pytest.approx([0, 1, 1, 0], abs=1e-5)
    assert math.exp(examples.reaches[0, 1, 0]) == pytest.approx(0.5, abs=0.05)


def test_a_respawn_is_the_envs_and_is_not_guessed_from_the_distance():
    rollout, history = Rollout.empty(3, 1, (8, 8, 3)), PoseHistory(4, 1, (8, 8, 3), 32)
    rollout.positions[1:, 0], rollout.labels["respawned"][3] = [(1, 1), (3, 1), (3, 1)], True
    rollout.actions[:, 0] = 0, 1, 2
    history.add(rollout)
    examples = history.sample(20, np.zeros(1), np.random.default_rng(0))
    labels = zip(examples.actions[:, 0], examples.motions[:, perception.RESPAWN], strict=True)
    assert set(labels) == {(1, 0), (2, 1)}


def test_the_map_covers_the_maze(tmp_path):
    (tmp_path / "wide.toml").write_text("[level]\nwidth = 71\nheight = 7\n")
    settings = {"map": True, "scenario": ["Sparse", tmp_path / "wide.toml"]}
    assert (configure(settings).map_side, configure({"map": True}).map_side) == (128, 32)
    with pytest.raises(UsageError, match="at least 128"):
        configure(settings | {"map_side": 64})
    run = LoadedRun("map")
    run.playing(scenario=tmp_path / "wide.toml")
    assert run.policy.initial(1)["map"]["maps"]["visits"].shape == (1, 128, 128)


@pytest.mark.parametrize(("part", "row"), [("trail", reading._DWELT), ("recall", reading._GOAL)])
def test_a_blanked_part_reads_as_zeros(part, row):
    def read(*blank):
        agent, frame = mazelab_agents.load("map"), np.zeros((1, 24, 32, 3), np.uint8)
        agent._run.policy.memories["map"].blank = blank
        agent.act(frame, [0], [True])
        player = agent._actor.player
        maps = player.carries["map"]["maps"]
        for name in ("lives", "has_goal", "confidence", "goal_x", "visits"):
            maps[name] = 1
        maps["compared"], maps["match"][0, 0, 0] = -1, 99
        agent.act(frame, [0], [False])
        return player.inputs["map"].reshape(reading.ROWS, -1)[row]

    assert read().any() and not read(part).any()


def test_its_video_shows_its_beliefs_beside_the_truth(tmp_path, capsys):
    video = tmp_path / "map.webm"
    assert main(["eval", "map", "--episodes=1", f"--video={video}", "--steps=5"]) == 0
    frame = cv2.VideoCapture(str(video)).read()[1]
    assert frame.shape == (360, 480 + 360 + 360, 3) and frame[:, -360:].std() > 2
    assert main(["eval", "--blank=trail"]) == 2 and "no map" in capsys.readouterr().err


@pytest.mark.slow
def test_its_network_learns_with_other_looks_and_actions():
    settings = {"action_set": "popart", "look": "lab", "map_batch_size": 32, "num_env": 16}
    learner = make_learner(TINY | settings | {"method": "ppo_plus_map", "num_timesteps": 10**6})
    memory = learner.policy.memories["map"]
    network = memory.perception
    update(learner)
    early, last = network.weights(), update(learner, 60)
    # The labels change as the policy learns, so both networks are judged on the same examples.
    examples = memory._history.sample(1024, network.slopes, np.random.default_rng(0))
    after = network.learn(examples, 1, rate=0)
    network.set_weights(early)
    before = network.learn(examples, 1, rate=0)
    assert all(after[name] < 0.8 * before[name] for name in ("reach_loss", "step_error"))
    assert last["bonus_mean"] > 0
