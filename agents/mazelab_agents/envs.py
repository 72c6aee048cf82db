"""The tasks, actions and envs that a run's settings describe."""

import collections
import functools
from typing import Any

import gymnasium as gym
import numpy as np

import mazelab
from mazelab import UsageError
from mazelab_agents.config import FIELDS, Config, short_name
from mazelab_agents.errors import blaming_user_code
from mazelab_agents.experience import INFO_LABELS
from mazelab_agents.inputs import describe_input, load_definition
from mazelab_agents.storage import Arrays, Json

_CUSTOM = "MazeLab-Custom-v0"
_HELD_OUT_POOL = 1000
# What a reflection does to an action's numbers.
LEFT_RIGHT, UP_DOWN = (-1, 1, -1, 1, 1, 1, 1), (1, -1, 1, 1, 1, 1, 1)


def load_tasks(config: Config) -> list[Any]:
    found = (config.sources.get(f"scenario/{short_name(each)}", each) for each in config.scenarios)
    return list(map(mazelab.load_task, found))


def find_actions(config: Config) -> np.ndarray:
    """DeepMind Lab's seven numbers for each action."""
    table: Json = {"action_set": config.action_set, "rules": {}}
    task = mazelab.load_task(table) if config.action_set else load_tasks(config)[0]
    if not task.action_set.rows:
        raise UsageError("The agent needs a discrete action set: pass --action_set=default.")
    return np.array(task.action_set.rows)


def find_opposites(table: np.ndarray, mirror: tuple[int, ...] = LEFT_RIGHT) -> np.ndarray | None:
    """Each action's mirror image, or None if one has none. Repeated rows are paired in order."""
    numbers = collections.defaultdict(list)
    for number, row in enumerate(table.tolist()):
        numbers[tuple(row)].append(number)
    try:
        return np.array([numbers[tuple(image)].pop(0) for image in (table * mirror).tolist()])
    except IndexError:
        return None


def env_options(config: Config) -> Json:
    """The options that decide what the policy sees and does, but for those that keep a default."""
    names = "action_set", "action_repeat", "look", "sky", "noisy_tv", "observations", "frame_stack"
    values = {name: config.sources.get(name, getattr(config, name)) for name in names}
    unusual = {name: value for name, value in values.items() if value != FIELDS[name].default}
    return {"width": config.width, "height": config.height} | unusual


def level_options(config: Config) -> Json:
    """A generator's levels are cached under its content, so an edit makes new ones."""
    if not config.generator:
        return {}
    source = config.sources.get("generator", config.generator)
    entry = describe_input("generator", source)
    return {
        "generator": load_definition(source, "generator"),
        "generator_name": config.generator.rpartition(":")[2],
        "generator_version": entry["digest"][:16] + entry["uses"][:16],
    }


def load_wrappers(config: Config) -> list[Any]:
    sources = (config.sources.get(f"wrapper/{n}", each) for n, each in enumerate(config.wrapper))
    return [load_definition(source, "wrapper") for source in sources]


def make_envs(
    config: Config, count: int, split: str = "train", one_by_one: bool = False, **more: Any
) -> Any:
    """Episodes end and restart in one step, and frames arrive in a buffer that is reused."""
    labels = [name for name in config.labels if name not in INFO_LABELS]
    options = env_options(config) | level_options(config)
    options |= {
        "observations": ("rgb", *config.observations, *labels),
        "renderer": config.renderer,
        "split": split,
        "num_levels": config.num_levels if split == "train" else _HELD_OUT_POOL,
        "cache_dir": {"": None, "off": False}.get(config.cache_dir, config.cache_dir),
    }
    tasks, wrappers = load_tasks(config), load_wrappers(config)
    classes = (each for each in wrappers if isinstance(each, type))
    of_batches = [each for each in classes if issubclass(each, gym.vector.VectorWrapper)]
    if wrappers[len(wrappers) - len(of_batches) :] != of_batches:
        raise UsageError("List the wrappers of single envs before those of vector envs.")
    with blaming_user_code():
        if (of_envs := wrappers[: len(wrappers) - len(of_batches)]) or one_by_one:
            makers = [functools.partial(gym.make, _CUSTOM, task=task, **options) for task in tasks]
            envs: Any = WrappedEnvs(makers, of_envs, count)
        else:
            options |= {"autoreset_mode": "SameStep", "copy": False, "task": tasks}
            options |= {"num_threads": config.threads or None} | more
            envs = gym.make_vec(_CUSTOM, count, **options)
        try:
            return functools.reduce(lambda inner, wrap: wrap(inner), of_batches, envs)
        except BaseException:
            envs.close()
            raise


