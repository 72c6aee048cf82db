"""Every expected number here is worked by hand."""

import numpy as np
import pytest
import tensorflow as tf

from mazelab_agents import Rollout
from mazelab_agents.config import Config
from mazelab_agents.core.advantages import estimate_advantages
from mazelab_agents.core.collector import Predictions
from mazelab_agents.core.sampler import IS_CONTINUING, LAST_ACTION, MEMORY, Sampler, sample
from mazelab_agents.networks.architecture import PatchGrid
from mazelab_agents.networks.encoders import Patches
from mazelab_agents.networks.policy import Policy
from mazelab_agents.networks.ppo import PPO, policy_loss, value_loss

OPPOSITES = np.array([0, 2, 1, 4, 3])  # of forward, left, right, strafe left and strafe right


@pytest.fixture
def random():
    return np.random.default_rng(0)


def column(*values):
    return np.array(values)[:, None]


@pytest.mark.parametrize(
    ("ended", "final_value", "expected"),
    [
        (False, 0, [1 + 0.25 * (-0.5 + 0.25 * 1), -0.5 + 0.25 * 1, 1]),  # errors 1, −0.5, 1
        (True, 0, [1 + 0.25 * -2, -2, 1]),  # a terminal second step: its error is 0 − 2
        (True, 6, [1 + 0.25 * 1, 1, 1]),  # a time-out: its error is 0.5 × 6 − 2
    ],
)
def test_advantages(ended, final_value, expected):
    rewards, values = column(1.0, 0, 2), column(1.0, 2, 3, 4)
    found = estimate_advantages(
        rewards, values, column(0, final_value, 0), column(False, ended, False), 0.5, 0.5
    )
    assert found[:, 0].tolist() == expected


def test_the_clipped_losses():
    ratios, advantages = tf.constant([1.5, 0.5, 1.5, 0.5]), tf.constant([1.0, 1, -1, -1])
    assert policy_loss(tf.math.log(ratios), advantages, 0.2).numpy() == pytest.approx(
        -(1.2 + 0.5 - 1.5 - 0.8) / 4
    )
    values, old, returns = tf.constant([[1.0, 1], [0, 0], [2, -1]])
    assert value_loss(values, old, returns, None).numpy() == pytest.approx(0.5 * (1 + 4) / 2)
    assert value_loss(values, old, returns, 0.5).numpy() == pytest.approx(0.5 * (2.25 + 4) / 2)


def test_actions_are_sampled_by_their_probabilities(random):
    actions = sample(np.tile(np.log([0.7, 0.2, 0.1]), (20_000, 1)), random)
    assert np.bincount(actions) / 20_000 == pytest.approx([0.7, 0.2, 0.1], abs=0.01)


@pytest.mark.parametrize("wide", [4, 2])
def test_patches_are_a_strided_convolution(random, wide):
    grid = PatchGrid(Config(patch_width=wide, patch_height=6))
    layer = Patches(grid, 16)
    frames = random.integers(256, size=(2, 24, 32, 3), dtype=np.uint8)
    kernel = tf.reshape(layer.kernel, (6, wide, 3, -1))
    expected = tf.nn.relu(tf.nn.conv2d(np.float32(frames) / 64 - 2, kernel, (6, wide), "VALID"))
    features = layer(grid.cut(frames))
    assert features.numpy() == pytest.approx(expected.numpy().reshape(2, -1), abs=1e-4)


def test_the_update_graph_does_not_grow_with_the_gradient_steps():
    def traced_losses(steps):
        policy, calls = Policy(Config(), 5, None), []

        def loss(step, frames):
            calls.append(step)
            return [tf.reduce_mean(policy.unroll(frames[step], np.zeros((1, MEMORY)), 1)[1])]

        policy.optimizer.minimizer(loss, 1)(1e-3, np.zeros((steps, 1, 32, 72), np.uint8))
        assert policy.optimizer.state()["adam_16"] == steps
        return len(calls)

    assert traced_losses(4) == traced_losses(64) == 1


