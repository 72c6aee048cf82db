import csv
import json
import logging
import re

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from graphs import graphs_traced, without_gpu_kernel
from helpers import BACKWARD, ROOT, assert_same, python
from mazelab import UsageError
from mazelab.cli.main import main
from mazelab_agents import Bonus
from mazelab_agents.config import METHODS, Config
from mazelab_agents.core.collector import Collector
from mazelab_agents.core.envs import make_env, make_envs
from mazelab_agents.core.sampler import MEMORY, Sampler
from mazelab_agents.core.scores import Scorer
from mazelab_agents.networks.policy import Policy
from mazelab_agents.presets import configure
from mazelab_agents.runs.timing import PHASES
from training import TINY, flags, logged, tiny, train, weights


def result(folder):
    return json.loads(folder.result_file.read_text())


@pytest.mark.parametrize("method", METHODS)
def test_every_method_trains_and_repeats_exactly(tmp_path, method):
    settings = tiny(tmp_path, method=method, noisy_tv="noise_action")
    with graphs_traced() as graphs:
        first = train(tmp_path / "a", settings)
    assert not without_gpu_kernel(graphs)
    # Evaluating more often must not disturb training.
    second = train(tmp_path / "b", settings | {"eval_interval": 128})
    assert_same(weights(first), weights(second))
    assert logged(second, "reward_valid", "step") == [0, 128, 256, 384, 512]
    assert all(logged(first, "progress", "approxkl"))
    assert any(logged(first, "progress", "bonus_mean")) == (method != "ppo")
    assert len(set(logged(first, "progress", "traces")[2:])) == 1


@pytest.mark.parametrize("method", METHODS)
def test_every_method_completes_updates_with_the_original_networks(tmp_path, method):
    short = {
        "num_env": 2,
        "num_timesteps": 128,
        "r_batch_size": 2,
        "r_batches": 1,
        "r_offline_steps": 64,
    }
    short |= {"r_offline_batches": 1, "memory_size": 4, "final_episodes": 2, "epochs": 1}
    if method != "ppo":  # The networks are the same at any size, and a ResNet is slow.
        short |= {"width": 40, "height": 30}
    with graphs_traced() as graphs:
        folder = train(tmp_path, tiny(tmp_path, method=method, preset="paper", **short))
    assert not without_gpu_kernel(graphs)
    assert np.isfinite(logged(folder, "progress", "value_loss")).tolist() == [True, True]
    sizes = {
        part: sum(a.size for name, a in weights(folder).items() if name.startswith(part))
        for part in ("policy", "bonus")
    }
    of_map = (253 * 512 + 1025 * 512) * (method == "ppo_plus_map")
    assert sizes["policy"] == 6_176 + 32_832 + 36_928 + 1_606_144 + 4_617 + 513 + of_map
    assert (sizes["bonus"] > 12e6) == (method in ("ppo_plus_ec", "ppo_plus_eco"))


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


def test_tensorflow_and_mesa_share_a_process_in_either_order(egl):
    draw = "import gymnasium, mazelab; gymnasium.make('MazeLab-Sparse-v0', renderer='egl').reset();"
    compute = "import tensorflow as tf; tf.function(tf.square, jit_compile=True)(2.0);"
    python("-c", compute + draw)
    python("-c", draw + compute + draw)


def test_a_time_out_bootstraps_from_the_last_frame(tmp_path):
    config = configure(tiny(tmp_path, rollout_steps=64, stagger=False))
    actor = Policy(config, 9, None).actor()
    sampler = Sampler(actor, 4, np.random.default_rng(0))
    collector = Collector(make_envs(config, 4), sampler, Scorer(config.scenarios, 4), 64)
    collector.begin(config.seed_for("train"))
    episodes = collector.collect(actor)
    env = make_env(config, "train")
    env.reset(seed=config.seed_for("train") + 2)
    steps = [env.step(action) for action in collector.rollout.actions[:60, 2]]
    value = actor(steps[-1][0][None], np.zeros((1, MEMORY)))[1][0]
    assert collector.predictions.final_values[:, 2] == pytest.approx(
        value * (np.arange(64) == 59), abs=1e-5
    )
    assert episodes[2] == (sum(step[1] for step in steps), 60, 2)


def test_the_policy_learns_what_the_bonus_pays_for(tmp_path):
    class Reversing(Bonus):
        def rewards(self, rollout):
            return rollout.actions == BACKWARD

    scales = {"bonus_scale": 1, "task_scale": 0, "gamma": 0.5}
    folder = train(tmp_path, tiny(tmp_path, method=Reversing, num_timesteps=128 * 25, **scales))
    shares = logged(folder, "progress", "bonus_mean")
    assert shares[0] < 0.25 and shares[-1] > 0.7


