"""Runs of several learners, in real processes."""

import json
import signal
import subprocess

import numpy as np
import psutil
import pytest

import mazelab_agents
from helpers import assert_same, require, wait_until
from mazelab import UsageError, WorkerError
from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.collector import Predictions
from mazelab_agents.core.protocols import ALONE
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.networks.policy import Policy
from mazelab_agents.networks.ppo import PPO
from mazelab_agents.presets import configure
from mazelab_agents.runs import cluster, plan
from mazelab_agents.runs.learners import locally, supervise
from mazelab_agents.runs.plan import plan_run
from mazelab_agents.train import _learn
from training import command, flags, logged, lose_a_node, tiny, train, weights


def assert_one_model_on_many_envs(folder, count):
    arrays = folder.newest_checkpoint().arrays
    for rank in range(1, count):
        other = storage.within(f"learner_{rank}", arrays)
        learnt = [name for name in other if "weight_" in name or "adam_" in name]
        assert {name.partition("/")[0] for name in learnt} == {"policy", "bonus"}
        assert_same([other[name] for name in learnt], [arrays[name] for name in learnt])
        assert other["collector/envs"].tobytes() != arrays["collector/envs"].tobytes()


def test_two_learners_gradient_is_one_learners_on_the_joined_batch(tmp_path):
    def first_gradient(envs, team):
        """After one step, Adam's first moment is a tenth of the gradient."""
        random, config = np.random.default_rng(0), Config(epochs=1, minibatches=1, max_grad_norm=99)
        whole = Rollout.empty(8, 8, (24, 32, 3))
        frames = random.integers(256, size=whole.frames.shape, dtype=np.uint8)[:, envs]
        rollout = Rollout.empty(8, frames.shape[1], (24, 32, 3))
        rollout.frames[:], rollout.actions[:] = frames, random.integers(3, size=(8, 8))[:, envs]
        shapes = (8, 8, 3), (9, 8), (8, 8), (9, 8, 3)
        predictions = Predictions(*(random.random(s, np.float32)[:, envs] / 9 for s in shapes))
        rewards = (random.random((8, 8)) * np.arange(8))[:, envs]  # The halves' means differ.
        policy = Policy(config, 3, np.array([0, 2, 1]))
        policy.optimizer.team = team
        PPO(config, policy, random).learn(rollout, predictions, rewards, 0)
        state = policy.optimizer.state()
        return np.concatenate([10 * state[f"adam_{i}"].ravel() for i in range(0, 16, 2)])

    def work(run, team, should_stop):
        half = slice(4 * team.rank, 4 * team.rank + 4)
        np.save(tmp_path / f"{team.rank}.npy", first_gradient(half, team))

    assert locally(work, plan_run(tmp_path, {"learners": 2}), lambda: False) is None
    averaged, joined = np.load(tmp_path / "0.npy"), first_gradient(slice(8), ALONE)
    assert_same(averaged, np.load(tmp_path / "1.npy"))
    assert np.abs(averaged - joined).max() < 1e-4 * np.abs(joined).max()
    assert np.abs(first_gradient(slice(4), ALONE) - joined).max() > 0.1 * np.abs(joined).max()


def test_a_run_outlives_its_learners_and_ends_as_an_undisturbed_one(tmp_path):
    settings = tiny(tmp_path, method="ppo_plus_icm", learners=2, num_timesteps=128 * 60)
    settings |= {"checkpoint_seconds": 0.1, "eval_interval": 2560}
    folder = plan_run(tmp_path / "broken", settings).folder

    def learners_after(updates, job):
        wait_until(lambda: len(logged(folder, "progress", "nupdates")) >= updates)
        return psutil.Process(job.pid).children()

    with subprocess.Popen(command(tmp_path / "broken", settings), stderr=subprocess.PIPE) as job:
        learners = learners_after(10, job)
        sockets = [each for learner in learners for each in learner.net_connections()]
        learners[0].kill()
        learners += learners_after(30, job)
        job.terminate()
        said = job.communicate()[1]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    assert job.returncode == 128 + signal.SIGTERM and b"Traceback" not in said
    assert said.count(b"A learner has died") == 1
    assert len(learners) == 4 and not any(learner.is_running() for learner in learners)

    train(tmp_path / "broken", {k: v for k, v in settings.items() if k != "learners"})
    whole = train(tmp_path / "whole", settings)
    assert_same(weights(folder), weights(whole))
    for log, column in ("progress", "value_loss"), ("reward_test", "reward_test"):
        assert logged(folder, log, column) == logged(whole, log, column)
    assert_one_model_on_many_envs(folder, 2)


def test_eight_learners_make_one_run(tmp_path):
    settings = tiny(tmp_path, learners=8, num_env=8, num_timesteps=256 * 4, stagger=False)
    result = mazelab_agents.train(tmp_path, **settings)
    folder = plan_run(tmp_path, settings).folder
    assert (result["config"]["learners"], result["steps"]) == (8, 1024)
    assert result["test"]["levels"] == result["valid"]["levels"] == 3
    assert logged(folder, "progress", "total_timesteps") == [256, 512, 768, 1024]
    episodes = (folder.path / "0.monitor.csv").read_text().splitlines()[2:]
    assert len(episodes) == 8 * 2  # of 60 steps, in each env's 128
    assert_one_model_on_many_envs(folder, 8)


