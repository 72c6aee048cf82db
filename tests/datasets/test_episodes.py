import hashlib
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from helpers import IDS, ROOT, assert_same, make, python, require
from mazelab import UsageError
from mazelab.data import Episodes, object_score, player, wall_score
from mazelab.data.explorers import EXPLORERS

TINY = {"width": 16, "height": 8}
PROBES = ("agent_pos", "agent_dir", "maze_layout", "targets_pos", "targets_vec")
PROBES += ("target_pos", "target_vec", "target_color")


def replaying_env(episodes, index, name, **options):
    chosen = {key: getattr(episodes.options, key) for key in ("width", "height", "look", "split")}
    env, (seed, level) = make(name, **chosen, **options), episodes.start(index)
    return env, env.reset(seed=seed, options={"level": level})[0]


def test_memory_mazes_format_has_the_action_and_reward_that_led_to_each_frame():
    episodes = Episodes("Memory9x9", 3, policy="shortest-path", steps=120, split="test")
    episode = episodes[2]
    assert episode.keys() == {"image", "action", "reward", *PROBES}
    assert episode["image"].shape == (121, 64, 64, 3) and episode["action"].shape == (121, 6)
    assert not episode["action"][0].any() and (episode["action"][1:].sum(axis=1) == 1).all()
    assert episode["reward"].sum() >= 2

    env, seen = replaying_env(episodes, 2, "Memory9x9", observations=("rgb", *PROBES))
    for t in range(121):
        reward = 0
        if t:
            seen, reward, *_ = env.step(int(episode["action"][t].argmax()))
        seen |= {"image": seen.pop("rgb"), "reward": reward}
        assert_same(seen, {key: episode[key][t] for key in seen})


def test_tecos_format_has_the_action_that_is_taken_after_each_frame():
    episodes = Episodes("Teco", 1)
    episode = episodes[0]
    assert episode.keys() == {"video", "actions"} and episode["video"].shape == (300, 64, 64, 3)
    assert episodes.action_names == ("left", "right", "forward")
    env, frame = replaying_env(episodes, 0, "Teco")
    for image, action in zip(episode["video"], episode["actions"], strict=True):
        assert np.array_equal(image, frame)
        frame, _, _, truncated, _ = env.step(int(action))
    assert truncated


def test_a_task_that_ends_starts_again_on_the_same_level():
    episodes = Episodes("Dense1", 1, policy="shortest-path", steps=500, **TINY)
    episode = episodes[0]
    assert episode["terminal"].any()
    assert np.array_equal(episode["reset"], [True, *episode["terminal"][:-1]])
    env, _ = replaying_env(episodes, 0, "Dense1")
    for t in range(1, 501):
        if episode["reset"][t]:
            frame, reward = env.reset(options={"level": episodes.start(0).level})[0], 0
            assert not episode["action"][t].any()
        else:
            frame, reward, *_ = env.step(int(episode["action"][t].argmax()))
        assert np.array_equal(frame, episode["image"][t]) and reward == episode["reward"][t]


def test_an_item_is_the_same_in_any_order_thread_copy_or_number_of_parts(monkeypatch):
    settings = {"steps": 60, "observations": ("depth", "top_down"), **TINY}
    episodes = Episodes("SparseDoors", 6, **settings)
    usual = list(episodes)
    assert_same(list(reversed(episodes))[::-1], usual)
    assert_same(pickle.loads(pickle.dumps(episodes))[-2:], usual[4:])
    with ThreadPoolExecutor(3) as pool:
        assert_same(list(pool.map(episodes.__getitem__, np.arange(6))), usual)
    monkeypatch.setattr(player, "_HISTORY_BYTES", 50_000)
    assert_same(Episodes("SparseDoors", 10**9, **settings)[3], usual[3])
    others = Episodes("SparseDoors", 1, seed=1, **settings)[0], usual[1]
    assert not any(np.array_equal(other["image"], usual[0]["image"]) for other in others)
    with pytest.raises(IndexError):
        episodes[6]


PINNED = {
    ("Memory9x9", "walker"): "4aa46a335799",
    ("Memory9x9", "out-and-back"): "7d6e17bcdd21",
    ("Memory9x9", "loop"): "8334f1080043",
    ("Memory9x9", "random"): "a34a02aef3a0",
    ("Teco", "traverser"): "b77f1da88a17",
    ("SparseDoors", "walker"): "e1465d126b1c",
}