def find_spaces(config: Config, envs: Any) -> Json:
    """The shape and dtype of each observation that the policy reads, a wrapper's among them."""
    space, table = envs.single_observation_space, envs.unwrapped.action_table
    boxes: Json = dict(space) if isinstance(space, gym.spaces.Dict) else {"rgb": space}
    if getattr(envs.single_action_space, "n", 0) != len(table):
        raise UsageError("A wrapper must keep the number of actions. Use --action_set instead.")
    if not all(isinstance(box, gym.spaces.Box) for box in boxes.values()):
        raise UsageError(f"The policy reads a Box or a Dict of them, not {space}.")
    rgb = boxes.get("rgb")
    if rgb is None or rgb.dtype != np.uint8 or rgb.shape[2:] > (4 * config.frame_stack,):
        raise UsageError(
            'A wrapper must leave the frames, or the entry "rgb", as uint8 of shape (height, '
            "width, channels). To stack frames, use --frame_stack."
        )
    withheld = {"rgb", *config.labels} - set(config.observations)
    shapes = {name: box.shape for name, box in boxes.items()} | {"rgb": (*rgb.shape, 1)[:3]}
    return {name: (shapes[name], boxes[name].dtype.name) for name in boxes if name not in withheld}


def as_dict(observations: Any) -> Arrays:
    """A batch's observations by name. Grey frames are given a channel."""
    named = dict(observations) if isinstance(observations, dict) else {"rgb": observations}
    if np.ndim(named.get("rgb", 0)) == 3:
        named["rgb"] = np.expand_dims(named["rgb"], 3)
    return named


class WrappedEnvs(gym.vector.SyncVectorEnv):
    """Single envs in the user's wrappers, with what training needs of MazeLab's own batch."""

    def __init__(self, makers: list[Any], wrappers: list[Any], count: int) -> None:
        def make(number: int) -> gym.Env[Any, Any]:
            env = makers[number % len(makers)]()
            return _Row(functools.reduce(lambda inner, wrap: wrap(inner), wrappers, env), number)

        made = [functools.partial(make, number) for number in range(count)]
        super().__init__(made, autoreset_mode=gym.vector.AutoresetMode.SAME_STEP)
        self.cores: list[Any] = [env.unwrapped for env in self.envs]
        self.groups, self.renderer = (slice(0, count),), self.cores[0].renderer
        self.action_table = self.cores[0].action_table
        self.max_episode_steps = max(core.max_episode_steps for core in self.cores)

    def level_stats(self) -> dict[str, float]:
        each = [core.level_stats() for core in self.cores]
        return {name: sum(stats[name] for stats in each) for name in each[0]}

    def get_state(self) -> bytes:
        """The envs' snapshots. What the wrappers themselves remember is not among them."""
        return b" ".join(core.get_state().hex().encode() for core in self.cores)

    def set_state(self, state: bytes) -> Any:
        observed = self.reset(seed=0)
        for core, snapshot in zip(self.cores, state.split(), strict=True):
            core.set_state(bytes.fromhex(snapshot.decode()))
        return observed


class _Row(gym.Wrapper[Any, Any, Any, Any]):
    """Takes its own entry of each option that the batch's `reset` was given."""

    def __init__(self, env: gym.Env[Any, Any], number: int) -> None:
        super().__init__(env)
        self._number = number

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        own = {name: int(values[self._number]) for name, values in (options or {}).items()}
        return self.env.reset(seed=seed, options=own)
