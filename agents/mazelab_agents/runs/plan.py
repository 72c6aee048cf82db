"""From what the user asks for to a run: a new one, or the one that its folder already holds."""

import dataclasses
import importlib.util
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mazelab
from mazelab import UsageError
from mazelab_agents import presets
from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.bonuses.registry import bonus_class, declaring_class
from mazelab_agents.config import METHODS, RESUMABLE, Config
from mazelab_agents.core import saved_files
from mazelab_agents.core.inputs import Inputs, class_source, describe_inputs
from mazelab_agents.core.protocols import Json
from mazelab_agents.presets import Settings
from mazelab_agents.runs.folder import RunFolder
from mazelab_agents.runs.resources import free_cores, runs_that_fit
from mazelab_agents.settings import text

log = logging.getLogger(__name__)

# More learners make fewer, larger updates than the presets were tuned with.
_MOST_LEARNERS = 4
_FEWEST_UPDATES = 150


@dataclasses.dataclass(frozen=True)
class Run:
    config: Config
    folder: RunFolder
    given: list[str]  # the settings that the user chose, where the others came from a preset
    inputs: Inputs
    own_bonus: type[Bonus] | None = None  # where the method was given as a class
    source: bytes = b""  # and its code, where Python still has that

    def bonus_class(self) -> type[Bonus]:
        return self.own_bonus or bonus_class(self.config.method)

    def is_finished(self) -> bool:
        if not self.folder.result_file.exists():
            return False
        return self._recorded(self.folder.description()).updates >= self.config.updates

    def description(self, renderer: str) -> Json:
        return {
            "mazelab": mazelab.__version__,
            "renderer": renderer,
            "config": dataclasses.asdict(self.config),
            "given": self.given,
            "inputs": self.inputs,
        }

    def check(self) -> None:
        """Refuse a folder that holds another run, or this one with other files."""
        if (description := self.folder.description()) is None:
            return
        old, new = self._recorded(description).flat(), self.config.flat()
        recorded_inputs = description.get("inputs", {})
        changes = [
            f"its {key.replace('/', ' ')} has changed (the run's copy is {entry['copy']})"
            for key, entry in recorded_inputs.items()
            if entry["digest"] != self.inputs.get(key, entry)["digest"]
        ]
        # A file may move, and the folder's name already tells the methods and scenarios apart.
        free = {key.partition("/")[0] for key in recorded_inputs.keys() & self.inputs.keys()}
        if old["network"].rpartition(":")[2] != new["network"].rpartition(":")[2]:
            free.discard("network")
        has_checkpoint = bool(saved_files.checkpoints(self.folder.path))
        if has_checkpoint and new["num_timesteps"] > old["num_timesteps"]:
            free.add("num_timesteps")
        changes += [
            f"{name} was {old.get(name)!r}, now {new.get(name)!r}"
            for name in old | new
            if old.get(name) != new.get(name) and name not in free | RESUMABLE
        ]
        if changes:
            raise UsageError(
                f"{self.folder.path} holds another run: {'; '.join(changes)}. Repeat its settings "
                "and files to resume it, or choose another --workdir or --run_number."
            )

    @staticmethod
    def _recorded(description: Json | None) -> Config:
        assert description
        return Config(**description["config"])


def plan_run(workdir: Path, given: Mapping[str, Any], takes_free_cores: bool = False) -> Run:
    """Refuses what can be refused without making envs or networks, and writes nothing."""
    method, own_bonus = given.get("method", Config.method), None
    if isinstance(method, type) and issubclass(method, Bonus):
        own_bonus, method = method, f"{method.__module__}:{method.__name__}"
    method = Config(method=text("method", method)).method
    bonus = own_bonus or declaring_class(method)

    settings = presets.checked_settings({**given, "method": method}, bonus)
    folder = RunFolder.of(workdir, presets.naming(settings))
    if description := folder.description():
        settings.setdefault("learners", Config(**description["config"]).learners)
    elif takes_free_cores and "learners" not in settings:
        settings["learners"] = _usual_learners(presets.configure(settings, bonus), settings)
    values = presets.defaults(settings, bonus)
    if description:
        values |= _carried_over(description, values, settings, folder)
    config = presets.as_config(values | settings)
    chosen = description.get("given", []) if description else sorted(given)
    source = class_source(own_bonus) if own_bonus else b""
    run = Run(config, folder, chosen, describe_inputs(config, source), own_bonus, source)
    run.check()
    if description and run.inputs.keys() - description.get("inputs", {}).keys():
        log.warning("%s kept no copy of your files, so edits to them go unnoticed.", folder.path)
    return run


def _usual_learners(alone: Config, given: Settings) -> int:
    """The free cores, unless the user has shaped the batch, the bonus or the use of cores."""
    is_shaped = "num_env" in given or alone.method not in METHODS or alone.network != "compact"
    if (
        is_shaped
        or alone.threads != 1
        or alone.num_workers
        or not importlib.util.find_spec("mpi4py")
    ):
        return 1
    most = min(_MOST_LEARNERS, alone.updates // _FEWEST_UPDATES, runs_that_fit(alone))
    return min(most, free_cores()) if most > 1 else 1


def _carried_over(
    description: Json, today: Settings, given: Settings, folder: RunFolder
) -> Settings:
    """What the run took from the presets of its day. A flag that was dropped stays a change."""
    skipped = {*given, *description.get("given", ()), *RESUMABLE} - {"num_timesteps"}
    recorded = Config(**description["config"]).flat()
    kept = {name: value for name, value in recorded.items() if name not in skipped}
    usual = today | given | {"num_timesteps": recorded["num_timesteps"]}
    if unusual := [f"{name}={value!r}" for name, value in kept.items() if value != usual.get(name)]:
        log.warning(
            "%s keeps the settings that it began with: %s.", folder.path, ", ".join(unusual)
        )
    return kept
