"""Presets, and how a run's settings are put together from them and the user's own."""

import logging
import math
import os
from collections.abc import Mapping
from typing import Any

import mazelab
from mazelab import UsageError
from mazelab.support import one_of, read_action_table
from mazelab_agents.config import FIELDS, Config, Settings, check_values, is_task_file, short_name
from mazelab_agents.envs import find_actions, find_opposites, load_tasks
from mazelab_agents.inputs import CODE, Sources, code_file, find_copy, list_inputs
from mazelab_agents.parts import has_hook, settings_schema
from mazelab_agents.registry import all_classes, part_classes, part_schemas
from mazelab_agents.saved import find_agent, run_folder_of

log = logging.getLogger(__name__)

_ADAM = {"muon_scale": 0.0, "weight_decay": 0.0}
_PRESETS: dict[str, Settings] = {
    "fast": {},  # is the settings' own defaults
    "standard": {
        **_ADAM,
        "width": 64,
        "height": 64,
        "network": "conv",
        "hidden_units": 512,
        "memory_units": 256,
        "learning_rate": 5e-4,
        "patch_width": 8,
        "patch_height": 8,  # for the bonuses' networks
    },
    "paper": {
        **_ADAM,
        "anneal_entropy": False,
        "balance_weight": 0.0,
        "forward_bias": 0.0,
        "width": 160,
        "height": 120,
        "network": "original",
        "hidden_units": 512,
        "threads": 0,
        "memory_units": 256,
        "sequence_length": 64,
        "embedding_size": 512,
        "num_env": 12,
        "rollout_steps": 256,
        "epochs": 4,
        "minibatches": 4,
        "stagger": False,
        "learning_rate": 2.5e-4,
        "entropy_weight": 0.0020535,
        "clip": 0.1,
        "anneal_clip": True,
        "clip_value": True,
        "task_scale": 1.0,
        "bonus_scale": 0.0301724,
        "icm_batches": 16,
        "icm_batch_size": 768,
        "r_history": 60_000,
        "r_interval": 60_000,
        "r_warmup": 60_000,
        "r_learning_rate": 1e-3,
        # A round is 10 epochs of a pair for every 4 frames of history, and a batch is 64 pairs.
        "r_batches": 28_125,
        "r_batch_size": 32,
        "r_offline_steps": 2_500_000,
        "r_offline_batches": 200_000,
        "eval_interval": 76_800,
        "eval_episodes": 12,
        "final_episodes": 12,
    },
}
_PAPER_PPO = {"learning_rate": 1.9307e-4, "entropy_weight": 0.0010941}
# Those of `fast` were chosen on validation levels.
_BY_METHOD: dict[tuple[str, str], Settings] = {
    ("fast", "ppo_plus_ec"): {"bonus_scale": 0.015, "r_history": 1024},
    ("fast", "ppo_plus_eco"): {"bonus_scale": 0.015},
    ("fast", "ppo_plus_grid_oracle"): {"bonus_scale": 0.15},
    ("fast", "ppo_plus_icm"): {"bonus_scale": 0.002},
    ("fast", "ppo_plus_rnd"): {"bonus_scale": 0.01},
    ("fast", "ppo_plus_e3b"): {"e3b_ridge": 1.0},
    ("fast", "ppo_plus_map"): {
        "entropy_weight": 0.02,
        "gae_lambda": 0.9,
        "bonus_scale": 0.3,
        "patch_features": 8,
        "num_env": 128,
    },
    ("paper", "ppo"): _PAPER_PPO,
    ("paper", "ppo_plus_ec"): {"r_learning_rate": 1e-4, "r_history": 10_000},
    ("paper", "ppo_plus_grid_oracle"): {"entropy_weight": 0.0066117, "bonus_scale": 0.0524691},
    ("paper", "ppo_plus_icm"): _PAPER_PPO | {"bonus_scale": 0.01},
}
_BORDER_SHADE = 0.7  # of a cued target's colour, as in Memory Maze
# What shapes a policy's weights or gives them their meaning, and so passes on with `init_from`.
_INHERITED = (
    *("network", "recurrent", "map", "width", "height", "observations", "frame_stack"),
    *("action_set", "action_repeat", "patch_width", "patch_height", "patch_features"),
    *("hidden_units", "memory_units", "embedding_size", "bonus_network", "head_units"),
    "histogram",
)


