"""The user's own memories, losses, encoders, generators and wrappers."""

import dataclasses
import importlib
import re
import shlex

import gymnasium as gym
import numpy as np
import pytest

import mazelab_agents
from helpers import assert_same
from mazelab import UsageError
from mazelab.cli.main import main
from mazelab_agents import Bonus, Dense, Encoder, Memory, ops, storage
from mazelab_agents.agent import LoadedRun, evaluate
from mazelab_agents.memory.recurrent import GRU
from mazelab_agents.runs.plan import plan_run
from mazelab_agents.team import ALONE
from training import (
    LIBRARY,
    TINY,
    documented,
    failing_at,
    flags,
    logged,
    make_learner,
    tiny,
    train,
    update,
    weights,
)


@pytest.mark.slow
def test_the_manuals_memory_is_swept_against_the_gru_and_its_loss_changes_its_weights(
    tmp_path, monkeypatch, capsys
):
    def launch_here(jobs, *_):
        return ((job, job.work(ALONE)) for job in jobs)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(importlib.import_module("mazelab_agents.cli.sweep"), "launch", launch_here)
    documented(tmp_path, "linear.py:Linear")
    commands = re.findall(r"```sh\n(.*?)```", LIBRARY, re.DOTALL)[0]
    assert ((tmp_path / "linear.py").read_text() + commands).count("\n") < 60
    sweeping, plotting = (shlex.split(line)[1:] for line in commands.splitlines())
    assert main([*sweeping, *flags(TINY), "--seeds=1"]) == 0 and main(plotting) == 0
    table = capsys.readouterr().out
    assert "recurrent=gru" in table and "recurrent=Linear" in table and "depth" in table

    without, trained = (
        storage.load_arrays(
            next(tmp_path.glob(f"memories/depth_weight={weight},*/*/*/*/agent.npz"))
        )
        for weight in (0.0, 0.5)
    )
    assert trained.metadata["privileged"] == ["depth"] and list(trained.metadata["spaces"]) == [
        "rgb"
    ]
    for name in (
        "memories/recurrent/keep",
        "memories/recurrent/predict_depth/bias",
        "encoder/image/dense/bias",
    ):
        assert (
            np.abs(trained.arrays[f"policy/{name}"] - without.arrays[f"policy/{name}"]).max() > 1e-4
        )
    assert not without.arrays["policy/memories/recurrent/predict_depth/bias"].any()


@pytest.mark.slow
def test_the_users_three_parts_train_resume_load_and_act_together(tmp_path):
    addresses = {"recurrent": "linear.py:Linear", "network": "conv.py:encoder"}
    addresses["method"] = "counts.py:FrameCounts"
    settings = {name: documented(tmp_path, address) for name, address in addresses.items()}
    settings |= {"epochs": 2, "learning_rate": 1.5e-3, "muon_scale": 0}
    settings = tiny(tmp_path, checkpoint_seconds=0, sequence_length=2, hidden_units=8, **settings)
    whole = train(tmp_path / "whole", settings)
    with failing_at(2):
        train(tmp_path / "broken", settings)
    for file in tmp_path.glob("*.py"):
        file.unlink()
    assert_same(weights(train(tmp_path / "broken", settings)), weights(whole))
    assert logged(whole, "progress", "depth_loss")[-1] < logged(whole, "progress", "depth_loss")[0]

    run, agent = LoadedRun(whole.path), mazelab_agents.load(whole.path)
    (task,) = evaluate(run.playing()[0], run.policy, "test", 3)["tasks"].values()
    assert task["scores"] == storage.read_json(whole.result_file)["test"]["scores"]
    agent.act(np.zeros((5, 24, 32, 3), np.uint8), np.zeros(5), np.ones(5))
    assert (
        agent.carry["recurrent"]["state"].shape == (5, 64)
        and "observations" not in agent.env_options
    )


class Cue(gym.Wrapper):
    """Shows a colour once, and pays for naming it three steps later."""

    def reset(self, **options):
        frame, info = self.env.reset(**options)
        self.cue, self.steps = self.np_random.integers(2), 0
        return np.full_like(frame, 255 * self.cue), info

    def step(self, action):
        frame, *_, info = self.env.step(0)
        self.steps += 1
        # Earlier actions must be 0, or the last action alone could carry the cue.
        reward = float(action == self.cue) if self.steps == 4 else -0.2 * bool(action)
        return np.full_like(frame, 128), reward, self.steps == 4, False, info


@pytest.mark.slow
@pytest.mark.parametrize("recurrent", ["gru", "lstm", False])
def test_only_a_recurrent_policy_remembers_a_cue(tmp_path, recurrent):
    settings = {"width": 8, "height": 8, "sequence_length": 8, "rollout_steps": 16, "num_env": 16}
    settings |= {"method": "ppo", "action_set": "small", "stagger": False, "entropy_weight": 0.01}
    learner = make_learner(tiny(tmp_path, wrapper=Cue, recurrent=recurrent, **settings))
    update(learner, 80)
    score = np.mean([episode.score for episode in learner.collector.collect()])
    assert score > 0.85 if recurrent else score < 0.7


