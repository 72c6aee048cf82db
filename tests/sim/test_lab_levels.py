"""Expected figures were measured in DeepMind Lab, with the same random policy."""

import numpy as np
import pytest

from helpers import IDLE, cells_of, distances, make, make_vec

# Episodes measured; the return and its standard error; and each reward's count in an episode.
RANDOM_PLAY = {
    "Watermaze": (191, 1.15, 0.18, {1: 1.15}),
    "NonMatching": (523, 1.30, 0.35, {10: 0.34, 1: 0.82, -10: 0.29}),
    "DeferredEffects": (322, 8.53, 0.77, {10: 0.49, 1: 4.18, -3: 0.18}),
    "DeferredEffectsTest": (304, 6.84, 0.69, {10: 0.38, 1: 4.38, -3: 0.46}),
    "NavStatic1": (209, 1.77, 0.20, {10: 0.08, 1: 0.96}),
    "NavStatic2": (81, 2.70, 0.35, {10: 0.06, 1: 2.09}),
    "NavStatic3": (83, 5.75, 0.60, {10: 0.19, 1: 3.82}),
    "NavRandomGoal1": (209, 2.61, 0.32, {10: 0.15, 1: 1.12}),
    "NavRandomGoal2": (80, 2.60, 0.37, {10: 0.06, 1: 1.98}),
    "NavRandomGoal3": (84, 5.15, 0.67, {10: 0.12, 1: 3.96}),
    "SeekAvoid": (4000, 0.839, 0.019, {1: 1.712, -1: 0.874}),
}


def play_episodes(name, count, choose, **options):
    """The rewards of each env's first episode, as steps × envs."""
    with make_vec(name, count, observations=("pose",), **options) as envs:
        envs.reset(seed=0)
        is_playing, rewards = np.ones(count, bool), []
        while is_playing.any():
            _, reward, terminated, truncated, _ = envs.step(choose(envs))
            rewards.append(reward * is_playing)
            is_playing &= ~(terminated | truncated)
    return np.array(rewards)


def play_at_random(name):
    rng, count = np.random.default_rng(0), 3 * RANDOM_PLAY[name][0]
    return play_episodes(name, count, lambda _: rng.integers(9, size=count))


@pytest.mark.parametrize("name", RANDOM_PLAY)
def test_random_play_agrees_within_three_standard_errors(name):
    (measured, mean, error, counts), rewards = RANDOM_PLAY[name], play_at_random(name)
    for size, theirs in counts.items():
        ours = (rewards == size).sum(axis=0)
        # Their counts' spread was not recorded. It is taken to be ours, scaled to their mean.
        variance = ours.var() * (theirs / ours.mean() / measured + 1 / len(ours))
        assert abs(ours.mean() - theirs) < 3 * np.sqrt(variance)
    returns = rewards.sum(axis=0)
    assert abs(returns.mean() - mean) < 3 * np.hypot(error, returns.std() / np.sqrt(len(returns)))


@pytest.mark.parametrize(("name", "score"), [("NonMatching", 66), ("DeferredEffectsTest", 87)])
def test_a_player_who_knows_the_rule_gets_the_measured_score(name, score):
    scores = play_episodes(name, 9, lambda envs: envs.shortest_path_action()).sum(axis=0)
    assert np.median(scores) == scores.max() == score


def started(name, **options):
    env = make(name, action_set="defaultwithidle", observations=("pose",), **options)
    env.reset(seed=0)
    return env


def place_of(env, name):
    (found,) = (each for each in env.entities() if each.name == name)
    return found.x, found.y


def test_the_platform_pays_five_times_and_stays_where_it_was():
    env = started("Watermaze", action_repeat=1)
    x, y = place_of(env, "platform")
    env.set_pose(x + 0.82, y, 0)
    assert not env.step(IDLE)[4]["touched"]
    env.set_pose(x + 0.76, y, 0)
    results = [env.step(0) for _ in range(330)]
    # The original takes up to six frames to notice a touch, and counts from there.
    frames = [frame - 3 for frame, result in enumerate(results) if result[1] == 1]
    assert frames == pytest.approx([10, 73, 135, 198, 260], abs=1)
    assert results[300][4]["position"] == pytest.approx([x, y])
    assert [frame - 3 for frame, each in enumerate(results) if each[4]["respawned"]][1:] == [323]
    assert place_of(env, "platform") == (x, y)


def test_the_platform_is_uniform_over_its_disc():
    env = started("Watermaze")
    places = np.array([(env.reset(), place_of(env, "platform"))[1] for _ in range(400)]) - 9.5
    radii = np.hypot(*places.T)
    assert radii.max() < 5.81 and np.abs(places.mean(axis=0)).max() < 0.45
    assert np.median(radii) == pytest.approx(5.8 / np.sqrt(2), abs=0.3)


def test_the_three_arrangements_of_deferred_effects_are_equally_likely():
    rewards = play_episodes("DeferredEffects", 30, lambda envs: envs.shortest_path_action())
    scores = rewards.sum(axis=0)
    assert (scores.min(), scores.max()) == (10, 100) and 4 <= (scores > 10).sum() <= 16


@pytest.mark.parametrize(
    ("name", "apples", "spawns"),
    [("NavStatic1", 5, 43), ("NavStatic2", 13, 128), ("NavStatic3", 26, 251)],
)
def test_a_static_nav_maze_has_its_apples_and_spawns(name, apples, spawns):
    with make_vec(name, 256, observations=("pose",)) as envs:
        places = np.vstack([envs.reset(seed=256 * k)[1]["position"] for k in range(12)])
    assert (len(cells_of(started(name), "apple")), len(np.unique(places, axis=0))) == (
        apples,
        spawns,
    )


def test_a_random_goal_is_five_moves_from_the_spawn_or_more():
    env, moves = started("NavRandomGoal1"), []
    drawing = [line.translate(str.maketrans("+-|", "***")) for line in env.layout().splitlines()]
    for _ in range(100):
        x, y = map(int, env.reset()[1]["position"])
        ((goal_x, goal_y),) = cells_of(env, "goal")
        moves.append(distances(drawing, (2 * x - 1, 2 * y - 1))[2 * goal_x - 1, 2 * goal_y - 1] / 2)
        assert len({*cells_of(env, "apple")} - {(goal_x, goal_y)}) == 5
    assert min(moves) == 5
