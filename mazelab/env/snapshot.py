"""Snapshots: the whole state of some envs, levels and random streams included, as bytes.

header  magic, version, env count, the first task's fingerprint, the body's checksum
body    zlib of:
        the length of the metadata; the metadata, as JSON
        per env: agent, level, entities, door openings, door holds, visited bins, stacked frames

The metadata has "records": the fields of an agent and of an entity. It may also have "tasks" (after
the first: a fingerprint, or the name and table of one that `set_next` added), "maps" (those set for
the next reset, by env) and "stack" (its layout). Version 2 had the two records' sizes before the
length, in place of their fields. Version 1 had no sizes, metadata or frames.
"""

import base64
import hashlib
import io
import json
import math
import struct
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mazelab.env.frame_stack import rgb_shape
from mazelab.env.options import Options
from mazelab.env.schedule import TaskSet
from mazelab.errors import UsageError
from mazelab.level import layout
from mazelab.level.plan import Plan
from mazelab.sim import state
from mazelab.sim.migrate import STORED_RECORDS, upgrade_agents, upgrade_entities
from mazelab.sim.saved import EnvState, is_possible
from mazelab.task.definition import Task
from mazelab.task.load import task_from_table

_MAGIC = b"MAZESNAP"
_VERSION = 3
_HEADER = struct.Struct("<8sII8s8s")
_LENGTH = struct.Struct("<I")
_MAX_ENV_BYTES = 1 << 30
_DAMAGE = (
    zlib.error,
    struct.error,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    OverflowError,
)


class Saved(NamedTuple):
    state: EnvState
    stack: np.ndarray | None = None
    next_plan: Plan | None = None


class _OtherTaskError(Exception):
    pass


def encode(envs: Sequence[Saved], options: Options, task_set: TaskSet) -> bytes:
    given, added = task_set.tasks[1 : len(options.tasks)], task_set.tasks[len(options.tasks) :]
    metadata = {
        "records": [state.AGENT.descr, state.ENTITY.descr],
        "tasks": [task.fingerprint.hex() for task in given] + [[t.name, t.table] for t in added],
        "maps": {env: each.next_plan.text for env, each in enumerate(envs) if each.next_plan},
        "stack": _stack_layout(options),
    }
    text = json.dumps({key: value for key, value in metadata.items() if value}, default=_as_json)
    parts = [_LENGTH.pack(len(text)), text.encode()]
    parts += [a.tobytes() for each in envs for a in (*each.state, each.stack) if a is not None]
    body = zlib.compress(b"".join(parts), 1)
    return (
        _HEADER.pack(_MAGIC, _VERSION, len(envs), task_set.tasks[0].fingerprint, _checksum(body))
        + body
    )


def decode(snapshot: bytes, options: Options, task_set: TaskSet) -> tuple[list[Saved], list[Task]]:
    """The envs, and the tasks that must be added for them. Refuses what kernels could not run."""
    if not isinstance(snapshot, bytes | bytearray | memoryview):
        raise UsageError(f"A snapshot is bytes from get_state(), not {type(snapshot).__name__}.")
    header, body = bytes(snapshot[: _HEADER.size]), bytes(snapshot[_HEADER.size :])
    if len(header) < _HEADER.size or not header.startswith(_MAGIC):
        raise UsageError("These bytes are not a MazeLab snapshot.")
    _, version, count, fingerprint, checksum = _HEADER.unpack(header)
    if not 1 <= version <= _VERSION:
        raise UsageError(f"This is a version {version} snapshot: upgrade MazeLab to read it.")
    if checksum != _checksum(body):
        raise UsageError("The snapshot is truncated or damaged.")
    try:
        stream = io.BytesIO(zlib.decompressobj().decompress(body, max(count, 1) * _MAX_ENV_BYTES))
        reader = _Reader(stream, version, fingerprint, options, task_set)
        envs = [reader.read_env(env) for env in range(count)]
        if stream.read(1) or not envs:
            raise ValueError("wrong env count")
    except _OtherTaskError:
        raise UsageError("The snapshot comes from a task with other levels or rules.") from None
    except _DAMAGE as error:
        raise UsageError(f"The snapshot is damaged: {error}.") from None
    added = reader.tasks[len(task_set.tasks) :]
    for task in added:
        task_set.check(task)
    for each in envs:
        task_set.check_size(*each.state.level[:2].tolist())
    return envs, added


