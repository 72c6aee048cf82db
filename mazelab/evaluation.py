"""Score any policy by one protocol: episode i plays level i of the split, from seed i."""

import contextlib
import functools
import json
import os
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import VectorEnv
from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

import mazelab
from mazelab.catalog import CUSTOM, PREFIX
from mazelab.env.vector import MazeVectorEnv
from mazelab.errors import UsageError
from mazelab.render.looks.choice import MEMORY_MAZE
from mazelab.support import atomic_write, one_of
from mazelab.support.checks import whole_number
from mazelab.task.definition import Task
from mazelab.task.load import custom_tasks
from mazelab.task.memory_maze import find_id

Policy = Callable[[Any, np.ndarray, np.ndarray], Any]  # of observations, rewards and is_first
Json = dict[str, Any]

KIND, FORMAT = "mazelab evaluation", 1
BUILT_IN_POLICIES = ("random", "shortest-path")

# The scores that count as 0 and as 1 in a human-normalised score. They come from the original
# engines: DMLab-30's random policy and humans (Espeholt et al., 2018), and Memory Maze's humans
# (Pasukonis et al., 2022), which publishes no random score.
_DMLAB = {
    "DeferredEffectsTest": (8.501, 85.65),
    "Dense1": (4.135, 53.8),
    "Dense2Test": (0.073, 10.0),
    "NonMatching": (0.312, 65.9),
    "ObjectLocationsLarge": (4.673, 65.65),
    "ObjectLocationsSmall": (3.575, 74.45),
    "ObjectRewardsFew": (2.073, 77.7),
    "ObjectRewardsMany": (2.438, 106.7),
    "Sparse": (3.14, 194.5),
    "SparseDoors": (2.61, 119.5),
    "SparseDoorsSmall": (6.76, 206.0),
    "SparseSmall": (7.66, 267.5),
    "Watermaze": (4.065, 54.0),
}
_MEMORY_MAZE = {
    "Memory9x9": (0.0, 26.4),
    "Memory11x11": (0.0, 44.3),
    "Memory13x13": (0.0, 55.5),
    "Memory15x15": (0.0, 67.7),
}
HUMANS: dict[str, Json] = {
    f"{PREFIX}{name}-v0": {"zero": zero, "score": score, "source": source}
    for source, table in {
        "DMLab-30's humans, who played DeepMind Lab": _DMLAB,
        "Memory Maze's humans, who played its MuJoCo engine": _MEMORY_MAZE,
    }.items()
    for name, (zero, score) in table.items()
}
_NAVIGATION = [f"Nav{kind}{size}" for kind in ("Static", "RandomGoal") for size in (1, 2, 3)]
_CURIOSITY = "Sparse VerySparse SparseDoors NoReward NoRewardNoFire Dense1 Dense2"
SUITES = {
    suite: tuple(f"{PREFIX}{name}-v0" for name in names)
    for suite, names in {
        "memory-maze": _MEMORY_MAZE,
        "dmlab": [*_DMLAB, "DeferredEffects", "Dense2", "SeekAvoid", *_NAVIGATION],
        "curiosity": _CURIOSITY.split(),
    }.items()
}

_OWN_LEVELS = ("map", "task", "generator", "generator_name", "generator_version")
_CHANGE_THE_LENGTH = ("seconds", "max_episode_steps")
_CHANGE_NO_SCORE = (
    *("cache_dir", "copy", "device", "render_mode"),
    *("num_groups", "num_threads", "num_workers", "worker_timeout"),
)
_MAX_EPISODES = 1_000_000


class Episode(NamedTuple):
    level: int
    score: float
    goals: list[int]  # the steps at which a goal was reached, counted from 1


