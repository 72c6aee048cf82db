"""Training and loading from Python, and building on runs."""

import contextlib
import dataclasses
import shutil

import gymnasium as gym
import numpy as np
import pytest

import mazelab
import mazelab_agents
from helpers import assert_same, python
from mazelab import UsageError
from mazelab.cli.main import main
from mazelab_agents import Bonus, storage
from mazelab_agents.agent import LoadedRun
from mazelab_agents.runs.plan import plan_run
from training import documented, flags, logged, tiny, train, weights

PLAY = """
import sys, gymnasium as gym, numpy as np, mazelab_agents
for name in None, "map", "map-lab":
    agent = mazelab_agents.load(name, seed=0)
    envs = gym.make_vec("MazeLab-SparseDoors-v0", 24, split="test", **agent.env_options)
    frames, rewards, score = envs.reset(seed=0)[0], np.zeros(24), 0
    for step in range(1800):
        frames, rewards, *_ = envs.step(agent.act(frames, rewards, np.full(24, step == 0)))
        score += rewards.mean()
    print(score)
print(int("tensorflow" in sys.modules))
"""


@pytest.mark.slow
def test_the_bundled_agents_play_well_from_frames_and_rewards_without_tensorflow():
    """Each floor is three standard errors of 24 levels below the agent's score. Random scores 2."""
    *scores, has_tensorflow = map(float, python("-c", PLAY).stdout.split())
    assert (np.array(scores) > (17, 60, 45)).all() and not has_tensorflow


@pytest.mark.slow
def test_the_bundled_agent_beats_the_humans_score_on_the_smallest_and_largest_memory_maze():
    agent = mazelab_agents.load("memory-maze", seed=0)
    record = mazelab.evaluate(agent.act, ["Memory9x9", "Memory15x15"], 16, **agent.env_options)
    assert (np.array([task["mean"] for task in record["tasks"].values()]) > (26.4, 67.7)).all()


def test_an_agent_remembers_until_an_episode_begins():
    frames = np.random.default_rng(0).integers(256, size=(3, 2, 24, 32, 3), dtype=np.uint8)
    agent, fresh = mazelab_agents.load(), mazelab_agents.load()
    for t, is_first in enumerate([(True, True), (False, False), (True, False)]):
        agent.act(frames[t], [0, 1], is_first)
    fresh.act(frames[2], [0, 0], [True, True])
    assert np.isclose(*(a.carry["recurrent"]["hidden"] for a in (agent, fresh))).all(
        1
    ).tolist() == [1, 0]
    with pytest.raises(UsageError, match="env_options"):
        agent.act(np.zeros((2, 84, 84, 3), np.uint8), [0, 0], [True, True])
    with pytest.raises(UsageError, match="number of envs"):
        agent.act(frames[0, :1], [0], [False])


def test_a_bonus_class_takes_settings_of_its_own(tmp_path):
    class Constant(Bonus):
        @dataclasses.dataclass
        class Settings:
            height_paid: float = 1

        def rewards(self, rollout):
            return super().rewards(rollout) + self.settings.height_paid

    settings = tiny(tmp_path, method=Constant, height_paid=0.25)
    result = mazelab_agents.train(workdir=str(tmp_path), **settings)
    folder = plan_run(tmp_path, settings).folder
    assert result == storage.read_json(folder.result_file) and len(result["test"]["scores"]) == 3
    assert logged(folder, "progress", "bonus_mean") == [0.25] * 4
    for wrong, message in [
        ({"height_paid": 0.5}, r"height_paid was 0\.25, now 0\.5"),
        ({"height_paid": "a"}, "must be a number"),
        ({"method": "ppo"}, "Unknown setting 'height_paid'"),
    ]:
        with pytest.raises(UsageError, match=message):
            mazelab_agents.train(tmp_path, **settings | wrong)


