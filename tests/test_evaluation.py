"""`mazelab.evaluate`, and `mazelab eval` of a policy of one's own."""

import contextlib
import json

import gymnasium as gym
import numpy as np
import pytest

import mazelab
import mazelab_agents
from helpers import DATA, FORWARD, IDS, make, python
from mazelab import UsageError, evaluation
from mazelab.cli.main import main

SMALL = {"width": 8, "height": 8, "renderer": "cpu", "cache_dir": False}
CORRIDOR = {"description": "corridor", "level": {"map": "*******\n*P   G*\n*******\n"}}


def evaluate(policy, tasks, episodes, *more, **options):
    return mazelab.evaluate(policy, tasks, episodes, *more, **SMALL | options)


def only_task(record):
    (task,) = record["tasks"].values()
    return task


def follow_pixels(frames, rewards, is_first):
    """Deterministic, yet it goes astray after any change to what it is shown."""
    return np.array([0, 0, 0, 6, 7, 4])[frames.sum(axis=(1, 2, 3), dtype=np.int64) % 6]


@pytest.mark.parametrize("name", ["SparseSmall", "Dense2", "NoReward"])
def test_episode_i_is_level_i_from_seed_i(name):
    """Dense2's episodes end early and unevenly, and NoReward is scored by coverage."""
    expected, env = [], make(name, split="test", seconds=30, width=8, height=8)
    for number in range(4):
        env.reset(seed=number, options={"level": number})
        total, has_ended = 0, False
        while not has_ended:
            _, reward, *ends, info = env.step(env.unwrapped.shortest_path_action())
            total, has_ended = total + reward, any(ends)
        expected.append(info["bins_visited"] if name == "NoReward" else total)
    task = evaluate("shortest-path", name, 4, seconds=30)["tasks"][f"MazeLab-{name}-v0"]
    assert task["scores"] == expected and min(expected) > 0
    assert task["error"] == pytest.approx(np.std(expected, ddof=1) / 2)


@pytest.mark.parametrize("policy", [follow_pixels, "random"])
def test_the_batch_size_changes_nothing(policy):
    whole, *others = (evaluate(policy, "NoReward", 7, seconds=8, num_envs=n) for n in (7, 3, 1))
    assert others == [whole, whole] and len(set(only_task(whole)["scores"])) > 3
    fewer = evaluate(policy, "NoReward", 4, seconds=8)
    assert only_task(fewer)["scores"] == only_task(whole)["scores"][:4]


def test_a_bundled_agent_that_samples_repeats_whatever_the_batch_size():
    def play(num_envs):
        agent = mazelab_agents.load(seed=0)
        options = agent.env_options | {"num_envs": num_envs, "seconds": 8}
        return evaluate(agent.act, "NoReward", 5, **options)

    assert play(5) == play(2) and len(set(only_task(play(5))["scores"])) > 3


def test_the_policy_hears_of_each_start_once_and_of_every_reward():
    heard = []

    def policy(observations, rewards, is_first):
        heard.append((rewards.copy(), is_first.copy()))
        east = np.abs(observations["pose"][:, 2]) < 0.3
        return np.where(east, FORWARD, 4)

    record = evaluate(policy, CORRIDOR, 3, seconds=20, observations=("rgb", "pose"))
    rewards, is_first = map(np.array, zip(*heard, strict=True))
    assert is_first[0].all() and not is_first[1:].any() and not rewards[0].any()
    assert rewards.sum(axis=0).tolist() == record["tasks"]["corridor"]["scores"]
    assert rewards.any() and record["privileged"] == ["pose"]


@pytest.mark.parametrize("options", [{"num_levels": 2}, {"levels": [9, 4]}])
def test_only_the_allowed_levels_are_played(options):
    played = []

    class Watch(gym.vector.VectorWrapper):
        def reset(self, **more):
            frames, info = super().reset(**more)
            played.extend(info["level"].tolist())
            return frames, info

    def make_envs(task, count, **options):
        return Watch(
            gym.make_vec(mazelab.task_id(task), count, autoreset_mode="SameStep", **options)
        )

    options |= {"seconds": 2}
    record = evaluate("random", "NoReward", 5, "train", make_envs=make_envs, **options)
    assert played == ([4, 9, 4, 9, 4] if "levels" in options else [0, 1, 0, 1, 0])
    assert record == evaluate("random", "NoReward", 5, "train", **options)
    assert only_task(record)["levels"] == 2


