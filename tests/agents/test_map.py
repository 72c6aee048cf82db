"""The episodic map: its kernels on hand-made senses, and the agent that reads it."""

import math

import cv2
import gymnasium as gym
import numpy as np
import pytest

import mazelab_agents
from mazelab import UsageError
from mazelab.cli.main import main
from mazelab_agents import Rollout
from mazelab_agents.agent import LoadedRun
from mazelab_agents.memory.map import features as reading
from mazelab_agents.memory.map import perception
from mazelab_agents.memory.map.memory import Map, update_maps
from mazelab_agents.memory.map.state import map_dtype
from mazelab_agents.memory.map.supervision import PoseHistory
from mazelab_agents.presets import configure
from training import TINY, make_learner, update

EAST, NORTH, WEST = 0, math.pi / 2, math.pi


SLOPES = np.linspace(15, -15, 16) / 16


class Walker:
    """Feeds one map perfect odometry, and the run of the walls. It sees no walls."""

    def __init__(self, colours=1):
        self.places, self.heading, self.cue = np.zeros(1, map_dtype(32, colours)), EAST, 0
        self.place = self.places[0]
        self.step(0, is_first=True)

    def step(self, ahead, heading=EAST, reward=0, respawns=False, is_first=False, sees=None):
        """`sees` is a colour, and how far straight ahead it is."""
        pose, motion = np.zeros((1, perception.POSE_SIZE), "f4"), np.zeros((1, 4), "f4")
        pose[0, :2] = math.cos(4 * heading), math.sin(4 * heading)
        turn = (heading - self.heading) / perception.TURN_UNIT
        motion[0], self.heading = (ahead / perception.STEP_UNIT, 0, 9 * respawns, turn), heading
        taken = np.zeros((1, perception.ACTIONS_KEPT), "i4"), np.float32([[reward, 0]])
        sights = np.full((1, 16, perception.COLOURS + len(self.place["votes"])), -9, "f4")
        sights[..., perception.MOST] = 9
        if sees:
            sights[0, 7:9, perception.COLOURS + sees[0]] = 9
            sights[0, 7:9, perception.DEPTH] = math.log(sees[1])
        seen = np.array([self.cue]), pose, motion, SLOPES, sights
        rays, self.reading = np.zeros((2, reading.ROWS, reading.DIRECTIONS), "f4")
        kept, queue = (self.places, np.array([is_first]), *taken), np.empty(1024, "i4")
        update_maps(*kept, *seen, (True, True), queue, rays, self.reading[None])
        return float(self.reading.ravel()[reading.NOVELTY])

    def walk(self, cells, heading):
        return [self.step(0.25, heading) for _ in range(4 * cells)]


def test_a_cell_is_novel_once_in_a_life():
    walker = Walker()
    walker.step(0.1)
    assert walker.walk(2, EAST) == [0, 1, 0, 0, 0, 1, 0, 0]
    assert max(walker.walk(2, WEST)) == pytest.approx(0.5 * 13 / 300)  # for its 13 steps away
    assert walker.place["position"] == pytest.approx(0.6 + 0.5j, abs=1e-5)
    walker.step(0, respawns=True), walker.step(0.1)
    assert sum(walker.walk(2, EAST)) == 2


def test_the_trail_is_read_relative_to_the_heading():
    walker = Walker()
    walker.walk(3, EAST)
    assert walker.reading[reading._DWELT + 1].argmax() == 6  # behind
    walker.step(0, NORTH)
    assert walker.reading[reading._DWELT + 1].argmax() == 3  # to the left


@pytest.mark.parametrize("quarters", range(4))
def test_a_new_life_recognises_an_old_trail_under_any_turn_and_recalls_its_reward(quarters):
    walker, path = Walker(), [(3, EAST), (4, NORTH), (5, EAST), (3, NORTH), (2, WEST)]
    for leg in path:
        walker.walk(*leg)
    # It spawns at the first corner, 3 cells east of its old spawn, and takes its facing for east.
    walker.step(0, quarters * NORTH, reward=10, respawns=True)
    for leg in path[1:4]:
        walker.walk(*leg)
    assert (walker.place["quarters"], walker.place["shift"]) == (quarters, 3)
    assert walker.place["confidence"] > 100 / 4096  # a hundred times that of a guess
    assert walker.reading[reading._GOAL].argmax() == 3  # to the left
    assert walker.reading[reading._NEARER + 1].argmax() == 3
    ahead, left, right, _ = walker.reading[reading._TO_GOAL, -4:]
    assert left == -right > 3 * abs(ahead)

    walker.step(0, is_first=True)
    assert not walker.reading[reading._GOAL].any() and not walker.place["past"].any()


