"""Training and loading from Python, and building on runs."""

import contextlib
import dataclasses
import importlib
import re
import shlex

import gymnasium as gym
import numpy as np
import pytest

import mazelab_agents
from helpers import ROOT, assert_same, python
from mazelab import UsageError
from mazelab.cli.main import main
from mazelab_agents import Bonus
from mazelab_agents.agent import Trained
from mazelab_agents.core import storage
from mazelab_agents.runs.launch import run_job
from mazelab_agents.runs.plan import plan_run
from mazelab_agents.runs.sweep import plan_sweep
from training import TINY, documented_bonus, flags, logged, tiny, train, weights

PAGE = (ROOT / "docs/library.md").read_text(encoding="utf-8")

PLAY = """
import sys, gymnasium as gym, numpy as np, mazelab_agents
agent = mazelab_agents.load(seed=0)
envs = gym.make_vec("MazeLab-SparseDoors-v0", 40, split="test", **agent.env_options)
frames, rewards, score = envs.reset(seed=0)[0], np.zeros(40), 0
for step in range(1800):
    frames, rewards, *_ = envs.step(agent.act(frames, rewards, np.full(40, step == 0)))
    score += rewards.mean()
print(score, "tensorflow" in sys.modules)
"""


def test_the_bundled_agent_plays_well_without_tensorflow():
    score, has_tensorflow = python("-c", PLAY).stdout.split()
    assert float(score) > 19.8 and has_tensorflow == "False"


def test_an_agent_remembers_until_an_episode_begins():
    frames = np.random.default_rng(0).integers(256, size=(3, 2, 24, 32, 3), dtype=np.uint8)
    agent, fresh = mazelab_agents.load(), mazelab_agents.load()
    for t, is_first in enumerate([(True, True), (False, False), (True, False)]):
        agent.act(frames[t], [0, 1], is_first)
    fresh.act(frames[2], [0, 0], [True, True])
    assert np.isclose(agent._sampler.values, fresh._sampler.values).tolist() == [True, False]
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


def test_the_docs_write_sweep_and_plot_a_bonus_in_under_40_lines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        importlib.import_module("mazelab_agents.cli.sweep"),
        "launch",
        lambda jobs, *_: ((j, run_job(j) or None) for j in jobs),
    )
    documented_bonus(tmp_path)
    (commands,) = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    assert ((tmp_path / "counts.py").read_text() + commands).count("\n") < 40
    sweeping, plotting = (shlex.split(line)[1:] for line in commands.splitlines())
    assert main([*sweeping, *flags(TINY), "--seeds=1"]) == 0 and main(plotting) == 0
    assert (tmp_path / "counts.pdf").read_bytes().startswith(b"%PDF")
    runs = plan_sweep(
        tmp_path / "counted",
        ["counts.py:FrameCounts"],
        ["sparsesmall"],
        1,
        TINY | {"power": [0.5, 1]},
    )
    gentle, steep = (logged(run.folder, "progress", "bonus_mean")[0] for run in runs)
    assert gentle > 2 * steep > 0


def test_a_sweep_gives_each_combination_a_folder(tmp_path):
    table = [[0, 0, 0, 1, 0, 0, 0], [9, 0, 0, 0, 0, 0, 0]]
    given = {"clip": [0.1, 0.2], "recurrent": [True, False], "action_set": table, "power": [1, 2]}
    runs = plan_sweep(tmp_path, ["ppo", documented_bonus(tmp_path)], ["sparse+dense1"], 2, given)
    paths = {run.folder.path.relative_to(tmp_path).as_posix() for run in runs}
    assert len(paths) == 2 * (4 + 8) and {len(run.config.action_set) for run in runs} == {2}
    assert "clip=0.1,recurrent=True/ppo/sparse+dense1/run_number_2" in paths
    assert "clip=0.2,power=2.0,recurrent=False/FrameCounts/sparse+dense1/run_number_1" in paths
    assert {run.config.learners for run in runs} == {1}
    runs = plan_sweep(tmp_path, ["ppo"], ["sparse"], 1, {"cache_dir": ["../a/b", "../a_b"]})
    assert [run.folder.path.parents[3] for run in runs] == [tmp_path, tmp_path]
    with pytest.raises(UsageError, match="Unknown setting 'power'"):
        plan_sweep(tmp_path, ["ppo"], ["sparse"], 1, given)


def test_more_timesteps_continue_a_finished_run(tmp_path):
    settings = tiny(tmp_path, method="ppo")
    folder = train(tmp_path, settings)
    before, losses = weights(folder), logged(folder, "progress", "value_loss")
    train(tmp_path, settings | {"num_timesteps": 128 * 6})
    assert logged(folder, "progress", "nupdates") == [1, 2, 3, 4, 5, 6]
    assert logged(folder, "progress", "value_loss")[:4] == losses
    assert logged(folder, "reward_test", "step") == [0, 768]
    assert storage.read_json(folder.result_file)["steps"] == 768
    assert not np.array_equal(before["policy/weight_0"], weights(folder)["policy/weight_0"])
    with pytest.raises(UsageError, match="num_timesteps was 768, now 512"):
        train(tmp_path, settings)


def test_a_users_encoder_trains_loads_and_is_fine_tuned(tmp_path):
    (tmp_path / "conv.py").write_text(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[2])
    settings = tiny(tmp_path, method="ppo_plus_icm")
    parent = train(
        tmp_path, settings | {"network": f"{tmp_path}/conv.py:encoder", "hidden_units": 8}
    )
    assert weights(parent)["policy/weight_0"].shape == (4, 4, 3, 16)
    (tmp_path / "conv.py").unlink()
    trained = Trained(parent.path)
    scores = trained.evaluate(*trained.playing(), "test", 3)[0]
    assert scores.tolist() == storage.read_json(parent.result_file)["test"]["scores"]

    settings |= {"init_from": parent.path, "run_number": 2, "look": "lab"}
    assert_same(weights(train(tmp_path, settings | {"learning_rate": 0})), weights(parent))
    with pytest.raises(UsageError, match="needs the actions"):
        train(tmp_path, settings | {"run_number": 3, "action_set": "small"})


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
        ({"action_set": "popart"}, 15),
        ({"action_set": [[0, 0, 0, 1, 0, 0, 0], [35, -5, 0, 0, 0, 0, 0]]}, 2),
        ({"scenario": "Memory9x9", "recurrent": True}, 6),
    ],
    ids=["popart", "a table", "Memory Maze"],
)
def test_any_actions_train_and_play(tmp_path, settings, actions):
    folder = train(tmp_path, tiny(tmp_path, method="ppo", **settings))
    assert weights(folder)["policy/weight_5"].shape == (actions,)
    agent = mazelab_agents.load(folder.path)
    with contextlib.closing(gym.make_vec("MazeLab-Sparse-v0", 99, **agent.env_options)) as envs:
        chosen = agent.act(envs.reset(seed=0)[0], np.zeros(99), np.ones(99, bool))
        assert envs.single_action_space.n == actions and chosen.max() >= actions - 2


def test_eval_changes_the_envs_and_maps_a_subset_of_actions(capsys, monkeypatch):
    trained = Trained(None)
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