@pytest.mark.parametrize(("task", "policy"), PINNED)
def test_a_named_policy_plays_the_same_episodes_in_every_release(task, policy):
    digest = hashlib.sha256()
    for split in ("train", "test"):
        episodes = Episodes(task, 2, policy=policy, split=split, format="memory-maze", **TINY)
        digest.update(repr((episodes.start(1), episodes[1]["action"].argmax(1).tolist())).encode())
    assert digest.hexdigest()[:12] == PINNED[task, policy]


@pytest.mark.parametrize("format", ["memory-maze", "teco"])
@pytest.mark.parametrize("policy", ["walker", "shortest-path"])
def test_clips_are_slices_of_their_episodes(format, policy):
    episodes = Episodes("Memory9x9", 2, format=format, policy=policy, steps=21, **TINY)
    clips, whole = episodes.clips(8, stride=7), list(episodes)
    starts = (0, 7, 14) if format == "memory-maze" else (0, 7)
    slices = [{key: a[t : t + 8] for key, a in each.items()} for each in whole for t in starts]
    assert_same(list(clips), slices)
    assert_same(episodes.clips(5)[-1], {key: a[-5:] for key, a in whole[1].items()})


@pytest.mark.parametrize("policy", [*EXPLORERS, "random", "shortest-path"])
def test_futures_share_their_past_and_then_differ(policy):
    episodes = Episodes("Memory9x9", 1, policy=policy, steps=200, **TINY)
    futures, whole = episodes.futures(0, at=50, futures=3), episodes[0]
    for future in futures:
        assert_same(*({key: a[:51] for key, a in each.items()} for each in (future, whole)))
        assert len(future["image"]) == 201
    assert len({future["agent_pos"].tobytes() for future in futures}) == 3
    assert_same(episodes.futures(0, 50, 1), futures[:1])


def test_a_future_can_be_given_its_actions():
    episodes = Episodes("Teco", 1, steps=60, **TINY)
    whole = episodes[0]
    same, other = episodes.futures(0, 30, [whole["actions"][30:], [1, 1, 1]])
    assert_same(same, whole)
    assert other["actions"].tolist() == [*whole["actions"][:30], 1, 1, 1]
    with pytest.raises(UsageError, match="Invalid action 3"):
        episodes.futures(0, 30, [[3]])


def test_the_walker_and_the_constant_predictor_score_as_in_memory_maze():
    episodes = list(Episodes("Memory9x9", 150, look="default", **TINY))
    assert 1 < np.mean([each["reward"].sum() for each in episodes]) < 2
    layouts = np.array([each["maze_layout"][:2] for each in episodes])
    tested = [each["maze_layout"] for each in Episodes("Memory9x9", 60, split="test", steps=1)]
    assert wall_score(layouts.mean(axis=(0, 1)), tested) == pytest.approx(80.8, abs=1.5)


def path_of(task, policy, index=0, **settings):
    episodes = Episodes(task, 9, policy=policy, observations="pose", **TINY, **settings)
    return episodes[index]["pose"]


def test_the_traverser_turns_once_and_then_visits_every_cell():
    episodes = Episodes("Teco", 1, steps=1500, observations=("pose", "maze_layout"), **TINY)
    episode = episodes[0]
    assert not episode["actions"][:20].any() and np.ptp(episode["pose"][:21, :2], axis=0).max() == 0
    assert len(np.unique(episode["pose"][:, :2].astype(int), axis=0)) == (
        episode["maze_layout"][0].sum()
    )


@pytest.mark.parametrize("task", ["Memory9x9", "Teco", "Memory15x15"])
def test_out_and_back_retraces_its_way_and_ends_as_it_began(task):
    for index in range(4):
        path = path_of(task, "out-and-back", index, steps=400)
        assert np.linalg.norm(path[:, :2] - path[0, :2], axis=1).max() > 2
        gaps = np.linalg.norm(path[200:340, None, :2] - path[None, :200, :2], axis=2).min(axis=1)
        assert gaps.max() < 0.8
        assert np.linalg.norm(path[-1, :2] - path[0, :2]) < 0.6
        assert np.cos(path[-1, 2] - path[0, 2]) > 0.9


def test_a_loop_comes_home_again_and_again():
    path = path_of("Memory9x9", "loop")
    away = np.linalg.norm(path[:, :2] - path[0, :2], axis=1)
    is_far = (away > 3)[(away > 3) | (away < 0.5)]
    assert (is_far[:-1] & ~is_far[1:]).sum() >= 4


@pytest.mark.parametrize("task", IDS)
def test_explorers_keep_moving_on_every_task(task):
    episodes = Episodes(task, 1, policy="traverser", steps=600, observations="pose", **TINY)
    assert np.linalg.norm(np.diff(episodes[0]["pose"][300:, :2], axis=0), axis=1).sum() > 8


