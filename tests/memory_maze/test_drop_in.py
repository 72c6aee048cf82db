"""The interface of memory-maze 1.0.3, and the calls that well-known programs make of it."""

import itertools
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import mazelab
from helpers import assert_same, play, python, require
from mazelab import UsageError
from mazelab.memory_maze.oracle import breadth_first_search
from mazelab.task.memory_maze import IDS

IDLE, FORWARD, LEFT = range(3)
COLOURS = np.array(
    [
        *((170, 38, 30), (99, 170, 88), (39, 140, 217)),
        *((93, 105, 199), (220, 193, 59), (220, 128, 107)),
    ]
)
EXTRA_KEYS = [
    *("image", "target_color", "agent_pos", "agent_dir", "targets_vec", "targets_pos"),
    *("target_vec", "target_pos", "maze_layout"),
]


def make(variant="", **keywords):
    return gymnasium.make(f"mazelab.memory_maze:MemoryMaze-9x9{variant}-v0", **keywords)


@pytest.fixture
def tasks():
    require("dm_env")
    return mazelab.memory_maze.tasks


@pytest.fixture
def gym(tasks):
    require("gym")
    import gym

    return gym


@pytest.mark.parametrize(("size", "targets"), [(9, 3), (11, 4), (13, 5), (15, 6)])
def test_the_specs_are_the_originals(tasks, size, targets):
    from dm_env.specs import Array, BoundedArray, DiscreteArray

    build = getattr(tasks, f"memory_maze_{size}x{size}")
    assert build().observation_spec().keys() == {"image", "target_color"}
    env = build(
        global_observables=True,
        image_only_obs=False,
        top_camera=False,
        camera_resolution=64,
        control_freq=4.0,
        discrete_actions=True,
    )
    expected = {key: Array((2,), float) for key in EXTRA_KEYS} | {
        "image": BoundedArray((64, 64, 3), np.uint8, 0, 255),
        "target_color": Array((3,), float),
        "targets_vec": Array((targets, 2), float),
        "targets_pos": Array((targets, 2), float),
        "maze_layout": BoundedArray((size, size), np.uint8, 0, 1),
    }
    assert repr(
        {k: s.replace(name=None) for k, s in sorted(env.observation_spec().items())}
    ) == repr(dict(sorted(expected.items())))
    assert repr(env.action_spec()) == repr(DiscreteArray(6))
    for step in env.reset(), env.step(np.int32(1)):
        assert step.observation.keys() == expected.keys()
        for key, spec in expected.items():
            spec.validate(step.observation[key])
    assert step.observation["target_color"].tolist() in (COLOURS[:targets] / 220).tolist()
    assert env.env.maze.max_episode_steps == 1000 * (targets - 2)


def test_a_dm_env_episode_ends_by_time_and_the_next_has_a_new_maze(tasks):
    env = tasks.memory_maze_9x9(seed=3, global_observables=True, camera_resolution=16)
    steps = [env.step(IDLE) for _ in range(1002)]
    assert [step.step_type for step in steps] == [0] + [1] * 999 + [2, 0]
    assert steps[0][1:3] == (None, None) and steps[1000][1:3] == (0.0, 1.0)
    assert type(steps[1].reward) is float
    assert (steps[0].observation["maze_layout"] != steps[-1].observation["maze_layout"]).any()


def test_a_seed_repeats_the_episodes_and_none_does_not(tasks):
    def frames(seed):
        env = tasks.memory_maze_9x9(seed=seed, image_only_obs=True)
        return np.array([env.reset().observation for _ in range(2)]).tobytes()

    assert frames(1) == frames(1)
    assert len({frames(seed) for seed in (1, 2, None, None)}) == 4


def test_the_calls_of_dreamerv3_torch_and_pydreamer(gym):
    env = gym.make("mazelab.memory_maze:MemoryMaze-9x9-v0", seed=0)
    assert env.observation_space == gym.spaces.Box(0, 255, (64, 64, 3), np.uint8)
    assert isinstance(env.action_space, gym.spaces.Discrete) and env.action_space.n == 6
    env.action_space.discrete = True
    first = env.reset()
    env = pickle.loads(pickle.dumps(env))  # Dreamer's parallel envs are sent to processes.
    steps = [env.step(one_hot.argmax()) for one_hot in np.eye(6)[np.arange(1000) % 6]]
    assert [step[2:] for step in steps[-2:]] == [(False, {}), (True, {"TimeLimit.truncated": True})]
    assert first in env.observation_space and (steps[0][0] != steps[9][0]).any()
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    env.seed(0)
    assert (env.reset() == first).all()


