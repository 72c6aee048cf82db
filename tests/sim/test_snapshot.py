import copy
import pickle
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import EVERYTHING, assert_same, carry_on, make, make_vec, play
from mazelab import UsageError
from mazelab.env import snapshot


def test_a_snapshot_is_small_and_fits_other_sizes_and_observations():
    env, other = make(), make(width=20, height=30, observations=EVERYTHING)
    play(env, 50)
    assert len(env.get_state()) < 1500
    other.set_state(env.get_state())
    assert_same([r[1:] for r in carry_on(env, 50)], [r[1:] for r in carry_on(other, 50)])


def test_a_map_given_at_reset_travels_in_the_snapshot():
    env, other = make(), make()
    env.reset(seed=0, options={"map": "P.I.G\n"})
    other.set_state(env.get_state())
    assert other.layout() == "*******\n*P I G*\n*******\n"


def test_one_env_branches_into_a_batch():
    env = make(noisy_tv="noise_action")
    play(env, 30)
    state = env.get_state()
    with make_vec(count=9, noisy_tv="noise_action") as envs:
        envs.set_state(state)
        frames = envs.step(range(9))[0]
    for action in range(9):
        env.set_state(state)
        assert_same(env.step(action)[0], frames[action])


@pytest.mark.slow
@pytest.mark.parametrize("steps", [9, 10])  # The second is taken just as episodes end.
def test_a_vector_snapshot_moves_between_workers_and_groups(steps):
    spread = {"num_workers": 2, "num_groups": 2}
    with (
        make_vec(count=5, max_episode_steps=10) as a,
        make_vec(count=5, max_episode_steps=10, **spread) as b,
    ):
        play(a, steps)
        b.set_state(a.get_state())
        assert_same(carry_on(a, 25), carry_on(b, 25))
        assert a.get_state() == b.get_state()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_envs_pickle_and_deep_copy(clone, renderer):
    options = {"generator": lambda seed: "P" + "." * (seed % 7) + "G\n", "renderer": renderer}
    with make_vec("Custom", max_episode_steps=8, **options) as envs:
        for env in (make("Custom", **options), envs):
            assert_same(play(clone(env), 5), play(env, 5))
            twin = clone(env)
            assert_same(carry_on(twin, 20), carry_on(env, 20))
            assert twin.spec.id == env.spec.id


def test_wrong_snapshots_are_refused_and_change_nothing():
    env, other = make(), make("Sparse")
    play(env, 5), play(other, 5)
    state = env.get_state()
    with make_vec() as envs:
        envs.reset()
        of_four = envs.get_state()
    for wrong, message in [
        ("text", "bytes"),
        (b"junk", "not a MazeLab snapshot"),
        (state[:-1], "damaged"),
        (state[:8] + b"\x09" + state[9:], "version 9"),
        (other.get_state(), "other levels or rules"),
        (of_four, "4 envs"),
    ]:
        with pytest.raises(UsageError, match=message):
            env.set_state(wrong)
    assert env.get_state() == state


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 2])
def test_one_pose_of_a_batch_can_be_set(workers):
    with make_vec("Custom", map="P..G\n", observations=("pose",), num_workers=workers) as envs:
        poses = envs.reset(seed=0)[0]["pose"]
        poses[3] = 2.25, 1.5, 1
        assert_same(envs.set_pose(2.25, 1.5, 1, env=3)[0]["pose"], poses)


def test_a_pose_needs_room():
    env = make()
    env.reset(seed=0)
    for pose in ((0.5, 0.5, 0), (200, 3, 0), (float("nan"), 1, 0), (1.5, 1.5, float("inf"))):
        with pytest.raises(UsageError):
            env.set_pose(*pose)


words = st.sampled_from([0, 1, 2, 3, 7, 255, 4096, 2**20, 2**31 - 1, 2**31, 2**32 - 1])


@pytest.mark.slow
@settings(max_examples=400)
@given(
    st.sampled_from(["SparseDoorsSmall", "Dense1", "ObjectRewardsFew"]),
    st.lists(
        st.tuples(st.one_of(st.floats(0, 0.1), st.floats(0, 0.999)), words), min_size=1, max_size=3
    ),
)
def test_damage_behind_a_valid_checksum_is_refused_or_harmless(name, edits):
    env = make(name, width=16, height=16, observations=EVERYTHING)
    env.reset(seed=0)
    state = env.get_state()
    body = bytearray(zlib.decompress(state[32:]))
    for share, word in edits:
        at = int(share * (len(body) // 4)) * 4
        body[at : at + 4] = word.to_bytes(4, "little")
    packed = zlib.compress(body)
    try:
        observation, _ = env.set_state(state[:24] + snapshot._checksum(packed) + packed)
    except UsageError as error:
        assert "damaged" in str(error) or "other levels" in str(error)
        return
    assert observation in env.observation_space
    for _ in range(20):
        if env._is_running:
            assert env.step(env.shortest_path_action())[0] in env.observation_space