def test_training_sees_the_memory_that_acting_had(random):
    policy = Policy(Config(recurrent=True), 5, OPPOSITES)
    frames = random.integers(256, size=(8, 3, 24, 32, 3), dtype=np.uint8)
    sampler, contexts, values = Sampler(policy.actor(), 3, random), [], []
    for t in range(8):
        contexts.append(sampler.contexts.copy())
        sampler.act(frames[t])
        values.append(sampler.values.copy())
        sampler.observe(random.random(3), np.arange(3) == t - 3)
    prepared = policy.prepare(np.concatenate(frames[2:]))
    unrolled = policy.unroll(prepared, np.concatenate(contexts[2:]), length=6)[1]
    assert unrolled.numpy().reshape(6, 3) == pytest.approx(np.array(values[2:]), abs=1e-4)
    assert not contexts[4][0].any() and contexts[4][1].any()


def lopsidedly_trained(config, frames, contexts):
    policy = Policy(config, 5, OPPOSITES)

    def loss_of(step, steps):
        logits, values, _ = policy.unroll(policy.prepare(frames), contexts, length=1)
        liking = tf.reduce_mean(tf.nn.log_softmax(logits)[:, 1])
        return [tf.reduce_mean(tf.square(values - 1)) - liking]

    policy.optimizer.minimizer(loss_of, metric_count=1)(1e-3, np.arange(5))
    return policy


def situations(config, random):
    """Frames and contexts in the middle of an episode, one after each action."""
    frames = random.integers(256, size=(5, 24, 32, 3), dtype=np.uint8)
    contexts = random.random((5, MEMORY + config.memory_units * config.recurrent), np.float32)
    contexts[:, IS_CONTINUING], contexts[:, LAST_ACTION] = 1, range(5)
    return frames, contexts


@pytest.mark.parametrize("settings", [{}, {"recurrent": True}, {"network": "original"}])
def test_acting_and_learning_run_the_same_network(random, settings):
    config = Config(**settings)
    frames, contexts = situations(config, random)
    policy = lopsidedly_trained(config, frames, contexts)
    unrolled = policy.unroll(policy.prepare(frames), contexts, length=1)
    for acted, learnt in zip(policy.actor()(frames, contexts), unrolled, strict=True):
        assert acted.dtype == np.float32
        assert acted == pytest.approx(np.asarray(learnt), abs=1e-3)


@pytest.mark.parametrize("recurrent", [False, True])
def test_a_mirrored_frame_exchanges_left_and_right(random, recurrent):
    config, opposites = Config(recurrent=recurrent), OPPOSITES
    frames, contexts = situations(config, random)
    actor = lopsidedly_trained(config, frames, contexts).actor()
    logits, values, memories = actor(frames, contexts)
    contexts[:, LAST_ACTION], contexts[:, MEMORY:] = opposites, contexts[:, MEMORY:][:, ::-1]
    mirrored_logits, mirrored_values, mirrored_memories = actor(frames[:, :, ::-1], contexts)
    assert mirrored_logits == pytest.approx(logits[:, opposites], abs=1e-3)
    assert mirrored_values == pytest.approx(values, abs=1e-3)
    assert mirrored_memories == pytest.approx(memories[:, ::-1], abs=1e-3)
    assert np.abs(logits[:, 1] - logits[:, 2]).max() > 0.1


def test_the_entropy_term_evens_out_the_actions(random):
    config = Config(entropy_weight=1, value_weight=0)
    policy, rollout = Policy(config, 2, None), Rollout.empty(8, 8, (24, 32, 3))
    policy.optimizer.restore(policy.optimizer.state() | {"weight_5": np.float32([2, 0])})
    predictions = Predictions(*(np.zeros(s, "f4") for s in ((8, 8, 2), (9, 8), (8, 8), (9, 8, 3))))
    ppo = PPO(config, policy, random)
    before, after = (ppo.learn(rollout, predictions, rollout.rewards, 0) for _ in range(2))
    assert before["policy_entropy"] < after["policy_entropy"] == pytest.approx(np.log(2), abs=0.05)