def test_the_old_gyms_dictionary(gym):
    env = gym.make("MemoryMaze-9x9-ExtraObs-v0")
    assert env.observation_space["targets_pos"] == gym.spaces.Box(-np.inf, np.inf, (3, 2), float)
    assert env.observation_space["maze_layout"] == gym.spaces.Box(0, 1, (9, 9), np.uint8)
    assert env.reset() in env.observation_space


def test_as_memory_maze_reaches_child_processes(gym):
    child = (
        "import gym; from memory_maze import tasks, oracle, gym_wrappers; "
        "print(gym.make('memory_maze:MemoryMaze-15x15-v0').action_space, tasks.memory_maze_9x9)"
    )
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    output = python("-m", "mazelab", "as-memory-maze", "python", "-c", parent).stdout
    assert output.startswith("Discrete(6) <function memory_maze_9x9")


@pytest.mark.parametrize("id", [id for id in IDS if "9x9" in id])
def test_each_variant_alone_and_in_a_batch(id):
    env, envs = gymnasium.make(id), gymnasium.make_vec(id, 2)
    side = 256 if "-HD" in id or "-Top" in id else 64
    results = [env.reset(seed=5)[0], env.step(FORWARD)[0]]
    batches = [envs.reset(seed=4)[0], envs.step([IDLE, FORWARD])[0]]
    assert env.observation_space == envs.single_observation_space
    for one, batch in zip(results, batches, strict=True):
        assert one in env.observation_space and batch in envs.observation_space
        if "ExtraObs" in id:
            assert sorted(one) == sorted(EXTRA_KEYS)
            assert_same(one, {key: rows[1] for key, rows in batch.items()})
        else:
            assert one.shape == (side, side, 3) and (one == batch[1]).all()
    envs.close()


def test_there_are_64_ids():
    assert len(IDS.keys() & gymnasium.registry.keys()) == 64


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_gymnasium_accepts_it():
    check_env(make("-ExtraObs", discrete_actions=False), skip_render_check=True)


def test_a_batch_converts_final_observations_and_continuous_actions():
    keywords = {"discrete_actions": False, "max_episode_steps": 2}
    id = "MemoryMaze-9x9-ExtraObs-v0"
    envs = gymnasium.make_vec(id, 2, autoreset_mode="SameStep", **keywords)
    env = gymnasium.make(id, **keywords)
    envs.reset(seed=0), env.reset(seed=1)
    for _ in range(2):
        info, alone = envs.step([[0, 0], [-1, 0.5]])[4], env.step([-1, 0.5])[0]
    assert_same(alone, info["final_obs"][1])


def move(actions, **keywords):
    """Each step's distance and left turn in degrees, on an open floor."""
    env = make(**keywords)
    env.reset(seed=0, options={"map": ["P" + "." * 14] + ["." * 15] * 14})
    infos = [env.maze.set_pose(8.5, 8.5, 0)[1], *(env.step(action)[4] for action in actions)]
    positions, yaws = (np.array([each[key] for each in infos]) for key in ("position", "yaw"))
    return np.hypot(*np.diff(positions, axis=0).T), np.degrees(np.diff(np.unwrap(yaws)))


@pytest.mark.parametrize(
    ("amount", "distance", "turn"),
    [(0.1, 0.025, 0), (0.2, 0.05, -1.206), (0.5, 0.124, -7.652), (2, 0.248, -18.399)],
)
def test_continuous_actions_move_the_ball_as_in_the_original(amount, distance, turn):
    moved, turned = (
        move([action] * 4, discrete_actions=False)[which][-1]
        for which, action in enumerate([(-amount, 0), (0, amount)])
    )
    assert (moved, turned) == pytest.approx((distance, turn), rel=0.02)


