"""Every expected number here is worked by hand."""

import math

import numpy as np
import pytest

from mazelab_agents import Rollout, presets
from mazelab_agents.bonuses.e3b import E3B, Ellipses
from mazelab_agents.bonuses.episodic.curiosity import OnlineCuriosity
from mazelab_agents.bonuses.episodic.history import FrameHistory, place_accuracy
from mazelab_agents.bonuses.episodic.memory import EpisodicMemory, similarity
from mazelab_agents.bonuses.episodic.r_network import RNetwork
from mazelab_agents.bonuses.icm import ICM
from mazelab_agents.bonuses.moments import RunningMeanStd
from mazelab_agents.bonuses.novelty import GridOracle
from mazelab_agents.bonuses.rnd import RND, Distillation, standardise
from mazelab_agents.networks.runtime import compiled
from mazelab_agents.team import ALONE


def configure(**settings):
    return presets.configure({"minibatches": 1} | settings)


def set_outputs(network, **biases):
    """Zero every weight, so that each layer gives its bias."""
    weights = {name: np.zeros_like(array) for name, array in network.weights().items()}
    given = {name.replace("_", "/") + "/bias": np.float32(bias) for name, bias in biases.items()}
    network.set_weights(weights | given)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def column(*values):
    return np.array(values)[:, None]


def logit(probability):
    return np.log(np.divide(probability, np.subtract(1, probability)))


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
    bonus = OnlineCuriosity(configure(num_env=1, embedding_size=1, r_warmup=3), 9)
    monkeypatch.setattr(
        bonus.r_network, "embed", lambda frames: frames[..., 0, 0, :1].astype(float)
    )
    monkeypatch.setattr(bonus.r_network, "compare", near_if_equal)
    rollout = Rollout.empty(3, 1, (24, 32, 3))
    rollout.frames[:, 0, 0, 0, 0] = 1, 1, 2, 1
    rollout.ended[2] = True
    assert not bonus.rewards(rollout).any()
    bonus.learn(rollout)
    assert bonus.rewards(rollout)[:, 0] == pytest.approx([-0.4, 0.3, 0])


def test_the_compact_comparator_is_a_bias_less_the_squared_distance():
    network = RNetwork(configure(embedding_size=2))
    network.embed(np.zeros((1, 24, 32, 3), np.uint8))
    logits = network.compare(np.float32([[[1, 2]]]), np.float32([[[1, 2], [4, 6]]]))
    assert logits.tolist() == [[[2, 2 - 25]]]


def test_pairs_are_near_or_far_within_one_episode(random):
    history = FrameHistory(length=100, envs=2, frame_shape=(2,))
    steps = np.arange(130)
    frames = np.stack([np.stack([steps, np.full(130, env)], axis=1) for env in range(2)], axis=1)
    is_first = np.stack([steps == 70, steps % 20 == 0], axis=1)  # Env 1's episodes are too short.
    assert history.triples(5, random) is None
    for part in slice(50), slice(50, None):
        history.add(frames[part], is_first[part])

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
    assert GridOracle(configure(), 9).rewards(rollout)[:, 0].tolist() == [0, 1, 0, 1]


def test_icm_pays_for_the_forward_error():
    bonus = ICM(configure(embedding_size=2), 9)
    bonus.rewards(Rollout.empty(3, 1, (24, 32, 3)))
    set_outputs(bonus.network, encoder_dense=(1, 2), forward_1=(4, 6))
    rollout = Rollout.empty(3, 1, (24, 32, 3))
    rollout.ended[1] = True
    assert bonus.rewards(rollout)[:, 0].tolist() == [12.5, 0, 12.5]
    assert bonus.learn(rollout)["curiosity_loss"] == pytest.approx(
        0.2 * 12.5 + 0.8 * math.log(9), rel=0.02
    )


