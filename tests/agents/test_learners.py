"""Training with several learners, in real processes."""

import signal
import subprocess

import numpy as np
import psutil
import pytest

from helpers import assert_same, require, wait_until
from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.collector import Predictions
from mazelab_agents.core.protocols import ALONE
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.networks.policy import Policy
from mazelab_agents.networks.ppo import PPO
from mazelab_agents.runs.folder import RunFolder
from mazelab_agents.runs.launch import Job, run_job
from mazelab_agents.runs.plan import plan_run
from mazelab_agents.train import train_run
from training import command, logged, tiny, train, weights

require("mpi4py")
pytestmark = pytest.mark.slow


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

    def work(team):
        half = slice(4 * team.rank, 4 * team.rank + 4)
        np.save(tmp_path / f"{team.rank}.npy", first_gradient(half, team))

    run_job(Job(RunFolder(tmp_path), work, learners=2))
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
    assert said.count(b"Learner 0 failed. It was ended by signal 9") == 1
    assert len(learners) == 4 and not any(learner.is_running() for learner in learners)

    train(tmp_path / "broken", {k: v for k, v in settings.items() if k != "learners"})
    whole = train(tmp_path / "whole", settings)
    assert_same(weights(folder), weights(whole))
    for log, column in ("progress", "value_loss"), ("reward_test", "reward_test"):
        assert logged(folder, log, column) == logged(whole, log, column)
    assert_one_model_on_many_envs(folder, 2)


def test_every_learned_bonus_is_averaged(tmp_path):
    methods = "ppo_plus_map", "ppo_plus_rnd", "ppo_plus_e3b", "ppo_plus_eco"
    runs = [plan_run(tmp_path, tiny(tmp_path, method=name, learners=2)) for name in methods]

    def work(team):  # One pair of processes serves them all, since each takes long to start.
        for run in runs:
            train_run(run, team)

    run_job(Job(runs[0].folder, work, learners=2))
    for run in runs:
        assert_one_model_on_many_envs(run.folder, 2)
        assert logged(run.folder, "progress", "total_timesteps") == [128, 256, 384, 512]