def test_continuous_actions_are_stored_as_they_are():
    for policy in ("walker", "random"):
        episodes = Episodes("Sparse", 1, policy=policy, action_set="continuous", steps=30, **TINY)
        env, _ = replaying_env(episodes, 0, "Sparse", action_set="continuous")
        frames = [env.step(action)[0] for action in episodes[0]["action"][1:]]
        assert np.array_equal(frames, episodes[0]["image"][1:])


def test_a_function_is_called_as_evaluate_calls_it():
    calls = []

    def policy(frames, rewards, is_first):
        calls.append((frames[0], rewards[0], is_first[0]))
        return [int(frames.sum()) % 6]

    episode = Episodes("Memory9x9", 1, policy=policy, steps=20, **TINY)[0]
    frames, rewards, firsts = zip(*calls, strict=True)
    assert_same([frames, rewards], [episode["image"][:20], episode["reward"][:20]])
    assert list(firsts) == [True] + [False] * 19
    assert episode["action"][1:].argmax(axis=1).tolist() == [int(f.sum()) % 6 for f in frames]


def test_demonstrations_are_replayed_where_they_were_recorded(tmp_path):
    (tmp_path / "a.txt").write_text("# seed=5 action_set=small\nforward\nleft\nforward\n")
    (tmp_path / "b.txt").write_text("# seed=6 level=9 action_set=small\n2 2 0 0 0\n")
    (tmp_path / "c.txt").write_text("# split=test action_set=small\n1\n")
    episodes = Episodes("Sparse", policy=tmp_path, split="train", **TINY)
    assert [len(each["image"]) for each in episodes] == [4, 6] and len(episodes.clips(3)) == 6
    assert episodes.start(1) == (6, 9)
    env = make("Sparse", action_set="small", **TINY)
    frames = [env.reset(seed=5)[0], *(env.step(action)[0] for action in (0, 1, 0))]
    assert np.array_equal(episodes[0]["image"], frames)
    with pytest.raises(UsageError, match="differ in their split"):
        Episodes("Sparse", policy=tmp_path)
    with pytest.raises(UsageError, match="has 3 actions, fewer than 4"):
        Episodes("Sparse", policy=tmp_path, split="train", steps=4)


def three_maps(seed):
    return ["P..\n.*.\n", "P..\n*..\n", "P..\n..*\n"][seed % 3]


@pytest.mark.parametrize("settings", [{"task": "SparseSmall"}, {"generator": three_maps}])
def test_evaluation_shares_no_floor_plan_with_training(settings):
    def plans(split, count, seed):
        task, options = settings.get("task", "Custom"), settings.copy()
        options.pop("task", None)
        episodes = Episodes(task, count, split=split, seed=seed, **options)
        source = episodes.options.level_source()
        drawn = (source.plan(episodes.start(index).level) for index in range(count))
        return {re.sub(r"[^*]", " ", "".join(plan.rows)) for plan in drawn}

    assert plans("train", 300, seed=0).isdisjoint(plans("test", 25, seed=1))


def test_a_task_with_one_floor_plan_says_that_it_cannot_hold_it_out(caplog):
    Episodes("SeekAvoid", 1)
    assert not caplog.text
    Episodes("SeekAvoid", 1, split="test")
    assert "single floor plan" in caplog.text


def world_points(episode):
    """As docs/datasets.md computes them."""
    height, width = episode["depth"].shape[1:]
    pixels = np.stack([*np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)], axis=2)
    rays = np.insert(pixels, 2, 1, axis=2) @ np.linalg.inv(episode["intrinsics"][0]).T
    poses, points = episode["camera_pose"], rays * episode["depth"][..., None]
    return np.einsum("tij,thwj->thwi", poses[:, :3, :3], points) + poses[:, None, None, :3, 3]


GEOMETRY = ("depth", "segmentation", "camera_pose", "intrinsics", "seen")


@pytest.mark.parametrize(
    ("task", "options"),
    [("Memory9x9", {}), ("Memory9x9", {"look": "default"}), ("Sparse", {"action_set": "popart"})],
)
def test_depth_and_the_camera_put_each_pixel_on_its_surface(task, options):
    episode = Episodes(task, 1, policy="random", steps=60, observations=GEOMETRY, **options)[0]
    points, classes = world_points(episode), episode["segmentation"]
    assert np.abs(points[classes == 1][:, 2]).max() < 0.01
    walls = points[classes == 2][:, :2]
    assert np.abs(walls - walls.round()).min(axis=1).max() < 0.01