@pytest.mark.slow
def test_a_run_starts_from_its_parents_networks_and_outlives_them(tmp_path):
    settings = tiny(tmp_path, method="ppo_plus_icm")
    of_parent = settings | {"network": documented(tmp_path, "conv.py:encoder"), "hidden_units": 8}
    parent = train(tmp_path, of_parent)
    settings |= {"init_from": parent.path, "run_number": 2, "look": "lab", "learning_rate": 0}
    assert_same(weights(child := train(tmp_path, settings)), inherited := weights(parent))
    with pytest.raises(UsageError, match="needs the actions"):
        train(tmp_path, settings | {"run_number": 3, "action_set": "small"})

    train(tmp_path, of_parent | {"num_timesteps": 640})
    assert plan_run(tmp_path, settings).is_finished()
    shutil.rmtree(parent.path)
    train(tmp_path, settings | {"num_timesteps": 640})
    assert_same(weights(child), inherited)


@pytest.mark.slow
def test_a_mix_in_a_look_reports_each_tasks_score(tmp_path, capsys):
    (tmp_path / "room.txt").write_text("****\n*PG*\n****\n")
    settings = tiny(tmp_path, method="ppo", look="random", sky="turned", stagger=False)
    tasks = [settings.pop("scenario"), str(tmp_path / "room.txt"), "explore_goal_locations_small"]
    assert main(["train", f"--workdir={tmp_path}", "--scenario", *tasks, *flags(settings)]) == 0
    folder = plan_run(tmp_path, settings | {"scenario": tasks}).folder
    test = storage.read_json(folder.result_file)["test"]
    scores = {name: each["mean"] for name, each in test["tasks"].items()}
    assert (
        list(scores) == ["short", "room", "sparsesmall"] and scores["room"] > 100 > scores["short"]
    )
    assert test["mean"] == pytest.approx(np.mean(list(scores.values())))
    assert f"  room: {scores['room']:.1f} ±" in capsys.readouterr().out
    assert logged(folder, "reward_test", "reward_test/room")[-1] == pytest.approx(scores["room"])
    recorded = (folder.path / "flags.txt").read_text().splitlines()
    assert main(["train", f"--workdir={tmp_path}", *recorded]) == 0
    options = mazelab_agents.load(folder.path).env_options
    assert (options["look"], options["sky"]) == ("random", "turned")


@pytest.mark.parametrize(
    ("settings", "actions"),
    [
        ({"action_set": [[0, 0, 0, 1, 0, 0, 0], [35, -5, 0, 0, 0, 0, 0]]}, 2),
        ({"scenario": "Memory9x9", "recurrent": True}, 6),
    ],
    ids=["a table", "Memory Maze"],
)
@pytest.mark.slow
def test_any_actions_train_and_play(tmp_path, settings, actions):
    folder = train(tmp_path, tiny(tmp_path, method="ppo", **settings))
    assert weights(folder)["policy/logits/bias"].shape == (actions,)
    agent = mazelab_agents.load(folder.path)
    with contextlib.closing(gym.make_vec("MazeLab-Sparse-v0", 99, **agent.env_options)) as envs:
        chosen = agent.act(envs.reset(seed=0)[0], np.zeros(99), np.ones(99, bool))
        assert envs.single_action_space.n == actions and chosen.max() >= actions - 2


def test_eval_changes_the_envs_and_maps_a_subset_of_actions(capsys, monkeypatch):
    trained = LoadedRun(None)
    assert trained.playing(scenario="NoRewardNoFire")[1].tolist() == list(range(8))
    assert trained.playing(action_set="small")[1].tolist() == [0, 4, 5]

    made, make_vec = [], gym.make_vec
    monkeypatch.setattr(
        gym, "make_vec", lambda *a, **more: made.append(more) or make_vec(*a, **more)
    )
    changes = {"split": "train", "look": "lab", "sky": "plain", "noisy_tv": "noise"}
    assert main(["eval", "--scenario=NoRewardNoFire", "--episodes=2", *flags(changes)]) == 0
    assert changes.items() <= made[0].items()
    assert float(capsys.readouterr().out.split(": ")[1].split()[0]) > 100  # bins visited
