import csv
import json
import logging

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from graphs import graphs_traced, without_gpu_kernel
from helpers import BACKWARD, ROOT, assert_same, make, python
from mazelab import UsageError
from mazelab_agents import Bonus
from mazelab_agents.registry import METHODS
from mazelab_agents.runs.timing import PHASES
from training import TASK, TINY, flags, logged, make_learner, tiny, train, update, weights


def result(folder):
    return json.loads(folder.result_file.read_text())


@pytest.mark.slow
@pytest.mark.parametrize("method", [name for name in METHODS if name != "ppo_plus_eco"])
def test_every_method_trains_and_pays(tmp_path, method):
    with graphs_traced() as graphs:
        folder = train(tmp_path, tiny(tmp_path, method=method, noisy_tv="noise_action"))
    assert not without_gpu_kernel(graphs) and all(logged(folder, "progress", "approxkl"))
    assert any(logged(folder, "progress", "bonus_mean")) == (method != "ppo")
    assert len(set(logged(folder, "progress", "traces")[2:])) == 1
    uses_pose = method in ("ppo_plus_map", "ppo_plus_grid_oracle")
    assert bool(result(folder)["privileged"]) == uses_pose


@pytest.mark.slow
def test_a_run_repeats_whatever_the_load_and_however_often_it_is_scored(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr("mazelab_agents.runs.monitor._SETTLED_SECONDS", 0)
    monkeypatch.setattr("mazelab_agents.runs.monitor._LONG_SECONDS", -1)
    monkeypatch.setattr("mazelab_agents.runs.monitor.physical_cores", lambda: 2)
    folders = []
    for load, more in (100, {}), (0, {"eval_interval": 128}):
        monkeypatch.setattr("psutil.cpu_percent", lambda load=load: load)
        folders.append(train(tmp_path / str(load), tiny(tmp_path, **more)))
        assert caplog.text.count("--learners 2") == (load == 0)
    assert_same(*map(weights, folders))
    assert logged(folders[1], "reward_valid", "step") == [0, 128, 256, 384, 512]
    record = result(folders[1])
    assert (record["config"]["learners"], record["device"], record["privileged"]) == (1, "CPU", [])


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ppo_plus_eco", "ppo_plus_icm", "ppo_plus_rnd"])
def test_the_papers_networks_complete_an_update(tmp_path, method):
    short = {"num_env": 2, "r_batch_size": 2, "r_batches": 1, "memory_size": 4, "epochs": 1}
    short |= {"width": 40, "height": 30}  # The networks are the same at any size.
    with graphs_traced() as graphs:
        learner = make_learner(tiny(tmp_path, method=method, preset="paper", **short))
        assert np.isfinite(list(update(learner).values())).all()
    assert not without_gpu_kernel(graphs)
    sizes = {
        part: sum(a.size for name, a in learner.export().items() if name.startswith(part))
        for part in ("policy", "bonus")
    }
    assert sizes["policy"] == 6_176 + 32_832 + 36_928 + 1_606_144 + 4_617 + 513
    assert (sizes["bonus"] > 12e6) == (method == "ppo_plus_eco")


@pytest.mark.slow
def test_the_whole_chain_runs_without_a_cache_miss(tmp_path, egl):
    cache = tmp_path / "cache"
    python(
        ROOT / "scripts/pregenerate_levels.py",
        "sparseplusdoors",
        "--count=20",
        f"--cache-dir={cache}",
    )
    before = python("-m", "mazelab", "cache", "info", f"--cache-dir={cache}").stdout.splitlines()[
        1:
    ]
    settings = TINY | {
        "rollout_steps": 256,
        "num_timesteps": 2048,
        "num_levels": 20,
        "cache_dir": cache,
    }
    settings |= {
        "method": "ppo_plus_eco",
        "scenario": "sparseplusdoors",
        "renderer": egl,
        "num_workers": 2,
    }
    said = python(ROOT / "scripts/launcher_script.py", f"--workdir={tmp_path}", *flags(settings))
    assert "steps/s" in said.stderr and "left" in said.stderr and "Test score" in said.stdout
    assert (
        python("-m", "mazelab", "cache", "info", f"--cache-dir={cache}").stdout.splitlines()[1:]
        == before
    )

    folder = tmp_path / "ppo_plus_eco" / "sparseplusdoors" / "run_number_1"
    for split in ("train", "valid", "test"):
        header, *rows = csv.reader((folder / f"reward_{split}.csv").read_text().splitlines())
        assert header == ["step", f"reward_{split}", "timestamp_s"] and rows[-1][0] == "2048"
    record = json.loads((folder / "result.json").read_text())
    assert float(rows[-1][1]) == pytest.approx(record["test"]["mean"])
    assert record["renderer"] == "egl" and 0 <= record["r_accuracy"] <= 1
    progress = list(csv.DictReader((folder / "progress.csv").read_text().splitlines()))
    assert int(progress[-1]["level_misses"]) == 0 and int(progress[-1]["level_hits"]) > 4
    assert {f"seconds_{phase}" for phase in (*PHASES, "gc", "wall")} < progress[0].keys()
    events = EventAccumulator(str(folder / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("seconds/learning")] == [1024, 2048]


@pytest.mark.slow
def test_tensorflow_and_mesa_share_a_process_in_either_order(egl):
    draw = "import gymnasium, mazelab; gymnasium.make('MazeLab-Sparse-v0', renderer='egl').reset();"
    compute = "import tensorflow as tf; tf.function(tf.square, jit_compile=True)(2.0);"
    python("-c", compute + draw)
    python("-c", draw + compute + draw)


def test_a_time_out_bootstraps_from_the_last_frame(tmp_path):
    learner = make_learner(tiny(tmp_path, method="ppo", rollout_steps=64, stagger=False))
    collector, episodes = learner.collector, learner.collector.collect()
    env = make("Custom", task=tmp_path / "short.toml", width=32, height=24)
    env.reset(seed=learner.config.seed_for("train") + 2)
    steps = [env.step(action) for action in collector.rollout.actions[:60, 2]]
    value = learner.policy.predict({"rgb": steps[-1][0][None]}, {})[1][0]
    assert collector.final_values[:, 2] == pytest.approx(value * (np.arange(64) == 59), abs=1e-5)
    assert episodes[2] == (sum(step[1] for step in steps), 60, 2)


def test_the_policy_learns_what_the_bonus_pays_for(tmp_path):
    class Reversing(Bonus):
        def rewards(self, rollout):
            return rollout.actions == BACKWARD

    scales = {"bonus_scale": 1, "task_scale": 0, "gamma": 0.5}
    learner = make_learner(tiny(tmp_path, method=Reversing, **scales))
    assert update(learner)["bonus_mean"] < 0.25 and update(learner, 24)["bonus_mean"] > 0.7


@pytest.mark.slow
def test_the_default_policy_learns_that_a_cue_means_left_or_right(tmp_path):
    """A policy that is tied to its mirror image scores 0 on this."""
    arm = 'target = true\ntouch = "end"\nreward = 1\nwrong_reward = -1\nvisible = false\n'
    task = 'action_set = "small"\n[level]\nmap = ["R.B", "#P#"]\n[rules]\nseconds = 4\n'
    task += f'[objects.R]\n{arm}colour = "red"\n[objects.B]\n{arm}colour = "blue"\n'
    (tmp_path / "t.toml").write_text(task)
    settings = {"method": "ppo", "scenario": tmp_path / "t.toml", "num_timesteps": 250_000}
    assert result(train(tmp_path, settings | {"num_levels": 200}))["test"]["mean"] > 0.7


def test_a_task_says_whether_its_score_is_coverage(tmp_path):
    settings = tiny(tmp_path, method="ppo", stagger=False)
    (tmp_path / "short.toml").write_text('score = "coverage"\n' + TASK)
    folder = train(tmp_path, settings)
    for scores in result(folder)["test"]["scores"], logged(folder, "progress", "eprewmean")[-3:]:
        assert all(2 < score < 60 for score in scores) and any(score % 10 for score in scores)


@pytest.mark.slow
def test_a_trained_r_network_can_be_reused(tmp_path):
    first = train(tmp_path, tiny(tmp_path, method="ppo_plus_ec"))
    reuse = tiny(tmp_path, method="ppo_plus_ec", r_networks_path=str(first.path / "r_networks"))
    second = train(tmp_path, reuse | {"run_number": 2})
    for name, array in weights(first).items():
        assert np.array_equal(array, weights(second)[name]) == name.startswith("bonus")
    with pytest.raises(UsageError, match="no R-network that fits"):
        train(tmp_path, reuse | {"run_number": 3, "embedding_size": 7})


SLOWING = """
import time
from mazelab_agents import Bonus

class Slowing(Bonus):
    updates = 0

    def learn(self, rollout):
        self.updates += 1
        time.sleep(0.15 * (self.updates > 50))
        return {"updates_seen": self.updates}
"""


@pytest.mark.slow
def test_a_slow_down_in_a_users_own_bonus_is_named(tmp_path, caplog):
    (tmp_path / "mine.py").write_text(SLOWING)
    settings = tiny(
        tmp_path, method=f"{tmp_path}/mine.py:Slowing", rollout_steps=2, num_timesteps=800, epochs=1
    )
    folder = train(tmp_path, settings)
    assert (
        folder.path.parts[-3] == "Slowing" and logged(folder, "progress", "updates_seen")[-1] == 100
    )
    (warning,) = [r.getMessage() for r in caplog.records if r.levelno == logging.WARNING]
    assert "Most of that is bonus" in warning


@pytest.mark.slow
def test_profile_writes_a_trace(tmp_path):
    folder = train(tmp_path, tiny(tmp_path, method="ppo", profile=True))
    assert next(folder.path.glob("tensorboard/plugins/profile/*/*.xplane.pb")).stat().st_size > 1000