def test_scores_are_normalised_by_the_originals_humans():
    record = evaluate("shortest-path", ["Dense2Test", "Memory9x9", "Dense2"], 2)
    collect, memory, other = (task["human_normalised"] for task in record["tasks"].values())
    share = record["tasks"]["MazeLab-Memory9x9-v0"]["mean"] / 26.4
    assert collect["mean"] == 1 and memory["mean"] == pytest.approx(share) and other is None
    assert record["human_normalised"]["mean"] == pytest.approx((1 + share) / 2)
    text = evaluation.format_evaluation(record)
    assert "played DeepMind Lab" in text and "MuJoCo" in text and "mean of 2 tasks" in text
    assert evaluate("random", "Memory9x9", 1, seconds=2)["human_normalised"] is None


@pytest.mark.parametrize("suite", evaluation.SUITES)
def test_a_suite_plays_its_tasks(suite):
    record = evaluate("random", suite, 1, seconds=1)
    assert tuple(record["tasks"]) == evaluation.SUITES[suite]
    assert json.loads(json.dumps(record, allow_nan=False)) == record


def test_the_dmlab_suite_has_every_level_of_deepmind_lab():
    originals = {name for name in IDS if "Custom" not in name and mazelab.load_task(name).original}
    assert set(evaluation.SUITES["dmlab"]) == originals


def test_a_policy_without_memory_is_credited_with_none():
    """Its trips are independent draws, cut off by the time limit."""
    ends = np.random.default_rng(0).exponential(600, (20_000, 30)).cumsum(axis=1)
    memory = evaluation._measure_memory([each[each < 1800] for each in ends])
    assert memory["first"]["mean"] == pytest.approx(memory["later"]["mean"], rel=0.02)
    memory = evaluation._measure_memory([[100, 110, 140], [50], [], [200, 240]])
    assert (memory["first"]["mean"], memory["later"]["mean"], memory["episodes"]) == (150, 30, 2)


@pytest.mark.parametrize(("name", "reward"), [("Memory9x9", 1), ("SparseSmall", 10)])
def test_goals_are_counted_on_both_kinds_of_task(name, reward):
    task = only_task(evaluate("shortest-path", name, 1))
    trips = task["mean"] / reward - 1
    last_goal = task["memory"]["first"]["mean"] + trips * task["memory"]["later"]["mean"]
    assert 0.9 < last_goal / make(name).unwrapped.max_episode_steps <= 1


@pytest.mark.parametrize("name", ["Dense2", "NonMatching"])
def test_a_task_without_one_goal_to_return_to_has_no_measure_of_memory(name):
    task = only_task(evaluate("shortest-path", name, 1))
    assert task["mean"] >= 10 and task["memory"] is None


def test_a_task_may_be_given_in_any_form(tmp_path):
    (tmp_path / "c.map").write_text(CORRIDOR["level"]["map"])
    task = mazelab.load_task(CORRIDOR)
    forms = [task, tmp_path / "c.map", str(mazelab.save_task(task, tmp_path))]
    first, *others = evaluate("shortest-path", forms, 2, seconds=5)["tasks"].values()
    assert others == [first, first] and first["mean"] > 0


def fail(frames, rewards, is_first):
    return {}["weights"]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (fail, r"raised KeyError\('weights'\) at step 1 of .*, on line \d+ of .*test_evaluation"),
        (lambda frames: 0, r"must take \(observations, rewards, is_first\)"),
        (lambda *_: 0, r"policy's answer .* shape \(2,\), not \(\)"),
        (lambda *_: np.zeros((2, 1), int), r"shape \(2,\), not \(2, 1\)"),
        (lambda *_: None, "Invalid action"),
        (lambda *_: [0, 9], "Invalid action 9"),
        ("oracle", "Unknown policy"),
    ],
)
def test_a_wrong_policy_gets_a_clear_error(policy, message):
    with pytest.raises(UsageError, match=message):
        evaluate(policy, "Sparse", 2)