def test_ten_steps_at_40_hz_are_one_at_4():
    for which, action in enumerate([FORWARD, LEFT]):
        usual, fine = move([action] * 4)[which], move([action] * 40, variant="-HiFreq")[which]
        assert fine.reshape(4, 10).sum(axis=1) == pytest.approx(usual, rel=0.02)
        assert fine[-1] == pytest.approx(fine[-2], rel=0.002)
    assert make("-HiFreq").maze.max_episode_steps == 10_000


def test_6cl_deals_the_six_colours_afresh():
    env, dealt = make("-6CL-ExtraObs"), set()
    for seed in range(30):
        seen, colours = env.reset(seed=seed)[0], {}
        while len(colours) < 3:
            colour = seen["target_color"]
            assert (seen["image"][0, 0] == (colour * 255 * 0.7).astype(int)).all()
            colours[tuple(seen["target_pos"])] = tuple(np.rint(colour * 220))
            x, y = seen["target_pos"] + 1
            shown = env.maze.set_pose(x - 0.395, y, 0)[0]["rgb"][56, 32]
            assert shown / shown.max() == pytest.approx(colour / colour.max(), abs=0.03)
            env.maze.set_pose(x, y, 0)
            seen = env.step(IDLE)[0]
        assert len(set(colours.values())) == 3
        dealt.add(frozenset(colours.values()))
    assert set().union(*dealt) == set(map(tuple, COLOURS)) and len(dealt) > 10


def test_the_oracle_marks_a_shortest_path():
    seen, _ = make("-Oracle-ExtraObs").reset(seed=2)
    maze, start, finish = seen["maze_layout"], seen["agent_pos"] // 1, seen["target_pos"] // 1
    path = breadth_first_search(maze, start, finish)
    assert sorted(path) == sorted(map(tuple, np.argwhere(maze.T == 2).tolist()))
    assert path[0] == tuple(start) and path[-1] == tuple(finish)
    assert all(abs(a - c) + abs(b - d) == 1 for (a, b), (c, d) in itertools.pairwise(path))
    ring = np.array([[1, 1, 1, 0, 1], [1, 0, 1, 0, 0], [1, 1, 1, 0, 0]])
    assert breadth_first_search(ring, (0, 0), (2, 1)) == [(0, 0), (1, 0), (2, 0), (2, 1)]
    assert breadth_first_search(ring, (0, 0), (4, 0)) is None


def test_the_cue_can_stay_out_of_the_image():
    plain, bare = (
        make(image_only_obs=False, target_color_in_image=shown).reset(seed=0)[0]
        for shown in (True, False)
    )
    differs = (plain["image"] != bare["image"]).any(axis=2)
    assert differs.sum() == 64**2 - 60**2 and not differs[2:-2, 2:-2].any()
    assert_same(plain["target_color"], bare["target_color"])
    assert (plain["image"][0, 0] == (bare["target_color"] * 255 * 0.7).astype(int)).all()


def test_the_drop_in_plays_the_native_tasks_episodes():
    native = gymnasium.make("MazeLab-Memory9x9-v0", look="memory-maze", cache_dir=False)
    assert_same(play(make(num_levels=100_000, cache_dir=False), 30), play(native, 30))


def test_its_names():
    for name in ("memory_maze:MemoryMaze-9x9-v0", "memorymaze_9x9", "MemoryMaze-9x9-ExtraObs-v0"):
        assert mazelab.task_id(name) == "MazeLab-Memory9x9-v0"
    assert mazelab.load_task("memory_maze_15x15").id == "MazeLab-Memory15x15-v0"
    id = mazelab.task_id("memory_maze:MemoryMaze-11x11-Vis-v0")
    assert id == "mazelab.memory_maze:MemoryMaze-11x11-Vis-v0"
    assert mazelab.load_task(id).scene.wall_height == 0.2
    with pytest.raises(UsageError, match="MemoryMaze-9x9-HD-v0"):
        mazelab.task_id("MemoryMaze-9x9-4K-v0")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: make(top_camra=True), "top_camera"),
        (lambda: make(width=84), "camera_resolution"),
        (lambda: make(control_freq=0), "control_freq"),
        (lambda: make(target_color_in_image=False), "image_only_obs needs"),
        (lambda: make(seed=-1).reset(), "seed"),
        (lambda: make(discrete_actions=False).step(1), r"shape \(2,\)"),
        (lambda: move([(np.nan, 0)], discrete_actions=False), "Continuous actions"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake()