@pytest.mark.parametrize("kind", ["regulariser", "add_loss"])
def test_a_keras_encoders_penalty_is_minimised(tmp_path, kind):
    import keras

    class Penalised(keras.layers.Dense):
        def call(self, x):
            if kind == "add_loss":
                self.add_loss(1000 * keras.ops.sum(self.kernel**2))
            return super().call(x[:, 0, 0])

    decay = keras.regularizers.L2(1000) if kind == "regulariser" else None
    settings = {"network": lambda config: Penalised(4, kernel_regularizer=decay), "method": "ppo"}
    learner = make_learner(tiny(tmp_path, learning_rate=1e-3, epochs=2, **settings))
    before = learner.policy.weights()["encoder/image/keras/0"]
    update(learner)  # Each of Adam's four steps moves every weight towards 0 by the rate.
    shrunk = np.abs(before) - np.abs(learner.policy.weights()["encoder/image/keras/0"])
    assert shrunk == pytest.approx(np.full_like(shrunk, 4e-3), rel=0.1)


def test_an_encoder_and_a_bonus_add_losses_and_see_only_their_own_labels(tmp_path):
    shown = {}

    class Speed(Encoder):
        @dataclasses.dataclass
        class Settings:
            units: int = 3

        privileged = ("yaw",)

        def __init__(self, config, action_count):
            super().__init__(config, action_count)
            self.layer = Dense(self.settings.units)

        def encode(self, observations):
            shown["encoder"] = set(observations)
            return self.layer(observations["velocity"])

        def loss(self, batch):
            shown["loss"] = set(batch)
            return {"yaw_loss": (batch["features"][..., 0] - batch["yaw"]) ** 2}

    class Foresight(Bonus):
        privileged = ("position",)

        def __init__(self, config, action_count):
            super().__init__(config, action_count)
            self.head = Dense(2)

        def targets(self, rollout):
            return {"next": rollout.positions[1:]}

        def loss(self, batch):
            return {"next_loss": ops.mean(ops.abs(self.head(batch["outputs"]) - batch["next"]))}

    settings = {"network": Speed, "method": Foresight, "observations": "velocity", "units": 5}
    learner = make_learner(tiny(tmp_path, **settings))
    assert {"yaw_loss", "next_loss"} < update(learner).keys()
    assert learner.export()["policy/bonus/head/kernel"].shape == (5, 2)
    assert learner.export()["policy/bonus/head/bias"].min() > 0
    assert shown["encoder"] == {"velocity"} and not shown["loss"] & {"position", "next", "rgb"}
    described = plan_run(tmp_path, tiny(tmp_path, **settings)).describe()
    assert described["privileged"] == ["position", "velocity", "yaw"]


def test_a_label_that_is_not_declared_is_withheld(tmp_path):
    peeking = type("Peeking", (Bonus,), {"rewards": lambda _, rollout: rollout.yaws[1:]})
    with pytest.raises(UsageError, match=r'privileged = \("yaw",\)'):
        update(make_learner(tiny(tmp_path, method=peeking, map=True)))


@pytest.mark.parametrize(
    ("base", "hooks", "message"),
    [
        (GRU, {"loss": lambda _, batch: {"a": batch["depth"]}}, "privileged"),
        (GRU, {"loss": lambda _, batch: ops.mean(batch["outputs"])}, "must return a dict"),
        (GRU, {"loss": lambda _, batch: {"value_loss": 0.0}}, "already uses the name"),
        (GRU, {"loss": lambda _, batch: {"a": Dense(1)(batch["outputs"])}}, "neither trained nor"),
        (GRU, {"initial": lambda _, count: np.zeros((count, 4))}, "must be a dict"),
        (GRU, {"step": lambda _, x, carry, inputs: (x, {})}, "carry like the one"),
        (GRU, {"step": lambda _, x, carry, inputs: x @ x}, "on line .* of .*test_parts.py"),
        (GRU, {"step": lambda _, x, carry, inputs: x}, "the features and the carry"),
        (Memory, {}, "must define step"),
        (object, {}, "no subclass of mazelab_agents.Memory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_memorys_mistake_is_named(tmp_path, base, hooks, message):
    wrong = type("Wrong", (base,), hooks)
    with pytest.raises(UsageError, match=message):
        update(make_learner(tiny(tmp_path, method="ppo", recurrent=wrong, sequence_length=1)))


OWN_TASK = """
import gymnasium as gym

def corridor(seed):
    return "P" + "." * (seed % 2) + "G\\n"

def shrunk(env):
    return gym.wrappers.ResizeObservation(env, (10, 12))

class Doubled(gym.vector.VectorRewardWrapper):
    def rewards(self, rewards):
        return rewards * 0 + 2
"""


def test_a_run_trains_and_is_scored_on_the_users_generator_and_wrappers(tmp_path, capsys):
    (own := tmp_path / "own.py").write_text(OWN_TASK)
    settings = {"generator": f"{own}:corridor", "wrapper": [f"{own}:shrunk", f"{own}:Doubled"]}
    folder = train(tmp_path, tiny(tmp_path, method="ppo", **settings))
    record = storage.read_json(folder.result_file)
    assert folder.path.parent.name == "short-corridor-shrunk-Doubled"
    assert record["spaces"]["rgb"][0] == [10, 12, 3] and record["test"]["mean"] == 120
    own.unlink()
    video = f"--video={tmp_path}/v.gif", "--steps=2"
    assert main(["eval", str(folder.path), "--episodes=2", *video]) == 0
    assert "120.0" in capsys.readouterr().out
    envs = make_learner(tiny(tmp_path, generator=lambda seed: "P...G\n")).envs
    assert envs.layout().count("\n") == 3
