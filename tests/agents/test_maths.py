"""Every expected number here is worked by hand."""

import numpy as np
import pytest
import tensorflow as tf

from graphs import graphs_traced, without_gpu_kernel
from mazelab import UsageError
from mazelab_agents.encoders import histogram
from mazelab_agents.experience import Rollout
from mazelab_agents.memory.recurrent import GRU
from mazelab_agents.networks.layers import Module, Parameter
from mazelab_agents.networks.optimizer import Optimizer
from mazelab_agents.networks.patches import Patches
from mazelab_agents.policy import Player, Policy, sample
from mazelab_agents.ppo import estimate_advantages, find_rows, policy_loss, value_loss
from mazelab_agents.presets import configure
from training import TINY, make_learner, update

OPPOSITES = np.array([0, 2, 1, 4, 3])  # of forward, left, right, strafe left and strafe right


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
    actions = sample(np.tile(np.log([0.7, 0.2, 0.1]), (20_000, 1)), random.random(20_000))[0]
    assert np.bincount(actions) / 20_000 == pytest.approx([0.7, 0.2, 0.1], abs=0.01)


def test_a_minibatch_is_whole_sequences():
    # Of three envs, sequence 1 is steps 0 and 1 of env 1, and sequence 5 steps 2 and 3 of env 2.
    assert find_rows(np.array([[1, 5]]), length=2, envs=3).tolist() == [[[1, 8], [4, 11]]]


@pytest.mark.parametrize("wide", [4, 2])
def test_patches_are_a_strided_convolution(random, wide):
    layer = Patches((24, 32, 3), 6, wide, 16)
    frames = random.integers(256, size=(2, 24, 32, 3), dtype=np.uint8)
    kernel = layer.kernel.array.reshape(6, wide, 3, -1)
    expected = tf.nn.relu(tf.nn.conv2d(np.float32(frames) / 64 - 2, kernel, (6, wide), "VALID"))
    assert layer(frames) == pytest.approx(expected.numpy().reshape(2, -1), abs=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"recurrent": "gru", "map": True, "overlap": True},
        {"recurrent": "lstm", "network": "conv", "observations": ["rgb", "depth", "velocity"]},
        {"recurrent": "places", "head_units": 8, "jitter": 1},
        {"frame_stack": 3, "width": 19, "height": 9},
    ],
    ids=str,
)
def test_learning_runs_the_network_that_acted(settings):
    """With no step taken, every probability and value is as it was, across episodes' ends too."""
    still = {"learning_rate": 0, "gamma": 0, "task_scale": 0, "sequence_length": 4, "epochs": 1}
    learner = make_learner(TINY | still | settings | {"method": "ppo", "scenario": "SparseSmall"})
    learner.collector.begin(0, elapsed_steps=np.array([1315, 1300, 0, 0]))
    learner.policy.logits.kernel.assign(600 * learner.policy.logits.kernel.array)
    with graphs_traced() as graphs:
        metrics = update(learner, 2)
    assert not without_gpu_kernel(graphs) and learner.collector.rollout.ended.sum() == 2
    assert metrics["approxkl"] < 1e-8 and metrics["policy_entropy"] < 0.95 * np.log(9)
    values = learner.collector.values[:-1]
    assert metrics["value_loss"] == pytest.approx(0.5 * np.mean(values**2), rel=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"muon_scale": 0},
        {"recurrent": "gru", "head_units": 32},
        {"recurrent": "gru", "histogram": True, "width": 9, "height": 12},
        {"recurrent": "lstm", "width": 22, "height": 9},
    ],
    ids=str,
)
def test_a_mirrored_frame_exchanges_left_and_right(random, settings):
    config = configure(settings)
    policy = Policy(config, 5)
    policy.tie(OPPOSITES)
    frames = random.integers(256, size=(3, 6, *config.frame_shape), dtype=np.uint8)

    def favour_left(batch):
        features = policy.encoder.image(batch)
        loss = -tf.reduce_mean(features[:, :9])
        return loss + tf.reduce_mean(policy.logits.kernel.value[:, 2]), {}

    optimizer = Optimizer(policy, favour_left, 1e-5, None, muon_scale=config.muon_scale)
    optimizer.minimize(0.01, policy.encoder.image.prepare(frames))

    def play(frames, actions):
        player = Player(policy, 6, random)
        for t, frame in enumerate(frames):
            player.observe({"rgb": frame}, np.ones(6), np.full(6, t == 0))
            predicted = policy.predict(player.inputs, player.carries)
            player.act(allowed=actions[t : t + 1])
        return predicted[:2]

    actions = np.array([1, 3, 0])
    logits, values = play(frames, actions)
    mirrored_logits, mirrored_values = play(frames[:, :, :, ::-1], OPPOSITES[actions])
    assert mirrored_logits == pytest.approx(logits[:, OPPOSITES], abs=1e-3)
    assert mirrored_values == pytest.approx(values, abs=1e-3)
    assert np.abs(logits[:, 1] - logits[:, 2]).max() > 0.01


def test_the_entropy_term_evens_out_the_actions():
    settings = {"method": "ppo", "entropy_weight": 1, "value_weight": 0, "mirrored": False}
    learner = make_learner(TINY | settings)
    learner.policy.logits.bias.assign(np.eye(9, dtype="f4")[0] * 3)
    before, after = (update(learner, count)["policy_entropy"] for count in (1, 8))
    assert before < after == pytest.approx(np.log(9), abs=0.1)


def test_the_balance_term_evens_out_left_and_right_and_nothing_else():
    learner = make_learner(TINY | {"method": "ppo", "mirrored": False, "balance_weight": 100})
    forward, left, right = 0, 4, 5
    learner.policy.logits.bias.assign(2 * np.float32(np.isin(np.arange(9), (forward, left))))
    update(learner, 20)
    shares = np.bincount(learner.collector.rollout.actions.ravel()) / 128
    assert abs(shares[left] - shares[right]) < 0.1 < 0.2 < shares[forward]


