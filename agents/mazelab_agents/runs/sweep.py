"""The runs of a sweep: every combination of its methods, scenarios, settings and seeds."""

import hashlib
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mazelab import UsageError
from mazelab.support import one_of
from mazelab_agents.config import FIELDS, Config, Settings, check_values
from mazelab_agents.registry import find_schemas
from mazelab_agents.runs.plan import Run, plan_run

SET_BY_SWEEP = ("method", "scenario", "run_number", "seed")

_DEFAULT_METHODS = ("ppo", "ppo_plus_ec", "ppo_plus_eco", "ppo_plus_grid_oracle", "ppo_plus_icm")


def names_in(words: Sequence[str]) -> list[str]:
    """Names are apart by spaces or by commas, but the path of a file keeps its commas."""
    names: list[str] = []
    for word in words:
        paths = word, word.rpartition(":")[0], *word.split("+")  # a task, a class, or a mix
        is_path = any(os.path.isfile(os.path.expanduser(path)) for path in paths if "," in path)
        names += [word] if is_path else filter(None, word.split(","))
    return list(dict.fromkeys(names))


def plan_sweep(
    workdir: Path,
    methods: Sequence[str] | None,
    scenarios: Sequence[str],
    seeds: int,
    given: Settings,
) -> list[Run]:
    """A list gives a setting several values, and each combination of those has its own folder."""
    if "seed" in given:
        raise UsageError("A sweep seeds each run with its number: remove the seed setting.")
    lists = {name: _values(name, given[name]) for name in sorted(given.keys() - {*SET_BY_SWEEP})}
    shared = {name: values for name, values in lists.items() if name in FIELDS}
    shared["method"] = names_in(methods or _DEFAULT_METHODS)
    variants, known = [], set(FIELDS)
    for chosen in _combine(shared):  # A part's own settings go only to the runs that have it.
        parts = [(name, str(chosen.get(name))) for name in ("method", "network", "recurrent")]
        schemas = {k: schema for part in parts for k, schema in find_schemas(*part).items()}
        known |= schemas.keys()
        for own in _combine({name: lists[name] for name in lists if name in schemas}):
            numbers = {k: v for k, v in chosen.items() if not isinstance(v, str)}
            shown = chosen | check_values(Config, numbers)
            shown |= {k: check_values(schemas[k], own)[k] for k in own}
            varied = [f"{k}={_as_name(shown[k])}" for k in lists if k in shown and lists[k][1:]]
            variants.append((",".join(varied), chosen | own))
    for name in given:
        one_of("setting", name, sorted(known))

    runs: dict[Path, Run] = {}
    combinations = itertools.product(range(1, seeds + 1), names_in(scenarios), variants)
    for number, scenario, (folder, settings) in combinations:
        run = plan_run(workdir / folder, settings | {"scenario": scenario, "run_number": number})
        if runs.setdefault(run.folder.path, run).config != run.config:
            raise UsageError(f"Two runs would share {run.folder.path}. Rename a file or class.")
    return list(runs.values())


def _combine(lists: dict[str, list[Any]]) -> list[Settings]:
    return [dict(zip(lists, each, strict=True)) for each in itertools.product(*lists.values())]


def _values(name: str, given: Any) -> list[Any]:
    """Where a setting's value is itself a list, only a list of lists gives it several."""
    if given == []:
        raise UsageError(f"The list of values for {name} is empty.")
    first = given[0] if isinstance(given, list) else None
    is_one_table = name == "action_set" and isinstance(first, list) and list not in map(type, first)
    is_one_list = name in ("observations", "wrapper") and isinstance(first, str)
    return given if isinstance(given, list) and not (is_one_table or is_one_list) else [given]


def _as_name(value: object) -> str:
    """Safe in a folder's name, and different for different values."""
    plain = re.sub(r"[^\w.+-]+", "_", str(value))[-40:]
    digest = hashlib.sha256(ascii(value).encode()).hexdigest()[:6]
    return plain if plain == str(value) else f"{plain}-{digest}"
