"""Read a DeepMind Lab level's name and `config` as one of MazeLab's tasks."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from mazelab.catalog import CUSTOM, task_files
from mazelab.env.options import Options, read_options
from mazelab.errors import LabError, UsageError
from mazelab.level.generators.maze import Maze
from mazelab.level.plan import CELL
from mazelab.level.source import MAX_LEVELS, FixedMap
from mazelab.sim.state import TICKS_PER_SECOND
from mazelab.support.checks import one_of, whole_number
from mazelab.task.definition import Task
from mazelab.task.load import built_in

_FOLDER = "contributed/dmlab30/"
_ENGINE = {"width": "320", "height": "240", "fps": "60", "mixerSeed": "0"}
_RATES = [str(fps) for fps in range(1, TICKS_PER_SECOND + 1) if TICKS_PER_SECOND % fps == 0]
# The mixer seeds that IMPALA and episodic-curiosity evaluate with.
_SPLITS = {0: "train", 0x2B79ED94: "valid", 0x600D5EED: "test"}

# Each key's field in a task file, by how the names of the levels that take it begin.
_PARAMETERS = {
    "": {"episodeLengthSeconds": "rules.seconds"},
    "explore": {
        "mazeWidth": "level.width",
        "mazeHeight": "level.height",
        "roomCount": "level.max_rooms",
        "roomMinSize": "level.min_room_size",
        "roomMaxSize": "level.max_room_size",
        "spawnCount": "level.spawns_per_room",
        "objectCount": "level.objects_per_room",
        "extraConnectionProbability": "level.extra_connections",
        "hasDoors": "level.doors",
        "maxVariations": "level.variations",
    },
    "explore_goal": {"minGoalDistance": "rules.min_goal_distance"},
    "explore_obstructed": {"minGoalDistance": "rules.min_goal_distance"},
    "explore_object_locations": {"rewardDensity": "rules.object_share"},
    "explore_object_rewards": {
        "pickupDensity": "rules.object_share",
        "categoryCount": "rules.object_categories",
        "goodCategoryReward": "rules.good_reward",
        "badCategoryReward": "rules.bad_reward",
    },
}
_LAYERS = ("overrideEntityLayer", "overrideVariationsLayer")

# Where the original's (0, 0) lies in MazeLab's level, and the height of its floor, in units.
_ORIGINS = {
    "rooms_watermaze": (950, 950, 16),
    "rooms_select_nonmatching_object": (400, 400, 0),
    "rooms_exploit_deferred_effects_train": (400, 400, 0),
    "rooms_exploit_deferred_effects_test": (400, 400, 0),
    "seekavoid_arena_01": (700, 900, 0),
}

# MazeLab plays only these values, which are the original's defaults.
_FIXED = {
    "appendCommand": "",
    "botCount": "0",
    "client": "false",
    "decalFrequency": "0.1",
    "decalScale": "1",
    "doorsClosed": "0.5",
    "enableCameraMovement": "false",
    "gadgetSelect": "false",
    "gadgetSwitch": "false",
    "quickRestart": "true",
    "server": "false",
    "spawnEntity": "P",
    "useSkybox": "true",
    "wallDecoration": "",
}
# These change nothing that the original shows or pays on these levels either.
_WITHOUT_EFFECT = (
    *("allowHoldOutLevels", "datasetPath", "gpuDeviceIndex", "invocationMode", "levelGenerator"),
    *("playerId", "players", "randomSeed", "logLevel", "logToStdErr", "vmMode", "use_pbos"),
    *("localLevelCache", "globalLevelCache", "nativeApp", "playerName", "port", "serverPort"),
    *("hasAltCameras", "maxAltCameraWidth", "maxAltCameraHeight", "textureRandomization"),
    *("minimalUI", "reducedUI"),  # These choose a status bar, and MazeLab draws none.
)


class Settings:
    """`config` has every value as text. `params` has those of the level's own, defaults too."""

    def __init__(self, level: str, config: Mapping[str, object]) -> None:
        self.level = level
        self.config = {key: str(value) for key, value in config.items()}
        try:
            self._read(dict(self.config))
        except UsageError as error:
            raise LabError(str(error)) from None

    def start_of(self, seed: int) -> tuple[int, int]:
        """The env's own seed and level number, for the seed that `Lab.reset` was given."""
        seed = (seed + (1 << 31) * (seed < 0)) % (1 << 32)  # as the original cuts it
        mixer = 0 if self._mixer in _SPLITS else self._mixer
        # The odd factor keeps the levels of neighbouring mixer seeds far apart.
        return mixer << 32 | seed, (seed + mixer * 0x278DDE6D) % MAX_LEVELS

    def find_origin(self) -> tuple[int, int, int]:
        """A map's own corner is its origin, whether or not a wall was added around it."""
        task = self.options.tasks[0]
        offset = task.generator.drawn.offset if isinstance(task.generator, FixedMap) else (0, 0)
        return _ORIGINS.get(task.original, (CELL * offset[0], CELL * offset[1], 0))

    def _read(self, config: dict[str, str]) -> None:
        task = _task_of(self.level, config.pop("levelDirectory", ""))
        self.is_maze = isinstance(task.generator, Maze)
        fields = {
            key: field
            for prefix, keys in _PARAMETERS.items()
            if task.original.startswith(prefix)
            for key, field in keys.items()
        }
        defaults = {key: _default(task, field) for key, field in fields.items()}
        defaults |= dict.fromkeys(_LAYERS, "") if self.is_maze else {}
        _check_keys(config, [*_ENGINE, *defaults], task)
        self.params = {key: config.get(key, value) for key, value in defaults.items()}

        engine = {key: _parse(config.get(key, value)) for key, value in _ENGINE.items()}
        fps = int(one_of("fps", str(engine["fps"]), _RATES))
        self.ticks_per_frame = TICKS_PER_SECOND // fps
        self._mixer = whole_number("mixerSeed", engine["mixerSeed"], 0, (1 << 32) - 1)
        self.layout, self.variations = _overrides(*(config.get(key, "") for key in _LAYERS))
        self.options = self._options(task, fields, engine)

    def _options(self, task: Task, fields: dict[str, str], engine: dict[str, object]) -> Options:
        table = task.table | {section: dict(task.table[section]) for section in ("level", "rules")}
        for key in fields.keys() & self.config.keys():
            section, name = fields[key].split(".")
            table[section][name] = _parse(self.config[key])
        if table["rules"].get("object_categories") == 0:
            raise UsageError("categoryCount must be at least 1.")
        if self.layout:  # With floor as dots, no space can be taken for padding.
            drawn = re.sub(r"[^*PGAHI\n]", ".", self.layout)
            table["level"] = {"map": f"{drawn}[variations]\n{self.variations}"}
        given = {
            "task": table,
            "width": engine["width"],
            "height": engine["height"],
            "split": _SPLITS.get(self._mixer, "train"),
            "look": "lab",
            "cache_dir": False,  # Programs draw seeds from 2**31, so few levels would come again.
        }
        try:
            return read_options(CUSTOM, given)
        except UsageError as error:
            message = str(error)
            for key, field in fields.items():
                message = message.replace(field, key)
            raise UsageError(message) from None


