"""Sequences of episodes and of clips, each of which is made when it is asked for."""

import contextlib
import operator
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import cloudpickle
import numpy as np

from mazelab.data import demonstrations, policies
from mazelab.data.camera import NEEDED_FOR_SEEN, seen_before
from mazelab.data.explorers import EXPLORERS, find_moves
from mazelab.data.formats import FORMATS, FRAME_SIDE
from mazelab.data.levels import LevelChooser, new_supply, stable_hash
from mazelab.data.player import Player, Script, Start, control_table
from mazelab.data.policies import Function, PolicyLike
from mazelab.env.action_files import Demonstration
from mazelab.env.observations import OBSERVATIONS, Spaces, observation_spaces
from mazelab.env.options import Options, read_options
from mazelab.errors import UsageError
from mazelab.level.layout import HEIGHT, WIDTH, Level
from mazelab.level.source import SPLITS
from mazelab.level.store.supply import LevelSupply
from mazelab.render.looks.choice import MEMORY_MAZE
from mazelab.render.renderer import Frames
from mazelab.sim.state import MAX_SECONDS, ticks_in
from mazelab.support import memory_limit, one_of
from mazelab.support.checks import whole_number
from mazelab.task.load import TaskLike, load_task

# What `observations` may name besides the env's own.
EXTRAS = ("camera_pose", "intrinsics", "seen", "respawned", "reward", "reset", "terminal")
MAX_EPISODES = 1 << 40

_REFUSED = {
    **dict.fromkeys(("seconds", "max_episode_steps"), "steps= sets an episode's length"),
    **dict.fromkeys(
        ("frame_stack", "grayscale", "channels_first", "render_mode"),
        "the format fixes the frames' layout",
    ),
}