@pytest.mark.parametrize(
    ("tasks", "options", "message"),
    [
        ([], {}, "empty"),
        (["dmlab", "Sparce"], {}, "Sparse"),
        (["Memory9x9", "Sparse"], {"observations": "target_vec"}, "needs targets"),
        ([CORRIDOR, CORRIDOR | {"rules": {"seconds": 1}}], {}, "Two tasks"),
        ("Sparse", {"autoreset_mode": "SameStep"}, "leave autoreset_mode out"),
        ("MemoryMaze-9x9-ExtraObs-v0", {}, "in observations"),
    ],
)
def test_wrong_tasks_are_refused_before_any_is_played(tasks, options, message):
    with pytest.raises(UsageError, match=message):
        evaluate(fail, tasks, 2, **options)


def test_an_id_of_memory_maze_is_played_in_its_own_picture():
    def first_frame(tasks, **options):
        frames = []

        def policy(observations, *_):
            frames.append(observations[0].copy())
            return [0]

        record = evaluate(policy, tasks, 1, max_episode_steps=1, **options)
        return frames[0].tolist(), record["env_options"].get("look")

    original, look = first_frame("Memory9x9", look="memory-maze")
    assert first_frame("memory_maze:MemoryMaze-9x9-v0") == (original, look)
    assert first_frame(["MemoryMaze-9x9-v0", "Sparse"]) == (original, None)
    assert first_frame("MemoryMaze-9x9-v0", look="default")[0] == first_frame("Memory9x9")[0]
    assert first_frame("Memory9x9")[0] != original


def test_the_scores_are_saved_even_if_they_cannot_be_printed(tmp_path, monkeypatch):
    def close_pipe(_):
        raise BrokenPipeError

    monkeypatch.setattr(evaluation, "format_evaluation", close_pipe)
    flags = "--tasks=Dense2", "--episodes=1", "--width=8", "--seconds=1"
    with contextlib.suppress(BrokenPipeError, SystemExit):
        main(["eval", "random", *flags, "-o", str(tmp_path / "scores.json")])
    assert json.loads((tmp_path / "scores.json").read_text())["episodes"] == 1


def test_the_stored_record_is_what_an_evaluation_gives_today():
    stored = json.loads((DATA / "v3/evaluation.json").read_text())
    record = mazelab.evaluate("random", ["Memory9x9", "SparseSmall"], 8, **stored["env_options"])
    for name, task in stored["tasks"].items():
        assert record["tasks"][name]["scores"] == task["scores"]
    assert evaluation.format_evaluation(stored) == evaluation.format_evaluation(record)


@pytest.mark.slow
def test_the_command_needs_no_agent(tmp_path):
    (folder := tmp_path / "code").mkdir()
    (folder / "model.py").write_text("ACTION = 0")
    (folder / "mine.py").write_text(
        "import model\ndef act(f, r, s): return [model.ACTION] * len(f)"
    )
    script = "import sys; sys.modules['mazelab_agents'] = sys.modules['tensorflow'] = None\n"
    script += "from mazelab.cli.main import main; sys.exit(main())"
    flags = "--tasks=Dense2", "--episodes=3", "--width=8", "--seconds=5", "--grayscale"
    said = python("-c", script, "eval", "code/mine.py:act", *flags, "-o", "a/b.json", cwd=tmp_path)
    options = {"width": 8, "seconds": 5, "grayscale": True}
    record = mazelab.evaluate(lambda frames, *_: [0] * len(frames), "Dense2", 3, **options)
    assert json.loads((tmp_path / "a/b.json").read_text()) == record
    assert evaluation.format_evaluation(record) in said.stdout


@pytest.mark.parametrize(
    ("code", "address", "message"),
    [
        ("raise RuntimeError('no weights')", "p.py:act", "no weights"),
        ("act = 3", "p.py:act", "a policy is a function"),
        ("", "p.py", "FILE.py:name"),
        ("def act(*_):\n    1 / 0", "p.py:act", "on line 2 of p.py"),
    ],
)
def test_the_command_explains_a_wrong_file(tmp_path, monkeypatch, capsys, code, address, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "p.py").write_text(code)
    assert main(["eval", address, "--tasks=Dense2", "--episodes=1"]) == 2
    assert message in capsys.readouterr().err