def test_every_learned_bonus_is_averaged(tmp_path):
    methods = "ppo_plus_map", "ppo_plus_rnd", "ppo_plus_e3b"
    runs = [plan_run(tmp_path, tiny(tmp_path, method=name, learners=2)) for name in methods]

    def work(_, team, should_stop):  # One pair of processes, since each takes long to start.
        for run in runs:
            _learn(run, team, should_stop)

    assert locally(work, runs[0], lambda: False) is None
    for run in runs:
        assert_one_model_on_many_envs(run.folder, 2)


@pytest.mark.parametrize(
    ("error", "raised"), [(UsageError("Lopsided."), UsageError), (KeyError("Lop"), WorkerError)]
)
def test_one_learners_error_ends_the_run_with_its_message(tmp_path, error, raised):
    def work(run, team, should_stop):
        if team.rank:
            raise error
        team.mean(np.zeros(3))

    with pytest.raises(raised, match="Lop"):
        supervise(locally, work, plan_run(tmp_path, {"learners": 2}), lambda: False)


def test_a_run_that_keeps_dying_is_given_up(tmp_path):
    attempts = []
    with pytest.raises(WorkerError, match=r"Gone\. It has failed 4 times"):
        supervise(lambda *_: attempts.append(1) or "Gone.", None, plan_run(tmp_path, {}), bool)
    assert len(attempts) == 4


def test_a_run_on_ray_survives_the_loss_of_a_node(tmp_path):
    require("ray")
    settings = tiny(tmp_path, learners=2, num_timesteps=128 * 80, checkpoint_seconds=0.1)
    said = lose_a_node(tmp_path, 1, "train", f"--workdir={tmp_path}", *flags(settings))
    folder = plan_run(tmp_path, settings).folder
    assert "its node has died" in said and "2 learners share a CPU" in said
    assert logged(folder, "progress", "nupdates") == list(range(1, 81))
    assert (folder.path / "log.txt").read_text().count("Resuming from step") == 1
    assert_one_model_on_many_envs(folder, 2)


def test_ray_reserves_cpus_gpus_and_memory():
    nodes = [{"CPU": 4, "memory": 8e9}, {"CPU": 8, "GPU": 1, "memory": 8e9}]
    compact = cluster.reservation(Config(num_workers=2), nodes)
    assert (compact["CPU"], compact["GPU"]) == (3, 0) and 1e9 < compact["memory"] < 1.3e9
    assert cluster.reservation(Config(learners=2), nodes)["memory"] > 2e9
    assert cluster.reservation(Config(network="original"), nodes)["GPU"] == 1
    assert cluster.reservation(Config(renderer="egl"), nodes)["GPU"] == 1
    assert cluster.reservation(Config(network="original"), nodes[:1])["GPU"] == 0
    assert cluster.task_options(compact)["memory"] == compact["memory"]
    with pytest.raises(UsageError, match="No node"):
        cluster.reservation(Config(memory_size=10**6), nodes)
    assert cluster.shared_out(compact, 3, nodes) == compact
    assert cluster.shared_out(compact, 4, nodes)["CPU"] == 1
    with pytest.raises(UsageError, match="too little memory for 20"):
        cluster.shared_out(compact, 20, nodes)


def test_a_larger_batch_takes_longer_steps_and_warms_up_as_soon():
    one, two = (configure({"learners": count}) for count in (1, 2))
    assert two.learning_rate == 2 * one.learning_rate and two.r_learning_rate > one.r_learning_rate
    assert two.r_warmup * two.num_env == one.r_warmup * one.num_env
    assert configure({"learners": 2, "learning_rate": 1e-4}).learning_rate == 1e-4
    paper = configure({"learners": 2, "preset": "paper"})
    assert paper.r_warmup == paper.r_interval  # or an untrained R-network would pay the bonus


def test_a_lone_run_takes_the_free_cores_and_keeps_their_number(tmp_path, monkeypatch):
    def planned(free, takes_free_cores=True, **settings):
        monkeypatch.setattr(plan, "free_cores", lambda: free)
        return plan_run(tmp_path, settings, takes_free_cores)

    assert [planned(free).config.learners for free in (1, 2, 48)] == [1, 2, plan._MOST_LEARNERS]
    assert planned(2).config.share().num_env == planned(1).config.num_env
    for settings in {"num_env": 10}, {"num_timesteps": 10**5}, {"threads": 2}, {"learners": 1}:
        assert planned(2, **settings).config.learners == 1
    assert planned(2, takes_free_cores=False).config.learners == 1  # as in a sweep

    first = planned(2)
    first.folder.describe(first.description("cpu"))
    assert json.loads(first.folder.config_file.read_text())["config"]["learners"] == 2
    assert planned(1).config == first.config
    with pytest.raises(UsageError, match="learners was 2, now 1"):
        planned(2, learners=1)