def test_place_accuracy_asks_only_of_frames_that_face_the_same_way():
    rollout = Rollout.empty(34, 1, (8, 8, 3))
    rollout.positions[2:31, 0, 0], rollout.yaws[2:31] = 1, math.pi  # on its way, facing back
    rollout.positions[31:, 0, 0], rollout.yaws[34] = (0.5, 2, 3, 3), 1
    logits = np.zeros((1, 34, 34))
    logits[0, 0, 30:] = 5, 4, 6, 9  # The near one beats one far one, and loses to the other.
    assert place_accuracy(logits, rollout) == 0.5
    logits[0, 0, 32] = 5
    assert place_accuracy(logits, rollout) == 0.75


def test_running_moments():
    moments = RunningMeanStd()
    moments.add(np.array([1.0, 3]), ALONE), moments.add(np.array([5.0, 7]), ALONE)
    assert (moments.mean, moments.deviation) == (4, math.sqrt(5))


def test_the_elliptical_bonus():
    features = np.array([[1.0, 0], [1, 0], [1, 0], [0, 2], [3, 0], [1, 0], [0, 1]])[:, None]
    bonuses = Ellipses(1, 2, ridge=0.5).visit(features, column(*np.arange(7) % 4 == 0))
    assert bonuses[:, 0] == pytest.approx([0, 1 / 1.5, 1 / 2.5, 4 / 0.5, 0, 1 / 9.5, 1 / 0.5])


def test_e3b_divides_by_its_deviation_and_counts_the_first_frame(monkeypatch):
    bonus = E3B(configure(num_env=1, embedding_size=1, e3b_ridge=1), 9)
    monkeypatch.setattr(bonus.network, "features", lambda frames: np.ones((3, 1, 1)))
    # 1/2 and 1/3, whose deviation is 1/12.
    assert bonus.rewards(Rollout.empty(2, 1, (24, 32, 3)))[:, 0] == pytest.approx([6, 4])


def test_e3bs_features_learn_to_tell_the_action(random):
    bonus, rollout = E3B(configure(), 2), Rollout.empty(32, 8, (24, 32, 3))
    rollout.actions[:] = random.integers(2, size=(32, 8))
    rollout.frames[1:] = 200 * rollout.actions[..., None, None, None]
    losses = [bonus.learn(rollout)["inverse_loss"] for _ in range(10)]
    assert losses[-1] < 0.1 < losses[0]


def test_rnd_standardises_and_clips_pixels():
    assert standardise(np.uint8([0, 14, 255]), 10.0, 4.0).numpy().tolist() == [-2.5, 1, 5]


def test_rnd_pays_the_squared_error_over_the_deviation_of_its_return():
    first, bonus = (RND(configure(num_env=1, embedding_size=2, gamma=0.5), 9) for _ in range(2))
    first.rewards(Rollout.empty(2, 1, (24, 32, 3)))  # This sizes its layers.
    bonus.network.set_weights(first.network.weights())
    set_outputs(bonus.network, target_dense=(1, 2), predictor_1=(4, 6))
    rollout = Rollout.empty(2, 1, (24, 32, 3))
    rollout.ended[0] = True
    # Errors of 12.5 give returns of 12.5 and 18.75, whose deviation is 3.125.
    assert bonus.rewards(rollout)[:, 0] == pytest.approx([4, 4])
    assert bonus.learn(rollout)["distillation_loss"] == pytest.approx(12.5, rel=0.01)


def test_rnd_tires_of_what_it_has_seen_and_its_target_stays(random):
    bonus = RND(configure(num_env=2, rnd_learning_rate=2e-3), 9)
    views, rollout = random.integers(256, size=(3, 24, 32, 3)), Rollout.empty(16, 2, (24, 32, 3))
    rollout.frames[:] = views[:2]
    bonus.rewards(rollout)
    before = bonus.network.weights()
    for _ in range(30):
        bonus.rewards(rollout), bonus.learn(rollout)
    rollout.frames[1, 0] = views[2]
    new, seen = bonus.rewards(rollout)[:2, 0]
    assert new > 20 * seen
    for name, array in bonus.network.weights().items():
        assert np.array_equal(array, before[name]) == name.startswith("target")


def test_rnds_convolutional_target_ends_in_a_linear_layer(random):
    target = Distillation(configure(bonus_network="original")).target
    assert compiled(target)(random.integers(256, size=(1, 24, 32, 3), dtype="u1")).min() < 0
