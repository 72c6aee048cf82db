"""The options that only a vector env has."""

import itertools
from dataclasses import dataclass
from typing import Any

from gymnasium.vector import AutoresetMode

from mazelab.env.lender import SLOTS
from mazelab.env.options import Options
from mazelab.env.spaces import observation_boxes
from mazelab.errors import UsageError
from mazelab.support.checks import flag, one_of, real_number, whole_number
from mazelab.support.processes import available_cores, memory_limit

VECTOR_DEFAULTS: dict[str, Any] = {
    "num_threads": None,
    "num_workers": 0,
    "num_groups": 1,
    "autoreset_mode": AutoresetMode.NEXT_STEP,
    "copy": True,
    "worker_timeout": 10.0,
}
_STATE_BYTES = 8_000  # an env, its level and the next one, apart from their cells
_BYTES_PER_CELL = 24


@dataclass(frozen=True)
class VectorOptions:
    count: int
    threads: int
    workers: int
    groups: tuple[slice, ...]
    autoreset_mode: AutoresetMode
    copy: bool
    worker_timeout: float


def read_vector_options(num_envs: Any, given: dict[str, Any], options: Options) -> VectorOptions:
    values = VECTOR_DEFAULTS | given
    count = whole_number("num_envs", num_envs, 1)
    options.check_count(count)
    groups = whole_number("num_groups", values["num_groups"], 1, count)
    threads = available_cores() if values["num_threads"] is None else values["num_threads"]
    chosen = VectorOptions(
        count=count,
        threads=whole_number("num_threads", threads, 1, 1024),
        # A worker takes a part of every group, so more would have nothing to do.
        workers=min(whole_number("num_workers", values["num_workers"], 0, 1024), count // groups),
        groups=split_evenly(slice(0, count), groups),
        autoreset_mode=_autoreset_mode(values["autoreset_mode"]),
        copy=flag("copy", values["copy"]),
        worker_timeout=real_number("worker_timeout", values["worker_timeout"], 0.1, 1e6),
    )
    _check_memory(chosen, options)
    return chosen


def split_evenly(whole: slice, parts: int) -> tuple[slice, ...]:
    edges = [whole.start + (whole.stop - whole.start) * part // parts for part in range(parts + 1)]
    return tuple(itertools.starmap(slice, itertools.pairwise(edges)))


def _autoreset_mode(value: Any) -> AutoresetMode:
    if isinstance(value, AutoresetMode):
        return value
    spelled = str(value).lower().replace("-", "").replace("_", "")
    for mode in AutoresetMode:
        if spelled == mode.value.lower():
            return mode
    return one_of("autoreset_mode", value, [mode.value for mode in AutoresetMode])


def _check_memory(vector: VectorOptions, options: Options) -> None:
    frame = sum(box.low.nbytes for box in observation_boxes(options).values())
    designs = [task.generator for task in options.tasks]
    cells = max(getattr(each, "width", 0) * getattr(each, "height", 0) for each in designs)
    copies = len(SLOTS) + (vector.workers > 0) if vector.copy else 1
    copies += options.reshapes_rgb
    needed = vector.count * (copies * frame + _STATE_BYTES + _BYTES_PER_CELL * cells)
    if needed > memory_limit():
        raise UsageError(
            f"{vector.count:,} envs at {options.width}×{options.height} need "
            f"{needed / 1e9:,.1f} GB, over the memory limit of {memory_limit() / 1e9:,.1f} GB. "
            "Lower num_envs or the frame size."
        )
