"""From what the user asks for to a run: a new one, or the one that its folder already holds."""

import dataclasses
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mazelab
from mazelab import UsageError
from mazelab.support import memory_limit
from mazelab_agents.config import RESUMABLE, Config
from mazelab_agents.envs import load_wrappers
from mazelab_agents.inputs import (
    CODE,
    PARENTS,
    Inputs,
    code_file,
    describe_input,
    find_copy,
    identify,
    is_same,
    name_inputs,
)
from mazelab_agents.presets import configure, read_shared_settings
from mazelab_agents.registry import all_classes
from mazelab_agents.runs.folder import RunFolder, read_record_file
from mazelab_agents.storage import Json
from mazelab_agents.upgrade import RETIRED

log = logging.getLogger(__name__)

_BASE_BYTES = {"compact": 1.0e9, "original": 3.5e9}  # of TensorFlow, and of a ResNet


@dataclasses.dataclass(frozen=True)
class Run:
    config: Config
    folder: RunFolder
    given: list[str]  # the settings that the user chose, where the others came from a preset
    inputs: Inputs

    def is_finished(self) -> bool:
        if not (result := self.folder.result_file).exists():
            return False
        return Config.of(read_record_file(result)["config"]).updates == self.config.updates

    def describe(self) -> Json:
        """What the run records about itself, but for what only its envs can tell."""
        config, earlier = self.config, self.folder.description() or {}
        declared = [getattr(wrapper, "privileged", ()) for wrapper in load_wrappers(config)]
        privileged = set(config.labels).union(config.observations, *declared) - {"rgb"}
        # A run that was lengthened has followed another schedule than one that was always as long.
        last_length = earlier.get("config", config.flat())["num_timesteps"]
        lengths = {*earlier.get("earlier_lengths", ()), last_length}
        return {
            "mazelab": mazelab.__version__,
            "config": config.flat(),
            "given": self.given,
            "inputs": self.inputs,
            "labels": config.labels,
            "privileged": sorted(privileged),
            "retired": earlier.get("retired", {}),
            "earlier_lengths": sorted(lengths - {config.num_timesteps}),
        }

    def check(self) -> None:
        """Refuse a folder that holds another run, or this one with other files."""
        if (recorded := self.folder.description()) is None:
            return
        inputs = _update_digests(recorded, self.folder.path)
        # Only the digests that the run recorded can be compared.
        ours = {
            key: {k: v for k, v in self.inputs[key].items() if k in inputs[key]}
            for key in inputs.keys() & self.inputs.keys()
        }
        old, new = identify(Config.of(recorded["config"]), inputs), identify(self.config, ours)
        can_go_on = new["num_timesteps"] > old["num_timesteps"] and self.folder.checkpoints()
        if can_go_on or self.is_finished():
            del old["num_timesteps"]
        changes = [
            f"its {key.replace('/', ' ')} has changed (the run's copy is {inputs[key]['copy']})"
            for key in ours
            if not is_same(inputs[key], ours[key])
        ] or [f"{k} was {old[k]!r}, now {new.get(k)!r}" for k in old if old[k] != new.get(k)]
        if changes:
            raise UsageError(
                f"{self.folder.path} holds another run: {'; '.join(changes)}. Repeat its settings "
                "and files to resume it, or choose another --workdir or --run_number."
            )


def plan_run(workdir: Path, given: Mapping[str, Any]) -> Run:
    """Refuses what can be refused without making envs or networks, and writes nothing."""
    retired = [name for name in RETIRED if given.get(name)]
    given = {name: value for name, value in given.items() if name not in RETIRED}
    shared = read_shared_settings(given)[0]
    folder = RunFolder.of(workdir, Config.of(shared))
    recorded = folder.description()
    if retired and not (recorded and recorded["retired"]):
        raise UsageError(f"{retired[0]} no longer exists: {RETIRED[retired[0]]}. Leave it out.")
    if not recorded:
        config = configure(given)
        return Run(config, folder, sorted(given), _describe_inputs(config))

    # The run keeps what it took from the presets of its day. A flag that is dropped is a change.
    old = Config.of(recorded["config"]).flat()
    dropped = {*recorded["given"], *RESUMABLE} - {"num_timesteps", "learners"}
    base = {name: value for name, value in old.items() if name not in dropped}
    copies = _find_copies(recorded, {**base, **given, **shared}, folder.path)
    config = configure(given, base, copies)
    run = Run(config, folder, recorded["given"], _describe_inputs(config))
    run.check()
    usual = old
    if not config.init_from:
        usual = configure(given, {"learners": config.learners}, config.sources).flat()
    unsaid = [k for k in base if k not in (*given, "num_timesteps")]
    if kept := [f"{k}={old[k]!r}" for k in unsaid if old[k] != usual.get(k, old[k])]:
        log.warning("%s keeps the settings that it began with: %s.", folder.path, ", ".join(kept))
    for name in recorded["retired"]:
        log.warning("%s began with %s. From here on, %s.", folder.path, name, RETIRED[name])
    if run.inputs.keys() - recorded["inputs"].keys():
        log.warning("%s kept no copy of your files, so edits to them go unnoticed.", folder.path)
    return run


def bytes_needed(config: Config) -> int:
    return int(sum(_estimate_bytes(config).values()))


def runs_that_fit(config: Config) -> int:
    """How many such runs the memory holds at once. Refuses if it holds none."""
    needed, limit = bytes_needed(config), memory_limit()
    if needed > limit:
        part, size = max(_estimate_bytes(config).items(), key=lambda item: item[1])
        raise UsageError(
            f"This run needs about {needed / 1e9:,.1f} GB of memory, and there are "
            f"{limit / 1e9:,.1f} GB. It takes {size / 1e9:,.1f} GB for {part}."
        )
    return limit // needed


def _estimate_bytes(config: Config) -> dict[str, float]:
    c = config.share()
    images = len({*c.observations, *c.labels} & {"depth", "segmentation", "top_down"})
    step = (9 * c.frame_stack + 12 * images) * c.width * c.height + 64 * c.epochs
    sizes = {
        "its learners (lower --learners)": _BASE_BYTES[c.bonus_network],
        "its rollout (lower --num_env or --rollout_steps)": step * (c.batch_size + c.num_env),
    }
    for part in all_classes(c).values():
        sizes |= part.bytes_needed(c)
    return {advice: size * config.learners for advice, size in sizes.items()}


def _describe_inputs(config: Config) -> Inputs:
    return {key: describe_input(key, source) for key, source in config.sources.items()}


def _find_copies(recorded: Json, settings: Json, folder: Path) -> Json:
    """A run reads its copy of a file that is gone, and of a parent, which may have trained on."""
    old, new = (name_inputs(Config.of(each).flat()) for each in (recorded["config"], settings))
    copies = {}
    for key, entry in recorded["inputs"].items():
        original, is_code = old[key], key.partition("/")[0] in CODE
        file = code_file(original) if is_code else os.path.expanduser(original)
        is_gone = file and not os.path.exists(file)
        if str(new.get(key)) == original and (is_gone or key in PARENTS):
            copies[key] = find_copy(key, original, entry, folder)
    return copies


def _update_digests(recorded: Json, folder: Path) -> Inputs:
    """Format 2 hashed tasks and looks in another way, so those are hashed again from the copies."""
    return {
        key: entry | {"digest": describe_input(key, str(folder / entry["copy"]))["digest"]}
        if entry.get("is_old")
        else entry
        for key, entry in recorded["inputs"].items()
    }
