"""Launching learners, with work that needs no TensorFlow."""

import os
import signal
import time

import numpy as np
import psutil
import pytest

from helpers import python, require
from mazelab import UsageError, WorkerError
from mazelab_agents.runs import mpi
from mazelab_agents.runs.cluster import Needs, choose_share
from mazelab_agents.runs.folder import RunFolder
from mazelab_agents.runs.launch import FAILURE_FILE, Job, launch, run_job
from mazelab_agents.runs.sweep import names_in

slow = pytest.mark.slow


def run_team(folder, work, learners=2, retries=0):
    require("mpi4py")
    ((_, error),) = launch([Job(RunFolder(folder), work, learners)], bool, retries=retries)
    if error:
        raise error


@slow
def test_a_team_averages_and_gathers_on_loopback_despite_a_sites_mpi(tmp_path, monkeypatch):
    (tmp_path / "libfabric.so.1").write_text("another version")
    site = {"LD_LIBRARY_PATH": tmp_path, "MPI4PY_MPIABI": "openmpi", "FI_PROVIDER_PATH": "/site"}
    for name, value in site.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")

    def work(team):
        assert team.mean(np.float32([team.rank, 3])).tolist() == pytest.approx([1, 3])
        assert {each.laddr.ip for each in psutil.Process().net_connections()} == {"127.0.0.1"}
        if parts := team.gather({"gpu": os.environ["CUDA_VISIBLE_DEVICES"]}, {}):
            (tmp_path / "gpus").write_text(" ".join(part.metadata["gpu"] for part in parts))

    run_team(tmp_path, work, learners=3)
    assert (tmp_path / "gpus").read_text() == "4 7 4"


@slow
@pytest.mark.parametrize("other", ["shape", "caller", "nothing"])
def test_unmatched_calls_fail_instead_of_mixing_arrays(tmp_path, other):
    def assess(team):
        return team.mean(np.zeros(3))

    def work(team):
        if team.rank and other == "nothing":
            return
        size = 3 + team.rank * (other == "shape")
        assess(team) if team.rank and other == "caller" else team.mean(np.zeros(size))
        (tmp_path / "mixed").touch()

    with pytest.raises(UsageError, match=r"0 calls team.mean of float64\[3\] in .*work, but 1"):
        run_team(tmp_path, work)
    assert not (tmp_path / "mixed").exists()


@slow
def test_a_wait_ends_and_says_who_is_missing(tmp_path, monkeypatch):
    def work(team):
        team._patience = 2 if team.rank else 1
        time.sleep(600) if team.rank == 2 else team.wait_for_all()

    with pytest.raises(WorkerError, match=r"waited 1 seconds for learner 2 at team\.wait_for_all"):
        run_team(tmp_path, work, learners=3)


@slow
def test_one_learners_error_ends_the_run_with_its_message(tmp_path):
    def work(team):
        with open(tmp_path / "starts", "a") as starts:
            starts.write(".")
        team.mean(np.zeros(3)) if team.rank == 0 else {}["Lopsided"]

    with pytest.raises(WorkerError, match=r"Learner 1 failed. KeyError\('Lopsided'\)"):
        run_team(tmp_path, work, retries=3)
    assert (tmp_path / "starts").read_text() == ".."
    assert "Lopsided" in (tmp_path / FAILURE_FILE).read_text()


@slow
def test_a_dying_run_restarts_for_as_long_as_it_makes_checkpoints(tmp_path):
    def work(team):
        (tmp_path / "checkpoints").mkdir(exist_ok=True)
        with open(tmp_path / "starts", "a") as starts:
            starts.write(".")
            (tmp_path / f"checkpoints/{min(starts.tell(), 3):05d}.npz").touch()
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(WorkerError, match=r"signal 9.* since the last checkpoint: 2"):
        run_team(tmp_path, work, learners=1, retries=1)
    assert (tmp_path / "starts").read_text() == "...."