def configure(
    given: Mapping[str, Any], base: Settings | None = None, sources: Sources | None = None
) -> Config:
    """A run's settings: those given, over any `base`, over the defaults that follow from both.

    `sources` says where to read inputs instead of the places that the settings name.
    """
    chosen, classes = read_shared_settings(given)
    chosen, parent = (base or {}) | chosen, {}
    if chosen.get("init_from") and not base:
        parent = _read_parent(chosen["init_from"])
    preset, method = (chosen.get(name, FIELDS[name].default) for name in ("preset", "method"))
    values = Config().flat() | _PRESETS[preset] | _BY_METHOD.get((preset, method), {})
    values |= {"seed": chosen.get("run_number", 1), "overlap": bool(chosen.get("num_workers"))}
    values |= {name: parent[name] for name in _INHERITED if name in parent}
    values["map"] |= method == "ppo_plus_map"
    if not parent and (values | chosen)["network"] == "original":
        values["bonus_network"] = "original"
    if path := given.get("r_networks_path"):
        chosen["r_networks_path"] = str(path)
    sources = list_inputs(values | chosen) | classes | (sources or {})

    config = Config.of(values | chosen, sources=sources)
    schemas = part_schemas(config)
    for name in given:
        one_of("setting", name, [*FIELDS, *schemas])
    for schema in dict.fromkeys(schemas.values()):
        chosen |= check_values(schema, given)
    values = {name: s.model_fields[name].default for name, s in schemas.items()} | values
    for part in part_classes(config).values():
        values |= {k: parent[k] for k in settings_schema(part).model_fields if k in parent}

    tasks = load_tasks(config)
    if preset == "paper" and all(task.score == "coverage" for task in tasks):
        values["memory_replacement"] = "fifo"
    if (learners := config.learners) > 1 and "num_env" not in given:
        # Each learner has a lone one's envs, so updates are fewer and take longer steps. A pair
        # needs twice the policy's rate to keep up. Beyond that, the usual square root is safer.
        values["num_env"] *= learners
        values["learning_rate"] *= math.sqrt(2 * learners)
        values["r_learning_rate"] *= math.sqrt(learners)
        values["r_warmup"] = max(values["r_warmup"] // learners, values["r_interval"])
    values |= _fit_memories(config, tasks, parent)
    if all(task.targets for task in tasks) and preset == "fast":
        values["task_scale"] *= 10  # A cued target pays 1, where a goal pays 10.
    is_own = config.generator or config.wrapper
    is_symmetric = not is_own and all(task.is_symmetric for task in tasks)
    has_opposites = find_opposites(find_actions(config)) is not None
    values["balance_weight"] *= is_symmetric and has_opposites
    if chosen.get("balance_weight") and not has_opposites:
        raise UsageError("balance_weight needs a mirror image of every action.")
    can_tie = config.noisy_tv == "none" and parent.get("mirrored", True) and preset == "fast"
    values["mirrored"] = is_symmetric and can_tie
    if (values | chosen)["mirrored"] and (obstacle := _find_obstacle_to_tie(config)):
        if given.get("mirrored") and not base:
            log.warning("Left and right are not tied, because %s.", obstacle)
        chosen["mirrored"] = False

    labels = {label for part in all_classes(config).values() for label in part.privileged}
    config = Config.of(values | chosen, sources=sources, labels=tuple(sorted(labels)))
    config.check()
    if config.map and not base and config.map_side < (side := covering_map_side(config, 16)):
        raise UsageError(f"map_side must be at least {side}, or the map would wrap in this maze.")
    return config


def read_shared_settings(given: Mapping[str, Any]) -> tuple[Settings, Sources]:
    """Check those that every run has, and spell each one way. Classes are given names."""
    values, classes = {name: given[name] for name in given if name in FIELDS}, {}

    def name_of(key: str, value: Any) -> Any:
        if not callable(value):
            return value
        classes[key] = value
        return f"{value.__module__}:{getattr(value, '__name__', type(value).__name__)}"

    for name in values.keys() & {"observations", "wrapper"}:
        values[name] = values[name] if isinstance(values[name], list | tuple) else [values[name]]
    for name in values.keys() & CODE:
        if name == "wrapper":
            values[name] = [name_of(f"{name}/{n}", v) for n, v in enumerate(values[name])]
        else:
            values[name] = name_of(name, values[name])
    if "scenario" in values:
        values["scenario"] = canonical_scenario(values["scenario"])
    actions = values.get("action_set")
    if isinstance(actions, os.PathLike) or (isinstance(actions, str) and is_action_file(actions)):
        values["action_set"] = read_action_table(actions)
    values = check_values(Config, values)
    if values.get("recurrent") in (True, "none", ""):
        values["recurrent"] = "gru" if values["recurrent"] is True else False
    return values, classes


def is_action_file(value: str) -> bool:
    return bool(value) and not value.isidentifier()


def canonical_scenario(value: Any) -> str | tuple[str, ...]:
    """From what a user gives: any name that `task_id` takes, a file, or several joined by +."""
    given = value if isinstance(value, list | tuple) and value else [value]
    if not all(isinstance(each, str | os.PathLike) for each in given):
        raise UsageError(f"scenario must be a task's name or file, or a list, not {value!r:.80}.")
    names = list(map(os.fspath, given))
    if len(names) == 1 and not os.path.isfile(os.path.expanduser(names[0])):
        names = names[0].split("+")
    for number, name in enumerate(names):
        if not is_task_file(name):  # The original launcher's names are the runs' folders'.
            short = mazelab.task_id(name).removeprefix("MazeLab-").removesuffix("-v0").lower()
            names[number] = "sparseplusdoors" if short == "sparsedoors" else short
        elif not short_name(name).strip(". "):
            raise UsageError(f"The name of {name} cannot be a folder's. Rename the file.")
    if len(set(map(short_name, names))) < len(names):
        raise UsageError(f"The tasks of a mix need different names, unlike {', '.join(names)}.")
    return tuple(names) if len(names) > 1 else names[0]


def covering_map_side(config: Config, least: int = 32) -> int:
    """The power of 2 that holds the floor of every task. A generator's is checked as it plays."""
    sides = [max(task.size) - 2 for task in load_tasks(config) if not config.generator]
    return 2 ** math.ceil(math.log2(max([least, *sides])))


def _fit_memories(config: Config, tasks: list[Any], parent: Settings) -> Settings:
    """What the map and the places must know of the camera and the body."""
    values, scene, rules = Settings(), tasks[0].scene, tasks[0].rules
    if config.map:
        values |= {"map_side": covering_map_side(config), "map_field_of_view": scene.field_of_view}
        # A parent's network has an output for each of its own cues.
        values["map_cues"] = parent["map_cues"] if parent.get("map") else _list_cues(tasks)
    if config.recurrent == "places":
        values |= {"places_field_of_view": scene.field_of_view, "places_movement": rules.movement}
        ticks = (config.action_repeat or tasks[0].action_repeat) * rules.pace
        values |= {"places_ticks": max(round(ticks), 1), "sequence_length": 1}
    return values


def _list_cues(tasks: list[Any]) -> str:
    """The colours of the tasks' borders, in hexadecimal."""
    colours = (colour for task in tasks for colour in task.targets.values())
    borders = (bytes(int(_BORDER_SHADE * value) for value in colour) for colour in colours)
    return " ".join(dict.fromkeys(border.hex() for border in borders))


def _find_obstacle_to_tie(config: Config) -> str | None:
    if find_opposites(find_actions(config)) is None:
        return "some action has no mirror image"
    if config.wrapper or not set(config.observations) <= {"rgb", "depth", "segmentation"}:
        return "only the env's own images can be mirrored"
    untied = (each for each in part_classes(config).values() if not has_hook(each, "tie"))
    return next((f"{part.__name__} cannot be mirrored" for part in untied), None)


def _read_parent(source: str) -> Settings:
    """Its settings, with its own copies in place of the files that define its policy."""
    file, (record, _) = find_agent(source)
    settings = Config.of(record["config"]).flat()
    for name in {"network", "recurrent"} & record["inputs"].keys():
        if code_file(settings[name]):
            entry = record["inputs"][name]
            settings[name] = find_copy(name, settings[name], entry, run_folder_of(file))
    return settings