def evaluate(
    policy: Policy | str,
    tasks: Any,
    episodes: int = 200,
    split: str = "test",
    *,
    name: str | None = None,
    num_envs: int = 256,
    progress: bool = True,
    make_envs: Callable[..., VectorEnv] | None = None,
    **env_options: Any,
) -> Json:
    """Play `episodes` episodes of a task, a list of tasks or a suite, and return their record.

    `policy(observations, rewards, is_first)` returns an action for each of at most `num_envs`
    episodes. `name` is the method's name in tables. `make_envs(task, count, **options)` builds
    the envs, for one who wraps them. docs/evaluation.md describes the record.
    """
    if not callable(policy):
        one_of("policy", policy, BUILT_IN_POLICIES)
    episodes = whole_number("episodes", episodes, 1, _MAX_EPISODES)
    num_envs = whole_number("num_envs", num_envs, 1)
    if "autoreset_mode" in env_options:
        raise UsageError("An evaluation starts each episode itself: leave autoreset_mode out.")
    tasks = tasks if isinstance(tasks, list | tuple) else [tasks]
    chosen = _choose_tasks(tasks, env_options)
    if all(map(_find_memory_maze_id, tasks)):  # The record names the look that their ids imply.
        env_options.setdefault("look", MEMORY_MAZE)

    def open_envs(spec: Any, count: int) -> contextlib.closing[Any]:
        make = make_envs or _make_envs
        return contextlib.closing(make(spec, count, split=split, **env_options))

    for spec, _ in list(chosen.values())[1:]:  # Refuse now what a later task would refuse.
        with open_envs(spec, 1):
            pass

    results, console = {}, Console(stderr=True)
    with Progress(console=console, disable=not (progress and console.is_terminal)) as bar:
        for task_id, (spec, task) in chosen.items():
            row = bar.add_task(escape(task_id), total=episodes)
            advance, played = functools.partial(bar.advance, row), []
            for numbers in np.array_split(np.arange(episodes), -(-episodes // num_envs)):
                with open_envs(spec, len(numbers)) as envs:
                    act = policy if callable(policy) else _built_in_policy(policy, envs, numbers)
                    levels = _choose_levels(numbers, env_options)
                    played += _play(act, envs, task, numbers, levels, advance)
                bar.update(row, completed=len(played))
            results[task_id] = _summarise_task(task, played, env_options)

    observations = env_options.get("observations", ())
    observed = [observations] if isinstance(observations, str) else sorted(observations)
    privileged = [each for each in observed if each != "rgb"]
    recorded = {key: value for key, value in env_options.items() if key not in _CHANGE_NO_SCORE}
    return {
        "kind": KIND,
        "format": FORMAT,
        "mazelab": mazelab.__version__,
        "name": name or (None if callable(policy) else policy),
        "split": split,
        "episodes": episodes,
        "env_options": json.loads(json.dumps(recorded, default=_as_json)),
        "privileged": ["level"] if policy == "shortest-path" else privileged,
        "human_normalised": _average_normalised(results),
        "tasks": results,
    }


def write_evaluation(record: Json, path: str | os.PathLike[str]) -> None:
    with atomic_write(Path(path).expanduser()) as draft:
        draft.write_text(json.dumps(record) + "\n", encoding="utf-8")


def format_evaluation(record: Json) -> str:
    """The record's scores as a table for a terminal."""

    def show(estimate: Json | None, decimals: int) -> str:
        if not estimate:
            return "–"
        error = "" if estimate["error"] is None else f" ± {estimate['error']:.{decimals}f}"
        return f"{estimate['mean']:z.{decimals}f}{error}"

    rows = [["task", "score", "human-normalised", "steps to first goal", "to later goals", "in"]]
    for task_id, task in record["tasks"].items():
        memory = task["memory"] or {}
        steps = [show(memory.get(key), 0) for key in ("first", "later")]
        steps.append(f"{memory['episodes']} episodes" if memory else "")
        rows.append([task_id, show(task, 2), show(task["human_normalised"], 3), *steps])
    if len(record["tasks"]) > 1 and (overall := record["human_normalised"]):
        rows.append([f"mean of {len(overall['tasks'])} tasks", "", show(overall, 3), "", "", ""])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += ["", f"Means ± standard errors of {record['episodes']} {record['split']} episodes."]
    humans = (task["human_normalised"] for task in record["tasks"].values())
    sources = dict.fromkeys(each["human"]["source"] for each in humans if each)
    lines += [f"A human-normalised 1 is the score of {source}." for source in sources]
    if record["privileged"]:
        lines.append(f"Privileged inputs, to act or to learn: {', '.join(record['privileged'])}.")
    return "\n".join(lines)


def _choose_tasks(tasks: Sequence[Any], env_options: Json) -> dict[str, tuple[Any, Task]]:
    """Each task as it was given and as it is read, by its id or file. A suite gives several."""
    chosen: dict[str, tuple[Any, Task]] = {}
    for given in tasks:
        suite = given.lower().replace("_", "-") if isinstance(given, str) else ""
        for spec in SUITES.get(suite, [given]):
            options = _describe_env(spec, env_options)
            task, *others = custom_tasks(**{k: options[k] for k in _OWN_LEVELS if k in options})
            if others:
                raise UsageError(
                    "List several tasks in the argument `tasks`, and do not nest them."
                )
            if chosen.setdefault(task.label, (spec, task))[1].fingerprint != task.fingerprint:
                raise UsageError(f"Two tasks are called {task.label!r}. Give each a description.")
    if not chosen:
        raise UsageError(f"The list of tasks is empty. Name some, or one of {', '.join(SUITES)}.")
    return chosen


def _make_envs(task: Any, count: int, **options: Any) -> MazeVectorEnv:
    return MazeVectorEnv(CUSTOM, count, **_describe_env(task, options))


def _describe_env(task: Any, options: Json) -> Json:
    """The Custom env's options. That env plays any task, and is itself a valid one to ask for."""
    if isinstance(task, str) and task in ("Custom", PREFIX + CUSTOM):
        return options
    if "task" in options:
        raise UsageError(f"task= is an option of {PREFIX}{CUSTOM} alone.")
    if id := _find_memory_maze_id(task):  # A policy meets the frames that `gym.make(id)` gave it.
        if "ExtraObs" in id and "observations" not in options:
            raise UsageError(f"Name what the policy reads of {id} in observations, such as rgb.")
        options = {"look": MEMORY_MAZE} | options
    return options | {"task": task}


def _find_memory_maze_id(task: Any) -> str | None:
    return find_id(task) if isinstance(task, str) and not os.path.isfile(task) else None


def _choose_levels(numbers: np.ndarray, options: Json) -> np.ndarray:
    """Episodes go round the levels again where the options allow fewer than there are episodes."""
    if options.get("levels") is not None:
        return np.take(sorted(options["levels"]), numbers, mode="wrap")
    return numbers % (options.get("num_levels") or _MAX_EPISODES)


def _built_in_policy(name: str, envs: Any, numbers: np.ndarray) -> Policy:
    if name == "shortest-path":
        return lambda *_: envs.unwrapped.shortest_path_action()
    # Each episode has a random stream of its own, which the batch's size does not affect.
    space, steps = envs.single_action_space, envs.unwrapped.max_episode_steps
    plans = [
        rng.integers(space.n, size=steps)
        if isinstance(space, Discrete)
        else rng.uniform(-1, 1, (steps, *np.shape(space.sample())))
        for rng in map(np.random.default_rng, numbers)
    ]
    actions = iter(np.stack(plans, axis=1))
    return lambda *_: next(actions)


def _play(
    policy: Policy,
    envs: Any,
    task: Task,
    numbers: np.ndarray,
    levels: np.ndarray,
    advance: Callable[[float], None],
) -> list[Episode]:
    """Play one episode in each env. An env that has finished plays on, and is not counted."""
    observations, _ = envs.reset(seed=numbers.tolist(), options={"level": levels.tolist()})
    count, steps = len(numbers), envs.unwrapped.max_episode_steps
    rewards, scores, since_spawn = np.zeros((3, count))
    is_playing = np.ones(count, bool)
    goals: list[list[int]] = [[] for _ in range(count)]
    for step in range(1, steps + 1):
        where = f"at step {step} of {task.label}"
        actions = _ask(policy, (observations, rewards, np.full(count, step == 1)), where)
        try:
            observations, rewards, terminated, truncated, info = envs.step(actions)
        except UsageError as error:
            raise UsageError(f"The policy's answer {where} is wrong. {error}") from None
        has_ended = terminated | truncated
        bins, respawned = (
            np.where(has_ended, info.get("final_info", info).get(key, False), info.get(key, False))
            for key in ("bins_visited", "respawned")
        )
        so_far = bins if task.score == "coverage" else scores + rewards
        scores = np.where(is_playing, so_far, scores)

        # A goal is a cued target that pays, or else a respawn that follows a net gain.
        since_spawn += rewards
        is_goal = rewards > 0 if task.targets else respawned & (since_spawn > 0)
        since_spawn[respawned] = 0
        for env in np.flatnonzero(is_goal & is_playing):
            goals[env].append(step)

        is_playing &= ~has_ended
        advance(count / steps)
        if not is_playing.any():
            break
    return list(map(Episode, levels.tolist(), scores.tolist(), goals))


def _ask(policy: Policy, inputs: tuple[Any, np.ndarray, np.ndarray], where: str) -> np.ndarray:
    try:
        return np.asarray(policy(*inputs))
    except Exception as error:
        _, *frames = traceback.extract_tb(error.__traceback__)
        if not frames:
            raise UsageError(
                f"The policy must take (observations, rewards, is_first) and return an array of "
                f"actions, but {where} this raised {error!r}."
            ) from error
        last = [frame for frame in frames if frame.filename == frames[0].filename][-1]
        raise UsageError(
            f"The policy raised {error!r} {where}, on line {last.lineno} of {last.filename}."
        ) from error


def _summarise_task(task: Task, played: list[Episode], options: Json) -> Json:
    scores = np.array([episode.score for episode in played])
    normalised = None
    is_as_published = all(options.get(key) is None for key in _CHANGE_THE_LENGTH)
    if is_as_published and (human := HUMANS.get(task.id or "")):
        shares = (scores - human["zero"]) / (human["score"] - human["zero"])
        normalised = _estimate(shares) | {"human": dict(human)}
    goals = [episode.goals for episode in played] if _has_one_kind_of_trip(task) else []
    return _estimate(scores) | {
        "fingerprint": task.fingerprint.hex(),
        "levels": len({episode.level for episode in played}),
        "human_normalised": normalised,
        "memory": _measure_memory(goals),
        "scores": scores.tolist(),
    }


def _has_one_kind_of_trip(task: Task) -> bool:
    """Where several objects pay and move the agent, its first trip is unlike the later ones."""
    goals = [
        (each.reward > 0 and each.touch == "respawn")
        or any(t.reward > 0 and (t.respawn or t.teleport) for t in each.triggers)
        for each in task.objects.values()
    ]
    return sum(goals) < 2


def _measure_memory(goals: Sequence[Sequence[int]]) -> Json | None:
    """The steps to an episode's first goal, against the steps from each goal to the next.

    Only episodes with two goals or more count, and each weighs the same. The time limit then cuts
    both kinds of trip alike, so a policy without memory has equal means. Pooling all trips would
    credit it with memory, since lucky episodes have more of them.
    """
    counted = [steps for steps in goals if len(steps) > 1]
    if not counted:
        return None
    first = [steps[0] for steps in counted]
    later = [np.diff(steps).mean() for steps in counted]
    return {"first": _estimate(first), "later": _estimate(later), "episodes": len(counted)}


def _average_normalised(results: Mapping[str, Json]) -> Json | None:
    """The mean over the tasks that have a human score, with its error over episodes."""
    humans = {name: HUMANS[name] for name, task in results.items() if task["human_normalised"]}
    shares = [
        (np.array(results[name]["scores"]) - human["zero"]) / (human["score"] - human["zero"])
        for name, human in humans.items()
    ]
    return _estimate(np.mean(shares, axis=0)) | {"tasks": list(humans)} if humans else None


def _estimate(values: Any) -> Json:
    """The mean and its standard error, which one value does not have."""
    error = float(np.std(values, ddof=1) / np.sqrt(len(values))) if len(values) > 1 else None
    return {"mean": float(np.mean(values)), "error": error}


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, set | frozenset | range):
        return sorted(value)
    return getattr(value, "__qualname__", None) or str(value)