def test_a_colour_that_was_only_seen_is_the_goal_once_it_is_cued():
    walker = Walker(colours=3)
    walker.walk(2, NORTH)
    for _ in range(4):
        walker.step(0, NORTH, sees=(2, 1.0))
    walker.walk(2, -NORTH), walker.walk(3, EAST)
    assert not walker.place["goal_trust"]
    walker.cue = 2
    walker.step(0, reward=1)
    assert walker.place["goal"] == pytest.approx(0.5 + 3.5j, abs=0.01)
    assert walker.place["goal_trust"] > 0.9
    # The way there is back along the trail, and not across what it has never seen.
    ahead, left, *_ = walker.reading[reading._TO_GOAL]
    assert ahead < -1 and abs(left) < 0.01


def test_the_cue_is_read_from_the_border():
    config = configure({"map": True, "scenario": ["Memory9x9", "Memory15x15"]})
    memory = Map(config, 6)
    envs = gym.make_vec("MazeLab-Memory15x15-v0", 64, observations=("rgb", "target_color"))
    seen, _ = envs.reset(seed=0)
    cues = memory._read_cues(seen["rgb"], np.full(64, -1))
    assert set(cues) == set(range(6))
    assert memory.cues[cues] == pytest.approx(0.7 * 255 * seen["target_color"], abs=1.5)
    assert (memory._read_cues(seen["rgb"][:, 9:, 9:] // 9, cues) == cues).all()


def remember(positions, yaws=EAST, **steps):
    rollout = Rollout.empty(len(positions), 1, (8, 8, 3))
    rollout.positions[1:, 0], rollout.yaws[1:, 0] = positions, yaws
    rollout.actions[:, 0], rollout.rewards[:, 0] = range(len(positions)), steps.get("rewards", 0)
    rollout.labels["respawned"][1:, 0] = steps.get("respawns", False)
    history = PoseHistory(len(positions) + 1, 1, (8, 8, 3), 32, 2)
    history.add(rollout, np.ones((len(positions), 1), int))
    examples = history.sample(99, np.array([0, 0.9]), np.random.default_rng(0))
    return examples._make(
        a[np.unique(examples.actions[:, 0], return_index=True)[1]] for a in examples
    )


def test_labels_by_hand():
    examples = remember([(1.4, 1.3), (1.5, 1.5)], (NORTH - 0.5, NORTH))
    assert examples.motions[0] == pytest.approx([2, -1, 0, 2], abs=1e-4)  # ahead, left, jump, turn
    assert examples.poses[0, 1, :2] == pytest.approx([1, 0], abs=1e-5)
    assert math.exp(examples.sights[0, 1, 0, perception.LEAST]) == pytest.approx(0.5, abs=0.05)


def test_a_reward_labels_the_earlier_frames_that_faced_its_cell():
    examples = remember([(1.5, 1.5), (2.5, 1.5), (3.9, 1.5), (4.2, 1.5)], rewards=[0, 0, 0, 1])
    ahead, aside = examples.sights[0, 0, :, perception.DEPTH :]
    assert ahead == pytest.approx([math.log(3), np.nan, 1], nan_ok=True)  # Colour 0 never paid.
    assert aside == pytest.approx([np.nan, np.nan, 0], nan_ok=True)


def test_a_respawn_is_the_envs_and_is_not_guessed_from_the_distance():
    examples = remember([(1, 1), (3, 1), (3, 1)], respawns=[0, 0, 1])
    assert examples.motions[:, perception.RESPAWN].tolist() == [0, 1]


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
        for name in ("lives", "past_votes", "confidence", "visits"):
            maps[name] = 1
        maps["past_targets"], maps["age"] = 3, 4  # It plans at its next step.
        maps["compared"], maps["match"][0, 0, 0, 0] = -1, 99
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