class _Reader:
    def __init__(
        self,
        stream: io.BytesIO,
        version: int,
        fingerprint: bytes,
        options: Options,
        task_set: TaskSet,
    ) -> None:
        self._stream, self._task_set, self.tasks = stream, task_set, task_set.tasks.copy()
        stream.seek(2 * _LENGTH.size if version == 2 else 0)
        (length,) = _LENGTH.unpack(stream.read(_LENGTH.size)) if version > 1 else (0,)
        metadata = json.loads(stream.read(length) or "{}", object_hook=_from_json)
        self._agent_type, self._entity_type = STORED_RECORDS.get(version) or (
            np.dtype(list(map(tuple, fields))) for fields in metadata["records"]
        )
        self._maps, stack = metadata.get("maps", {}), metadata.get("stack")
        self._stack_shape = stack and stack["shape"]
        self._keeps_stack = stack == _stack_layout(options)
        entries = [fingerprint.hex(), *metadata.get("tasks", ())]
        self._numbers = {n: self._number_of(entry, n) for n, entry in enumerate(entries)}

    def read_env(self, env: int) -> Saved:
        agent = upgrade_agents(self._array(self._agent_type, 1))
        for field in ("task", "next_task"):
            if (number := self._numbers[agent[field][0]]) is None:
                raise _OtherTaskError
            agent[field] = number
        task, next_task = self.tasks[agent["task"][0]], self.tasks[agent["next_task"][0]]
        level = self._array("<i4", agent["level_size"][0])
        if not layout.is_sound(level):
            raise ValueError("its level is invalid")
        width, height, doors, _ = level[: layout.HEADER].tolist()
        rows = EnvState(
            agent,
            level,
            upgrade_entities(self._array(self._entity_type, agent["entity_count"][0])),
            self._array("<i4", doors),
            self._array("<i4", doors),
            self._array("u1", state.visited_bytes(width, height)),
        )
        if not is_possible(rows, task.ruleset):
            raise ValueError("it holds an impossible state")
        shape, text = self._stack_shape, self._maps.get(str(env))
        stack = self._array("u1", math.prod(shape)).reshape(shape) if shape else None
        plan = self._task_set.read_map(text, next_task) if text else None
        return Saved(rows, stack if self._keeps_stack else None, plan)

    def _number_of(self, entry: Any, likeliest: int) -> int | None:
        """The place among `tasks` of one of the snapshot's."""
        if isinstance(entry, str):
            return self._task_set.number_of(bytes.fromhex(entry), likeliest)
        name, table = entry
        task = task_from_table(table, str(name))
        if (number := self._task_set.number_of(task.fingerprint)) is None:
            self.tasks.append(task)
        return len(self.tasks) - 1 if number is None else number

    def _array(self, dtype: str | np.dtype, count: int) -> np.ndarray:
        raw = self._stream.read(max(int(count), 0) * np.dtype(dtype).itemsize)
        if len(array := np.frombuffer(raw, dtype).copy()) != count:
            raise ValueError("it ends early")
        return array


def _stack_layout(options: Options) -> dict[str, object] | None:
    layout = {"shape": list(rgb_shape(options)), "frames": options.frame_stack}
    return layout | {"channels_first": options.channels_first} if options.frame_stack > 1 else None


def _checksum(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=8).digest()


def _as_json(value: bytes) -> object:
    return {"base64": base64.b64encode(value).decode()}


def _from_json(table: dict[str, Any]) -> object:
    return base64.b64decode(table["base64"]) if table.keys() == {"base64"} else table