class Episodes(Sequence[Frames]):
    """`count` episodes of a task, each a dict of arrays. docs/datasets.md lists the settings."""

    def __init__(
        self,
        task: TaskLike,
        count: int | None = None,
        *,
        format: str | None = None,
        policy: PolicyLike | None = None,
        split: str | None = None,
        seed: int = 0,
        steps: int | None = None,
        **env_options: Any,
    ) -> None:
        for key in env_options.keys() & _REFUSED:
            raise UsageError(f"A dataset takes no {key}=, because {_REFUSED[key]}.")
        asked = env_options.pop("observations", None) or ()
        asked = [asked] if isinstance(asked, str) else list(asked)
        self.task = read_options(task, env_options).tasks[0]
        usual_format = "teco" if self.task.id == "MazeLab-Teco-v0" else "memory-maze"
        self.format = one_of("format", usual_format if format is None else format, FORMATS)
        self._format = FORMATS[self.format]
        self.seed = whole_number("seed", seed, 0)
        split = "test" if split == "eval" else one_of("split", split, (None, *SPLITS))

        read = policies.read_policy(self._format.policy if policy is None else policy)
        self.policy: str | Function = "demonstrations" if isinstance(read, list) else read
        self.demonstrations: list[Demonstration] = []
        if isinstance(read, list):
            self.demonstrations = demonstrations.select(read, split, self.task)
            split = demonstrations.split_of(self.demonstrations[0])
            count = len(self.demonstrations) if count is None else count
        elif steps is None:
            steps = self._format.steps
        self.split = split or "train"
        self._count = whole_number("count", count, 1, len(self.demonstrations) or MAX_EPISODES)

        defaults = self._default_options(has_levels="levels" in env_options)
        self.options = read_options(task, defaults | env_options | {"split": self.split})
        longest = ticks_in(MAX_SECONDS) // self.options.action_repeat
        self.steps = None if steps is None else whole_number("steps", steps, 1, longest)
        self._keys, self._spaces = _choose_keys(self.options, self._format.keys, asked)
        self._shown = [n for n in dict.fromkeys(["rgb", *asked]) if n in OBSERVATIONS]

        if self.policy in EXPLORERS:
            find_moves(control_table(self.options), str(self.policy))
        for each in self.demonstrations[: self._count]:
            demonstrations.check(each, self.options, self.steps)
        self._check_size()
        self._levels = None if self.demonstrations else LevelChooser(self.options, self.seed)
        self._make_locals()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(self._count)[index]]
        index = _checked_index(index, self._count)
        return self._make(index, 0, self.frames_in(index))

    def __iter__(self) -> Iterator[Frames]:
        return map(self.__getitem__, range(self._count))

    def __repr__(self) -> str:
        return f"<{self._count:,} {self.split} episodes of {self.task.name}, as {self.format}>"

    def __getstate__(self) -> bytes:
        """A DataLoader's workers get a copy, which may hold a lambda of the user's."""
        own = ("_local", "_policy_lock")
        return cloudpickle.dumps({k: v for k, v in vars(self).items() if k not in own})

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))
        self._make_locals()

    @property
    def action_names(self) -> tuple[str, ...]:
        return self.options.action_set.names

    @property
    def array_names(self) -> tuple[str, ...]:
        """The names of an episode's arrays."""
        return self._format.frames_key, self._format.actions_key, *self._keys[1:]

    def steps_in(self, index: int) -> int:
        """An episode's number of actions. Only demonstrations differ in this."""
        return self.steps or len(self.demonstrations[index].words)

    def frames_in(self, index: int) -> int:
        return self.steps_in(index) + self._format.has_last_frame

    def start(self, index: int) -> Start:
        """The `seed` and the `level` from which an env of this split plays the same episode."""
        return self._find_start(_checked_index(index, self._count))[0]

    def clip(self, index: int, first: int, length: int) -> Frames:
        """Entries `first` to `first + length - 1` of an episode. No other frames are drawn."""
        frames = self.frames_in(index := _checked_index(index, self._count))
        length = whole_number("length", length, 1, frames)
        first = whole_number("first", first, 0, frames - length)
        return self._make(index, first, first + length)

    def clips(self, length: int, stride: int = 1) -> "Clips":
        """Every clip of this many frames that starts at a multiple of `stride`."""
        return Clips(self, length, stride)

    def futures(self, index: int, at: int, futures: int | Sequence[Any] = 4) -> list[Frames]:
        """Episodes that are this one up to frame `at`, and then go different ways.

        `futures` is their number, or for each the actions to take from that frame on.
        """
        steps = self.steps_in(index := _checked_index(index, self._count))
        at = whole_number("at", at, 0, steps - 1)
        if not isinstance(futures, Sequence | np.ndarray):
            futures = [None] * whole_number("futures", futures, 1, 1 << 20)
        start, level = self._find_start(index)
        player = self._begin(index, start, level, at)
        player.skip_to(at + 1)
        past, made = player.script, []
        for number, given in enumerate(futures):
            seed = stable_hash("future", start.seed, at, number)
            if given is None and self.policy == "random":
                given = policies.random_actions(len(self.action_names), steps - at, seed)
            if given is not None and (np.ndim(given) == 0 or len(given) == 0):
                raise UsageError(f"Each future must be a list of actions, not {given!r:.80}.")
            script = Script.blank(steps if given is None else at + len(given))
            script.numbers[:at], script.controls[:at] = past.numbers[:at], past.controls[:at]
            player.begin(start, level, script)
            if given is None:
                explorer = self.policy if self.policy in EXPLORERS else "walker"
                player.use_explorer(str(explorer), seed, is_branch=True)
            else:
                policies.write_actions(script, at, given, player.actions)
            end = len(script.numbers) + self._format.has_last_frame
            made.append(self._record(player, level, 0, end))
        return made

    def _make(self, index: int, first: int, end: int) -> Frames:
        start, level = self._find_start(index)
        player = self._begin(index, start, level, min(end, self.steps_in(index)))
        return self._record(player, level, first, end)

    def _begin(self, index: int, start: Start, level: Level, needed: int) -> Player:
        """A player at the episode's start, which can play at least `needed` steps."""
        player, steps, policy = self._tools()[0], self.steps_in(index), self.policy
        seed = stable_hash("policy", start.seed)
        player.begin(start, level, script := Script.blank(steps))
        if self.demonstrations:
            numbers = self.demonstrations[index].action_numbers(self.action_names)[:steps]
            policies.write_actions(script, 0, numbers, player.actions)
        elif callable(policy):
            with self._policy_lock:  # A function may remember the episode that it is playing.
                policies.follow_function(player, needed, policy, self._shown)
            player.begin(start, level, script)
        elif policy == "shortest-path":
            policies.follow_reference(player, needed)
            player.begin(start, level, script)
        elif policy == "random":
            drawn = policies.random_actions(len(self.action_names), steps, seed)
            policies.write_actions(script, 0, drawn, player.actions)
        else:
            player.use_explorer(policy, seed)
        return player

    def _record(self, player: Player, level: Level, first: int, end: int) -> Frames:
        """Play on, and put the frames from `first` to before `end` in the format."""
        if "seen" in self._keys:  # The mask depends on every earlier frame.
            frames = player.draw_to(end, (*self._keys, *NEEDED_FOR_SEEN))
            config = self.options.render_config
            frames["seen"] = seen_before(frames, config, int(level[WIDTH]), int(level[HEIGHT]))
            frames = {name: a[first:].copy() if first else a for name, a in frames.items()}
        else:
            player.skip_to(first)
            frames = player.draw_to(end, self._keys)
        if not self._format.has_last_frame:
            player.skip_to(end + 1)  # The last frame's action is chosen as it is played.
        choices, script = len(self.action_names), player.script
        actions = script.numbers if choices else script.controls[:, :3]
        frames[self._format.frames_key] = frames["rgb"]
        aligned = self._format.align_actions(actions, choices, first, frames["reset"])
        frames[self._format.actions_key] = aligned
        return {name: frames[name] for name in self.array_names}

    def _find_start(self, index: int) -> tuple[Start, Level]:
        supply = self._tools()[1]
        if self._levels:
            number, level = self._levels.choose(index, supply)
            return Start(stable_hash("episode", self.seed, self.split, index), number), level
        start = demonstrations.start_of(self.demonstrations[index], self.options)
        return start, supply.take([(0, start.level)])[0]

    def _make_locals(self) -> None:
        self._local, self._policy_lock = threading.local(), threading.Lock()

    def _tools(self) -> tuple[Player, LevelSupply]:
        """Each thread, and each forked process, has a player and a supply of its own."""
        local = self._local
        if getattr(local, "process", None) != os.getpid():
            local.tools = Player(self.options, self._spaces), new_supply(self.options)
            local.process = os.getpid()
        return local.tools

    def _default_options(self, has_levels: bool) -> dict[str, Any]:
        """Where a dataset departs from an env, to be like the format's published data."""
        defaults: dict[str, Any] = {"cache_dir": False}
        defaults |= {key: FRAME_SIDE for key in ("width", "height") if key not in self.task.table}
        if self.format == "memory-maze" and self.task.id and self.task.scene.scenery == "blocks":
            defaults["look"] = MEMORY_MAZE
        if self.demonstrations:
            return defaults | demonstrations.env_options_of(self.demonstrations[0])
        if not has_levels:
            defaults["num_levels"] = 0  # Nothing is cached, so every episode can have a new level.
        if self.format == "teco" and not callable(self.policy):
            defaults["action_set"] = load_task("Teco-v0").table["action_set"]
        return defaults

    def _check_size(self) -> None:
        frame = sum(np.prod(box.shape) * box.dtype.itemsize for box in self._spaces.values())
        indices = range(self._count if self.steps is None else 1)
        if (size := int(frame) * max(map(self.frames_in, indices))) > memory_limit():
            raise UsageError(
                f"One episode would take {size / 1e9:,.0f} GB, which is more than this machine's "
                "memory. Lower steps, width or height."
            )