def test_the_policy_learns_what_the_task_pays_for(tmp_path):
    """The objects all around pay and end the episode, so a trained policy walks straight out."""
    task = '[level]\nmap = ["*****", "*XXX*", "*XPX*", "*XXX*", "*****"]\n'
    task += '[rules]\nseconds = 2\n[objects.X]\nreward = 1\ntouch = "end"\n'
    (tmp_path / "ring.toml").write_text(task)
    settings = {"scenario": str(tmp_path / "ring.toml"), "method": "ppo", "action_set": "withidle"}
    settings |= {"num_env": 32, "num_timesteps": 1024 * 15, "task_scale": 1, "entropy_weight": 0}
    lengths = logged(train(tmp_path, TINY | settings), "progress", "eplenmean")
    assert lengths[-1] < 0.8 * lengths[1]


def test_no_reward_scores_coverage(tmp_path):
    assert (
        50
        < result(train(tmp_path, TINY | {"scenario": "NoRewardNoFire", "method": "ppo"}))["test"][
            "mean"
        ]
        < 900
    )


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
        time.sleep(0.08 * (self.updates > 50))
        return {"updates_seen": self.updates}
"""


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


def test_profile_writes_a_trace(tmp_path):
    folder = train(tmp_path, tiny(tmp_path, method="ppo", profile=True))
    assert next(folder.path.glob("tensorboard/plugins/profile/*/*.xplane.pb")).stat().st_size > 1000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--method=dqn", "'dqn'. Valid choices: ppo, ppo_plus_ec"),
        ("--method=none.py:A", "none.py"),
        ("--scenario=ant_no_reward", "'ant_no_reward'.*Valid choices"),
        ("--learning-rat=1", "Did you mean --learning_rate"),
        ("--gamma=2", "gamma must be a number from 0 to 1"),
        ("--preset=slow", "fast, paper"),
        ("--width=30", "multiple of patch_width"),
        ("--action_set=tiny", "'tiny'"),
        ("--preset=paper --num_env=5000", "GB of memory.*--r_history"),
        ("--memory_size=1e9", "GB of memory.*--memory_size"),
        ("--hidden_units=1e8", "GB of memory.*--hidden_units"),
        ("--learners=3 --num_env=64", "multiple of learners"),
        ("--method=ppo_plus_map --map_side=24", "power of 2"),
        ("--method=ppo_plus_map --map_side=512 --num_env=2048", "GB of memory.*--map_side"),
        ("--look=nowhere", "Unknown look 'nowhere'"),
        ("--action_set=continuous", "discrete action set"),
        ("--action_set=[[1,2],[3]]", "rows of 7 numbers"),
        ("--action_set=[[0,0,0,1,0,1,0]]", "no jump"),
        ("--scenario Sparse Memory9x9", "share their action_set"),
        ("--scenario Sparse sparse", "different names"),
        ("--init_from=nowhere", "Cannot read nowhere"),
        ("--network=none.py:f", "none.py"),
        ("--method=ppo_plus_ec --r_networks_path=nowhere", "no R-network"),
    ],
)
def test_a_wrong_setting_is_refused_before_anything_is_written(
    tmp_path, capsys, arguments, message
):
    assert main(["train", f"--workdir={tmp_path}", *arguments.split()]) == 2
    assert re.search(message, capsys.readouterr().err)
    assert not list(tmp_path.iterdir())


def test_flags_override_a_file_which_overrides_the_preset(tmp_path, monkeypatch):
    given = []
    finished = {"test": {"mean": 0, "error": 0, "levels": 1}}
    monkeypatch.setattr(
        "mazelab_agents.train",
        lambda _, ray_address, **settings: given.append(configure(settings)) or finished,
    )
    (tmp_path / "s.toml").write_text(
        'preset = "paper"\nclip = 0.3\nepochs = 7\neval_interval = 2e6\n', encoding="utf-16"
    )
    main(
        [
            "train",
            "--workdir=w",
            f"--config={tmp_path}/s.toml",
            "--epochs",
            "5",
            "--run-number=4",
            "--num_timesteps=3e6",
        ]
    )
    (config,) = given
    assert (config.num_env, config.clip, config.epochs, config.seed) == (12, 0.3, 5, 4)
    assert (config.num_timesteps, config.eval_interval) == (3_000_000, 2_000_000)
    assert abs(Config(seed=1).seed_for("train") - Config(seed=2).seed_for("train")) > 10**6
