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
from mazelab_agents.bonuses.registry import declaring_class
from mazelab_agents.config import FIELDS
from mazelab_agents.presets import Settings, checked_settings
from mazelab_agents.runs.plan import Run, plan_run
from mazelab_agents.settings import own_fields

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
    bonuses = {method: declaring_class(method) for method in names_in(methods or _DEFAULT_METHODS)}
    own = {method: {field.name for field in own_fields(bonus)} for method, bonus in bonuses.items()}
    for name in given:
        one_of("setting", name, [*FIELDS, *itertools.chain(*own.values())])

    runs: dict[Path, Run] = {}
    numbers = range(1, seeds + 1)
    for number, scenario, method in itertools.product(numbers, names_in(scenarios), bonuses):
        names = sorted(given.keys() & {*FIELDS, *own[method]} - {*SET_BY_SWEEP})
        values = {name: _values(name, given[name]) for name in names}
        for combination in itertools.product(*values.values()):
            settings = checked_settings(dict(zip(names, combination, strict=True)), bonuses[method])
            varied = [f"{n}={_as_name(settings[n])}" for n in names if len(values[n]) > 1]
            settings |= {"method": method, "scenario": scenario, "run_number": number}
            run = plan_run(workdir / ",".join(varied), settings)
            if runs.setdefault(run.folder.path, run).config != run.config:
                raise UsageError(f"Two runs would share {run.folder.path}. Rename a file or class.")
    return list(runs.values())


def _values(name: str, given: Any) -> list[Any]:
    if given == []:
        raise UsageError(f"The list of values for {name} is empty.")
    first = given[0] if isinstance(given, list) else None
    is_one_table = name == "action_set" and isinstance(first, list) and list not in map(type, first)
    return given if isinstance(given, list) and not is_one_table else [given]


def _as_name(value: object) -> str:
    """Safe in a folder's name, and different for different values."""
    plain = re.sub(r"[^\w.+-]+", "_", str(value))[-40:]
    digest = hashlib.sha256(ascii(value).encode()).hexdigest()[:6]
    return plain if plain == str(value) else f"{plain}-{digest}"