def test_seen_agrees_with_lines_of_sight_through_the_map():
    names = (*GEOMETRY, "maze_layout")
    episodes = Episodes("Teco", 1, steps=70, observations=names)
    episode = episodes[0]
    seen, points, floor = (
        episode["seen"],
        world_points(episode),
        np.pad(episode["maze_layout"][0], 1),
    )
    assert not seen[0].any()
    assert np.array_equal(episodes.clip(0, 40, 5)["seen"], seen[40:45])

    pixels = np.argwhere(episode["segmentation"] > 0)[::211]
    truth = []
    for t, v, u in pixels:
        poses = episode["camera_pose"][:t]
        lines = points[t, v, u] - poses[:, :3, 3]
        image = np.einsum("tij,ti->tj", poses[:, :3, :3], lines) @ episode["intrinsics"][0].T
        is_inside = ((image[:, :2] > 0) & (image[:, :2] < 64 * image[:, 2:])).all(axis=1)
        shares = np.linspace(0, 0.999, 200)[:, None, None]
        x, y = (poses[is_inside, :2, 3] + shares * lines[is_inside, :2]).astype(int).T
        truth.append(floor[y, x].all(axis=1).any())
    marked, truth = seen[tuple(pixels.T)], np.array(truth)
    assert marked[truth].mean() > 0.98 and marked[~truth].mean() < 0.05


def test_the_probe_scores_count_the_second_half_alone():
    layout, vectors = np.ones((2, 5, 2, 2), np.uint8), np.zeros((2, 5, 3, 2))
    chances, guesses = np.full(layout.shape, 0.9), np.zeros(vectors.shape)
    chances[:, :2], chances[:, 2:, 0, 0] = 0, 0.4
    guesses[:, :2], guesses[:, 2:, 0] = 100, (3, 4)
    assert wall_score(chances, layout) == wall_score(chances[0, -1], layout[0]) == 75
    assert object_score(guesses, vectors) == pytest.approx(25 / 3)
    for bad, message in (
        (chances * 3, "sigmoid"),
        (chances[0], "constant"),
        (chances * np.nan, "NaN"),
    ):
        with pytest.raises(UsageError, match=message):
            wall_score(bad, layout)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"count": None}, "count must be"),
        ({"format": "tecco"}, "Did you mean 'teco'"),
        ({"policy": "walk"}, "Did you mean 'walker'"),
        ({"policy": 3}, "policy must be"),
        ({"policy": "missing.txt"}, "Cannot read the action file"),
        ({"steps": 0}, "steps must be"),
        ({"steps": 10**6, "width": 2048, "height": 2048}, "more than this machine's memory"),
        ({"seconds": 5}, "steps= sets"),
        ({"frame_stack": 4}, "takes no frame_stack"),
        ({"observations": ["dept"]}, "Did you mean 'depth'"),
        ({"observations": ["targets_vec"]}, "needs targets"),
        ({"action_set": [[0, 0, 0, 1, 0, 0, 0]]}, "forward, left and right"),
        ({"split": "test", "num_levels": 1}, "Raise num_levels"),
        ({"widht": 32}, "Did you mean 'width'"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, message):
    with pytest.raises(UsageError, match=message):
        Episodes("Sparse", **{"count": 1} | settings)


_LOADER = """
import sys, torch
from mazelab.data import Episodes
if __name__ == "__main__":
    policy = lambda frames, *_: [int(frames.sum()) % 3]
    clips = Episodes("Teco", 2, policy=policy, steps=8, width=16, height=8).clips(4, stride=4)
    usual = torch.utils.data.default_collate(list(clips))["video"]
    for method in ("spawn", "fork")[: 1 + (sys.platform == "linux")]:
        workers = 1 + (method == "fork")
        loader = torch.utils.data.DataLoader(
            clips, 2, num_workers=workers, multiprocessing_context=method
        )
        assert torch.equal(torch.cat([batch["video"] for batch in loader]), usual)
"""


@pytest.mark.slow
def test_a_pytorch_loader_with_workers_gives_the_same_items(tmp_path):
    require("torch")
    (script := tmp_path / "load.py").write_text(_LOADER)
    python(script)


@pytest.mark.slow
def test_the_probe_example_and_the_benchmark_run():
    require("torch")
    short = "--episodes=4", "--probe-episodes=4", "--eval-episodes=2"
    said = python(ROOT / "examples/probe_memory.py", *short).stdout
    assert re.search(r"constant +\d.*\nno memory +\d.*\nrecurrent +\d", said)
    said = python(ROOT / "scripts/benchmark_datasets.py", "--episodes=1").stdout
    assert re.search(r"\| Teco \| .*\d×", said)
    assert "0 episodes have" in python(ROOT / "scripts/benchmark_datasets.py", "--survey=2").stdout