class Clips(Sequence[Frames]):
    """The clips of some episodes, in order. `Episodes.clips` makes it."""

    def __init__(self, episodes: Episodes, length: int, stride: int) -> None:
        # Only demonstrations differ in length. Otherwise the first episode stands for them all.
        self._repeats = 1 if episodes.steps is None else len(episodes)
        frames = np.array([episodes.frames_in(i) for i in range(len(episodes) // self._repeats)])
        self.episodes, self.length = episodes, whole_number("length", length, 1, int(frames.min()))
        self.stride = whole_number("stride", stride, 1, MAX_EPISODES)
        self._firsts = np.cumsum([0, *((frames - self.length) // self.stride + 1)])

    def __len__(self) -> int:
        return int(self._firsts[-1]) * self._repeats

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        repeat, index = divmod(_checked_index(index, len(self)), int(self._firsts[-1]))
        episode = int(np.searchsorted(self._firsts, index, side="right")) - 1
        first = (index - self._firsts[episode]) * self.stride
        return self.episodes.clip(repeat + episode, first, self.length)


def _checked_index(given: Any, count: int) -> int:
    if not -count <= (index := operator.index(given)) < count:
        raise IndexError(f"There are {count:,} items, so there is no item {index}.")
    return index % count


def _choose_keys(
    options: Options, usual: Sequence[str], asked: Sequence[str]
) -> tuple[tuple[str, ...], Spaces]:
    """An episode's keys besides its actions, and the spaces of the env's observations it needs."""
    task, keys = options.tasks[0], ["rgb"]
    for name in usual:
        with contextlib.suppress(UsageError):  # The task has no targets, or no plain layout.
            if name in OBSERVATIONS:
                OBSERVATIONS[name].space(options, task)
            keys.append(name)
    rules = task.ruleset.rules[0]
    if rules["pickups_to_end"] or rules["triggers"]["end"].any():
        keys += "reset", "terminal"
    keys += [one_of("observation", name, (*OBSERVATIONS, *EXTRAS)) for name in asked]
    needed = {*keys, *(NEEDED_FOR_SEEN if "seen" in keys else ())} & OBSERVATIONS.keys()
    spaces = observation_spaces(options.model_copy(update={"observations": tuple(needed)}))
    return tuple(dict.fromkeys(keys)), spaces