def test_the_balance_term_evens_out_up_and_down():
    learner = make_learner(TINY | {"method": "ppo", "action_set": "popart", "balance_weight": 100})
    pitches = np.sign(learner.envs.unwrapped.action_table[:, 1])
    learner.policy.logits.bias.assign(2 * np.float32(pitches > 0))
    update(learner, 20)
    assert abs(pitches[learner.collector.rollout.actions].mean()) < 0.1


@pytest.mark.parametrize("bias", [0, 1])
def test_a_new_policy_leans_forwards(bias):
    learner = make_learner(TINY | {"method": "ppo", "forward_bias": bias})
    forwards = learner.envs.unwrapped.action_table[:, 3]
    chances = np.exp(bias * forwards) / np.exp(bias * forwards).sum()
    entropy = update(learner, 1)["policy_entropy"]
    assert entropy == pytest.approx(-chances @ np.log(chances), abs=0.05)
    taken = forwards[learner.collector.rollout.actions].mean()
    assert taken == pytest.approx(chances @ forwards, abs=0.15)


def test_left_and_right_are_balanced_only_in_symmetric_mazes():
    weights = [
        configure(settings).balance_weight
        for settings in ({"noisy_tv": "noise"}, {"scenario": "NavStatic1"}, {"preset": "paper"})
    ]
    assert weights == [0.3, 0, 0]
    with pytest.raises(UsageError, match="mirror image"):
        configure({"balance_weight": 1, "action_set": [[20, 0, 0, 1, 0, 0, 0]]})


def test_penalties_alone_are_scaled(monkeypatch):
    learner = make_learner(TINY | {"method": "ppo", "task_scale": 2, "penalty_scale": 0.25})
    learner.collector.rollout.rewards[:] = 1, -1, 0, -4
    monkeypatch.setattr(learner.collector, "collect", lambda clock: [])
    monkeypatch.setattr(learner, "learn", lambda rewards, progress: {"first": rewards[0].tolist()})
    assert update(learner)["first"] == [2, -0.5, 0, -2]


@pytest.mark.parametrize("width", [8, 9])
def test_the_histogram_gives_a_small_object_a_large_share(random, width):
    frames = np.zeros((2, 8, width, 6), np.uint8)  # The first three channels are an older frame.
    frames[..., :3] = random.integers(256, size=(8, width, 3))
    frames[1, 3, :2, 3:] = 255, 0, 110
    plain, marked = histogram.count_colours(frames) ** 2
    assert {n: round(count) for n, count in enumerate(plain) if count} == {0: 8, 125: 8}
    assert {n: round(count) for n, count in enumerate(marked - plain) if count} == {102: 2}
    noise = frames[..., :3]
    mirrored = histogram.count_colours(noise[:, :, ::-1])
    assert np.array_equal(mirrored, histogram.count_colours(noise)[:, histogram.mirror_order()])


def test_a_cell_is_asked_to_recall_the_colours_of_its_own_episode():
    config = configure({"recurrent": "gru", "recall_weight": 1, "num_env": 3, "minibatches": 1})
    rollout, red = Rollout.empty(4, 3, config.frame_shape), 100
    rollout.inputs["is_first"] = np.zeros((5, 3, 1), np.float32)
    rollout.frames[:] = 0
    rollout.frames[3, :2, 0, 0] = 255, 0, 0  # Two envs see a red pixel as the rollout ends.
    first = GRU(config, 5)
    first.targets(rollout)
    resumed = GRU(config, 5)
    resumed.restore(first.state())
    rollout.frames[:], rollout.inputs["is_first"][2, 1] = 0, 1
    remembers, forgets, never_saw = resumed.targets(rollout)["recent_colours"][..., red].T
    assert (remembers - never_saw) / (remembers - never_saw)[0] == pytest.approx(0.95 ** np.r_[:4])
    assert forgets.tolist() == [*remembers[:2], *never_saw[2:]]


@pytest.mark.parametrize("shape", [(64, 32), (32, 64)])
def test_muon_steps_equally_along_a_gradients_strong_and_weak_directions(random, shape):
    left, _, right = np.linalg.svd(random.normal(size=shape), full_matrices=False)
    gradient = (left * np.geomspace(1, 0.02, 32) @ right).astype(np.float32)
    module = Module()
    module.matrix = Parameter(np.zeros(shape))

    def loss(batch):
        return tf.reduce_sum(module.matrix.value * batch), {}

    Optimizer(module, loss, 1e-5, None, muon_scale=2).minimize(0.01, gradient[None])
    # The step's size is 0.01 × 2 × √64.
    assert left.T @ module.matrix.array @ right.T / -0.16 == pytest.approx(np.eye(32), abs=0.35)


def test_a_network_in_tensorflow_acts_alike_on_one_env_and_on_several(random):
    config = configure({"network": "conv"})
    policy = Policy(config, 5)
    frames = random.integers(256, size=(3, *config.frame_shape), dtype=np.uint8)
    alone, together = (policy.predict({"rgb": each}, {})[0] for each in (frames[2:], frames))
    assert alone == pytest.approx(together[2:], abs=1e-6)


def test_muon_survives_a_gradient_that_dies_away():
    module = Module()
    module.matrix = Parameter(np.zeros((32, 32)))
    optimizer = Optimizer(
        module,
        lambda size: (size * tf.reduce_sum(module.matrix.value), {}),
        1e-5,
        None,
        muon_scale=1,
    )
    optimizer.minimize(0.01, np.float32(np.arange(400) == 0))
    assert -2 < module.matrix.array.min() < 0