@slow
def test_no_more_jobs_run_at_once_than_are_allowed(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")

    def work(team):
        (own := tmp_path / f"gpu{os.environ['CUDA_VISIBLE_DEVICES']}").touch(exist_ok=False)
        time.sleep(1)
        own.unlink()

    jobs = [Job(RunFolder(tmp_path / str(number)), work) for number in range(3)]
    assert [error for _, error in launch(jobs, bool, at_once=2, retries=0)] == [None] * 3


def test_a_lone_runs_failure_is_noted_until_it_next_starts(tmp_path):
    def refuse(team):
        raise UsageError("Diverged.")

    for folder in tmp_path, tmp_path / "never made":
        with pytest.raises(UsageError):
            run_job(Job(RunFolder(folder), refuse))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["Diverged.\n"]
    assert run_job(Job(RunFolder(tmp_path), lambda team: 0)) == 0 and not any(tmp_path.iterdir())


def test_a_node_may_be_known_by_name(monkeypatch):
    require("mpi4py")
    assert mpi.mpi_environment("localhost") == mpi.mpi_environment("127.0.0.1")
    monkeypatch.setattr(psutil, "net_if_addrs", dict)
    with pytest.raises(UsageError, match="--node-ip-address"):
        mpi.mpi_environment("localhost")


def test_without_mpi_several_learners_name_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr(mpi.installed, "distributions", lambda name: [])
    with pytest.raises(UsageError, match=r"pip install '\.\[mpi\]'"):
        run_job(Job(RunFolder(tmp_path / "run"), print, learners=2))


def test_learners_reserve_cpus_gpus_and_memory():
    nodes = [{"CPU": 4, "GPU": 0, "memory": 8e9}, {"CPU": 8, "GPU": 1, "memory": 8e9}]
    assert choose_share(Needs(3, False, 10**9), 3, nodes) == {"CPU": 3, "memory": 1e9}
    assert choose_share(Needs(3, False, 10**9), 4, nodes)["CPU"] == 1
    assert choose_share(Needs(0, True, 0), 1, nodes) == {"CPU": 4, "GPU": 1}
    assert choose_share(Needs(2, True, 0), 2, nodes)["GPU"] == 0.5
    assert "GPU" not in choose_share(Needs(1, True, 0), 1, nodes[:1])
    for needs, count in (Needs(1, False, 10**9), 20), (Needs(9, False, 0), 1):
        with pytest.raises(UsageError, match=f"too small for {count} learners"):
            choose_share(needs, count, nodes)


def test_a_sweep_keeps_the_commas_of_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "a,b.toml", "a,b.py", "c.toml":
        (tmp_path / name).touch()
    whole = ["a,b.toml", "a,b.py:Bonus", "sparse+a,b.toml"]
    assert names_in([*whole, "c.toml,dense1,"]) == [*whole, "c.toml", "dense1"]


ON_RAY = """
import os, pathlib, sys, threading, time
import numpy as np, psutil, ray._private.node, ray.cluster_utils
from mazelab_agents.runs.folder import RunFolder
from mazelab_agents.runs.launch import Job, launch, run_job

def work(team):
    assert os.environ["CUDA_VISIBLE_DEVICES"] == ""
    assert team.mean(np.float32([team.rank])) == 0.5
    is_first_try = not os.path.exists("began")
    team.wait_for_all()
    pathlib.Path("began").touch()
    while is_first_try:
        time.sleep(0.1)
        team.wait_for_all()

def lose_a_node():
    while not os.path.exists("began"):
        time.sleep(0.1)
    cluster.remove_node(second, allow_graceful=False)

# Ray's dashboard process asks cloud metadata servers where it runs, even with reporting off.
ray._private.node.Node.start_api_server = lambda *args, **more: None
node = dict(num_cpus=1, num_gpus=0, resources={"TPU": 0}, object_store_memory=10**8)
node["node_ip_address"] = "127.0.0.1"
cluster = ray.cluster_utils.Cluster()
try:
    cluster.add_node(include_dashboard=False, **node)
    second = cluster.add_node(**node)
    threading.Thread(target=lose_a_node, daemon=True).start()
    run_job(Job(RunFolder(pathlib.Path("run")), work, learners=2), cluster.address)
    jobs = [Job(RunFolder(pathlib.Path(str(n))), lambda team, n=n: 1 / n) for n in (0, 1)]
    print([error for _, error in launch(jobs, bool, cluster.address)])
finally:
    cluster.shutdown()
"""


@slow
def test_on_ray_a_run_survives_the_loss_of_a_node_and_a_sweep_names_failures(tmp_path):
    require("ray", "mpi4py")
    on_loopback = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    token = {"RAY_AUTH_TOKEN": os.urandom(16).hex()}  # Ray would otherwise save one in the home.
    said = python("-c", ON_RAY, cwd=tmp_path, env=os.environ | on_loopback | token)
    assert "Ray has lost it or its node" in said.stderr and "2 learners share a CPU" in said.stderr
    assert "Learner 0 failed. ZeroDivisionError" in said.stdout and ", None]" in said.stdout
