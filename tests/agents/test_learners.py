"""Training with several learners, in real processes."""

import signal
import subprocess

import numpy as np
import psutil
import pytest

from helpers import assert_same, require, wait_until
from mazelab_agents import Bonus, storage
from mazelab_agents.runs.folder import RunFolder
from mazelab_agents.runs.launch import Job, run_job
from mazelab_agents.runs.plan import plan_run
from mazelab_agents.team import ALONE
from mazelab_agents.train import train_run
from training import TINY, command, logged, make_learner, tiny, train, weights

require("mpi4py")
pytestmark = pytest.mark.slow


def assert_one_model_on_many_envs(folder, count):
    arrays = folder.newest_checkpoint().arrays
    first = storage.within("learner_0", arrays)
    learnt = [name for name in first if "kernel" in name]
    assert len({name.partition("/")[0] for name in learnt}) == 3  # the policy, Adam and a part
    for rank in range(1, count):
        other = storage.within(f"learner_{rank}", arrays)
        assert_same([other[name] for name in learnt], [first[name] for name in learnt])
        assert other["collector/envs"].tobytes() != first["collector/envs"].tobytes()


def test_two_learners_gradient_is_one_learners_on_the_joined_batch(tmp_path):
    def first_gradient(envs, team):
        """After one step, Adam's first moment is a tenth of the gradient."""
        settings = {"epochs": 1, "minibatches": 1, "max_grad_norm": 99, "rollout_steps": 8}
        count, random = len(range(8)[envs]), np.random.default_rng(0)
        learner = make_learner(TINY | settings | {"method": "ppo", "num_env": count}, team)
        collector, rollout = learner.collector, learner.collector.rollout
        rollout.frames[:] = random.integers(256, size=(9, 8, 24, 32, 3))[:, envs]
        rollout.actions[:] = random.integers(3, size=(8, 8))[:, envs]
        collector.log_probs[:], collector.values[:] = -2.2, random.random((9, 8))[:, envs] / 9
        learner.learn((random.random((8, 8)) * np.arange(8))[:, envs], 0)  # The halves differ.
        moments = storage.within("m", learner.optimizer.state())
        return np.concatenate([10 * array.ravel() for array in moments.values()])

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


def test_every_learned_bonus_is_averaged_and_every_learner_assesses(tmp_path):
    class Counting(Bonus):
        def assess(self, rollout):
            return {"mean_rank": self.team.mean(np.float64([self.team.rank]))}

    methods = "ppo_plus_map", "ppo_plus_rnd", "ppo_plus_e3b", "ppo_plus_eco", Counting
    runs = [plan_run(tmp_path, tiny(tmp_path, method=name, learners=2)) for name in methods]

    def work(team):  # One pair of processes serves them all, since each takes long to start.
        for run in runs:
            train_run(run, team)

    run_job(Job(runs[0].folder, work, learners=2))
    assert logged(runs[-1].folder, "bonus_valid", "mean_rank") == [0.5, 0.5]
    for run in runs[:-1]:
        assert_one_model_on_many_envs(run.folder, 2)
        assert logged(run.folder, "progress", "total_timesteps") == [128, 256, 384, 512]
