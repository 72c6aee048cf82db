"""Every expected number here is worked by hand."""

import math

import numpy as np
import pytest
import tensorflow as tf

from mazelab_agents import Rollout
from mazelab_agents.bonuses.episodic.curiosity import OnlineCuriosity
from mazelab_agents.bonuses.episodic.history import History
from mazelab_agents.bonuses.episodic.memory import EpisodicMemory, similarity
from mazelab_agents.bonuses.episodic.r_network import RNetwork
from mazelab_agents.bonuses.grid_oracle import GridOracle
from mazelab_agents.bonuses.icm import IntrinsicCuriosity, surprise
from mazelab_agents.config import Config
from mazelab_agents.core.advantages import estimate_advantages
from mazelab_agents.core.sampler import IS_CONTINUING, LAST_ACTION, MEMORY, Sampler, sample
from mazelab_agents.networks.architecture import PatchGrid
from mazelab_agents.networks.encoders import Patches
from mazelab_agents.networks.policy import Policy
from mazelab_agents.networks.ppo import policy_loss, value_loss

OPPOSITES = np.array([0, 2, 1, 4, 3])  # of forward, left, right, strafe left and strafe right


@pytest.fixture
def random():
    return np.random.default_rng(0)


def column(*values):
    return np.array(values)[:, None]


def logit(probability):
    return np.log(np.divide(probability, np.subtract(1, probability)))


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


def test_similarity_is_the_90th_percentile():
    rows = [np.float32(logit(row)) for row in ([0.1, 0.9, 0.5], [0.3], [])]
    # Of three, rank 1.8: 0.5 + 0.8 × 0.4. Of one, itself. Of none, zero.
    assert list(map(similarity, rows)) == pytest.approx([0.82, 0.3, 0])
    for count in range(1, 200, 7):
        tied = np.random.default_rng(count).integers(1, 40, count) / 40
        assert similarity(np.float32(logit(tied))) == pytest.approx(np.percentile(tied, 90))


def near_if_equal(embeddings, memories):
    return logit(np.where(memories.swapaxes(1, 2) == embeddings, 0.9, 0.2))


def test_the_memory_rule(random):
    memory = EpisodicMemory(envs=1, capacity=2, size=1, is_fifo=True)

    def visit(place, is_first=False):
        bonus = memory.visit(np.array([[[place]]]), np.array([[is_first]]), near_if_equal, random)
        return pytest.approx(bonus[0, 0]), memory.entries[0, : memory.stored[0], 0].tolist()

    assert visit(1, is_first=True) == (0, [1])
    assert visit(1) == (0.5 - 0.9, [1])
    assert visit(2) == (0.5 - 0.2, [1, 2])
    assert visit(2) == (0.5 - (0.2 + 0.9 * 0.7), [1, 2])
    assert visit(3) == (0.5 - 0.2, [3, 2])
    assert visit(2, is_first=True) == (0, [2])


@pytest.mark.parametrize("is_fifo", [True, False])
def test_many_steps_at_once_equal_one_at_a_time(random, is_fifo):
    places, is_first = random.integers(12, size=(60, 5, 1)), random.random((60, 5)) < 0.05

    def visit(pieces):
        memory, slots = EpisodicMemory(5, 4, 1, is_fifo), np.random.default_rng(0)
        spans = zip(np.split(places, pieces), np.split(is_first, pieces), strict=True)
        bonuses = np.concatenate([memory.visit(*span, near_if_equal, slots) for span in spans])
        return bonuses.tolist(), memory.entries.tolist()

    assert visit(pieces=2) == visit(pieces=60)


def test_a_full_memory_overwrites_a_random_entry(random):
    memory = EpisodicMemory(envs=400, capacity=4, size=1, is_fifo=False)
    places = np.tile(np.arange(1, 6)[:, None], 400)
    memory.visit(places[..., None], places == 1, near_if_equal, random)
    assert (memory.entries[..., 0] == 5).sum(axis=0) == pytest.approx([100] * 4, abs=30)


def test_episodic_curiosity_pays_after_its_warm_up(monkeypatch):
    bonus = OnlineCuriosity(Config(num_env=1, embedding_size=1, r_warmup=3), 9)
    monkeypatch.setattr(bonus.network, "embed", lambda frames: frames[..., 0, 0, :1].astype(float))
    monkeypatch.setattr(bonus.network, "compare", near_if_equal)
    rollout = Rollout.empty(3, 1, (24, 32, 3))
    rollout.frames[:, 0, 0, 0, 0] = 1, 1, 2, 1
    rollout.ended[2] = True
    assert not bonus.rewards(rollout).any()
    bonus.learn(rollout)
    assert bonus.rewards(rollout)[:, 0] == pytest.approx([-0.4, 0.3, 0])


def test_the_compact_comparator_is_a_bias_less_the_squared_distance():
    network = RNetwork(Config(embedding_size=2))
    network.embed(np.zeros((1, 24, 32, 3), np.uint8))
    logits = network.compare(np.float32([[[1, 2]]]), np.float32([[[1, 2], [4, 6]]]))
    assert logits.tolist() == [[[2, 2 - 25]]]


def test_pairs_are_near_or_far_within_one_episode(random):
    history = History(length=100, envs=2, frame_shape=(2,))
    steps = np.arange(130)
    frames = np.stack([np.stack([steps, np.full(130, env)], axis=1) for env in range(2)], axis=1)
    is_first = np.stack([steps == 70, steps % 20 == 0], axis=1)  # Env 1's episodes are too short.
    assert history.triples(5, random) is None
    history.add(frames[:50], is_first[:50]), history.add(frames[50:], is_first[50:])

    triples = history.triples(3000, random).astype(int)
    anchor, near, far = triples[..., 0].T
    assert not triples[..., 1].any()
    assert set(near - anchor) == {-5, -4, -3, -2, -1, 1, 2, 3, 4, 5}
    assert np.abs(far - anchor).min() == 26
    assert (triples[..., 0].min(), triples[..., 0].max()) == (30, 129)
    assert ((anchor >= 70) == (near >= 70)).all() and ((anchor >= 70) == (far >= 70)).all()


def test_the_grid_oracle_pays_for_new_bins():
    rollout = Rollout.empty(4, 1, (8, 8, 3))
    rollout.bins_visited[:, 0], rollout.ended[2] = (5, 5, 6, 1, 2), True
    assert GridOracle(Config(), 9).rewards(rollout)[:, 0].tolist() == [0, 1, 0, 1]


def test_icm_pays_for_the_forward_error():
    assert surprise(tf.constant([1.0, 2]), tf.constant([4.0, 6])) == 12.5
    bonus = IntrinsicCuriosity(Config(embedding_size=2), 9)
    state = {name: np.zeros_like(array) for name, array in bonus.state().items()}
    state["weight_3"][:] = 1, 2  # Every frame's features,
    state["weight_7"][:] = 4, 6  # and every prediction of them.
    bonus.restore(state)
    rollout = Rollout.empty(3, 1, (24, 32, 3))
    rollout.ended[1] = True
    assert bonus.rewards(rollout)[:, 0].tolist() == [12.5, 0, 12.5]
    assert bonus.learn(rollout)["curiosity_loss"] == pytest.approx(
        0.2 * 12.5 + 0.8 * math.log(9), rel=0.02
    )
