"""The memory of places: its odometry, its labels, and its slots on hand-made senses."""

import gymnasium as gym
import numpy as np
import pytest

import mazelab_agents
from mazelab_agents import Rollout
from mazelab_agents.memory.places import hindsight
from mazelab_agents.memory.places.memory import Places
from mazelab_agents.memory.places.odometry import POSE, Odometry
from mazelab_agents.presets import configure
from training import tiny, train

IDLE, FORWARD, LEFT = range(3)  # Memory Maze's


@pytest.mark.parametrize(("movement", "actions"), [("walk", "popart"), ("roll", "memory")])
def test_odometry_follows_the_body_where_nothing_blocks_it(tmp_path, random, movement, actions):
    task = tmp_path / "open.toml"
    task.write_text(
        f'action_set = "{actions}"\n[level]\nkind = "open"\nwidth = 41\nheight = 41\n'
        f'[rules]\nmovement = "{movement}"\n[spawn]\nat = [20, 20]\nheading = 0\n'
    )
    odometry = Odometry(configure({"scenario": task, "recurrent": "places", "action_repeat": 10}))
    envs = gym.make_vec("MazeLab-Custom-v0", 8, task=task, action_repeat=10, width=8, height=8)
    poses, start = np.zeros(8, POSE), envs.reset(seed=0)[1]["position"] @ (1, 1j)
    for taken in random.integers(envs.single_action_space.n, size=(30, 8)):
        odometry.advance(poses, taken)
        info = envs.step(taken)[4]
    assert abs(poses["position"]).mean() > 1
    assert poses["position"] == pytest.approx(info["position"] @ (1, 1j) - start, abs=0.05)
    assert np.exp(1j * poses["heading"]) == pytest.approx(np.exp(1j * info["yaw"]), abs=0.01)


def rollout_along(points, rewards):
    """One env that always faces north."""
    rollout = Rollout.empty(len(rewards), 1, (8, 8, 3))
    rollout.rewards[:, 0], rollout.frames[:, 0, 0, 0, 0] = rewards, range(len(points))
    rollout.inputs["odometry"] = np.complex64([[[point, 1j]] for point in points]).view("f4")
    rollout.inputs["last_reward"] = np.float32([0, *rewards])[:, None, None]
    rollout.inputs["is_first"] = np.zeros((len(points), 1, 1))
    rollout.inputs["is_settled"] = np.ones((len(points), 1, 1), bool)
    return rollout


def test_a_reward_labels_the_frames_before_it_and_knows_a_detour():
    frames, places, is_direct = hindsight.find_rewards(
        rollout_along([0, 2, 2 + 1j, 2 + 2j, 9], [0, 0, 1, 0])
    )
    assert frames[:, 0, 0, 0].tolist() == [0, 1, 2] and is_direct.tolist() == [False, True, True]
    assert places == pytest.approx([2.25 - 2j, 2.25, 1.25])  # ahead, and to the left


def test_no_pair_of_frames_spans_a_possible_teleport(random):
    rollout = rollout_along(1j * np.arange(9), np.zeros(8))
    rollout.inputs["is_settled"][4] = False
    pairs, steps, turns = hindsight.draw_pairs(rollout, 50, random)
    first, second = pairs[:, :, 0, 0, 0].T.astype(int)
    assert (np.sign(first - 4) == np.sign(second - 4)).all() and (first != second).sum() > 20
    assert steps == pytest.approx(second - first) and turns == pytest.approx(1)


class Senses:
    """Stands for the spotter, with slot k for cue k."""

    def __init__(self):
        self.memory = Places(configure({"scenario": "Memory9x9", "recurrent": "places"}), 6)
        self.carry, self.memory.spotter.see = self.memory.initial(1), self.see
        self.step(IDLE, is_first=True)

    def see(self, *_):
        chances = np.zeros((1, 14, 12), "f4")
        chances[0, 6:8, self.shown] = 1
        return np.full((1, 14), np.log(2), "f4"), chances, np.eye(12, dtype="f4")[[self.cue]]

    def step(self, action, count=1, shows=(), cue=0, reward=0, is_first=False):
        """Whatever it shows is 2 cells ahead. Returns where the cued place is read to be."""
        self.shown, self.cue = list(shows), cue
        inputs = {"rgb": np.zeros((1, 24, 32, 3), "u1"), "last_action": np.eye(6)[[action]]}
        inputs |= {"last_reward": np.float32([[reward]]), "is_first": np.float32([[is_first]])}
        for _ in range(count):
            ahead, left, _, log = self.memory.track(self.carry, inputs)["places"][0, :4]
        return complex(ahead, left) / 2 * np.exp(log)


def test_a_place_that_was_seen_is_read_when_it_is_cued_from_wherever_the_agent_then_is():
    senses = Senses()
    assert senses.step(IDLE, shows=[1]) == 0
    senses.step(LEFT, 5)  # a quarter turn
    assert senses.step(IDLE, 3, cue=1) == pytest.approx(-2j, abs=0.1)
    senses.step(FORWARD, 12)  # 3 cells
    assert senses.step(IDLE, 5, cue=1) == pytest.approx(-3 - 2j, abs=0.2)
    assert senses.step(IDLE, cue=1, is_first=True) == 0


def test_a_reward_writes_the_agents_place_to_the_slot_that_it_sought():
    senses = Senses()
    senses.step(IDLE, cue=2)
    assert senses.step(IDLE, cue=1, reward=1) == 0  # The frame that pays shows the next cue.
    senses.step(FORWARD, 8, cue=1)
    assert senses.step(IDLE, 5, cue=2) == pytest.approx(0.25 - 2, abs=0.1)


@pytest.mark.slow
def test_it_declares_no_label_and_loads_without_its_task(tmp_path):
    folder = train(tmp_path, tiny(tmp_path, method="ppo", recurrent="places"))
    (tmp_path / "short.toml").unlink()
    agent = mazelab_agents.load(folder.agent_file.rename(tmp_path / "alone.npz"))
    agent.act(np.zeros((1, 24, 32, 3), "u1"), [0], [True])
    assert agent.carry["recurrent"]["slots"].shape == (1, 12)
    assert not agent._run.saved.metadata["privileged"]