def _task_of(level: str, directory: str) -> Task:
    tasks = {task.original: task for task in map(built_in, task_files()) if task.original}
    name = str(PurePosixPath(directory, str(level))).removeprefix(_FOLDER).removesuffix(".lua")
    if name not in tasks:
        raise UsageError(f"Level not found: {name!r}. MazeLab has {', '.join(sorted(tasks))}.")
    return tasks[name]


def _default(task: Task, field: str) -> str:
    section, name = field.split(".")
    value = getattr(task.rules if section == "rules" else task.generator, name)
    return str(value).lower().removesuffix(".0")


def _check_keys(config: Mapping[str, str], supported: list[str], task: Task) -> None:
    for key, text in config.items():
        if key not in _FIXED:
            one_of(f"{task.original} setting", key, [*supported, *_WITHOUT_EFFECT])
        elif text != "None" and _parse(text) != _parse(_FIXED[key]):  # Shimmy sends str(None).
            raise UsageError(f"MazeLab supports {key} only as {_FIXED[key]!r}, not {text!r}.")


def _parse(text: str) -> object:
    """A boolean, a number, or else the text itself."""
    if (word := text.strip().lower()) in ("true", "false"):
        return word == "true"
    try:
        number = float(int(word, 16) if word.startswith("0x") else word)
    except (ValueError, OverflowError):
        return text
    return int(number) if number.is_integer() else number


def _overrides(entities: str, variations: str) -> tuple[str, str]:
    """Both layers as the original reads them: without empty lines, and filled to a rectangle."""
    rows, letters = ([row for row in layer.splitlines() if row] for layer in (entities, variations))
    if letters and not rows:
        raise UsageError("overrideVariationsLayer needs overrideEntityLayer.")
    width = max(map(len, rows), default=0)
    letters = [re.sub("[^A-Z]", ".", row) for row in (letters + [""] * len(rows))[: len(rows)]]
    return (
        "".join(row.ljust(width, "*") + "\n" for row in rows),
        "".join(row[:width].ljust(width, ".") + "\n" for row in letters),
    )
