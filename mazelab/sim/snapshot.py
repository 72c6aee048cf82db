"""Snapshots: the whole state of some envs, levels and random streams included, as bytes.

header  magic, version, env count, the task's fingerprint, the body's checksum
body    zlib: the sizes of an agent and a thing (since version 2), then
        per env: agent, level, things, door openings, door holds, visited bins
"""

import hashlib
import io
import math
import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mazelab.errors import UsageError
from mazelab.level import layout, plan
from mazelab.sim import state
from mazelab.sim.movement import TOP_SPEED, has_room
from mazelab.sim.simulation import Simulation

_MAGIC = b"MAZESNAP"
_VERSION = 2
_SIZES = struct.Struct("<II")
_SIZES_IN_VERSION_1 = 144, 20
_HEADER = struct.Struct("<8sII8s8s")
_MAX_ENV_BYTES = 8 << 20


class EnvState(NamedTuple):
    """One env's rows of a `World`, cut to their used length."""

    agent: np.ndarray
    level: np.ndarray
    things: np.ndarray
    openings: np.ndarray
    holds: np.ndarray
    visited: np.ndarray


def capture(simulation: Simulation, env: int) -> EnvState:
    world, level = simulation.world, simulation.level(env)
    width, height, doors, _ = level[: layout.HEADER].tolist()
    return EnvState(
        world.agents[env : env + 1],
        level,
        world.things[env, : world.agents["thing_count"][env]],
        world.openings[env, :doors],
        world.holds[env, :doors],
        world.visited[env, : state.visited_bytes(width, height)],
    )


def restore(simulation: Simulation, env: int, saved: EnvState) -> None:
    simulation.load(env, saved.level)
    simulation.world.agents[env] = saved.agent[0]
    for rows, row in zip(simulation.world[2:], saved[2:], strict=True):
        rows[env, : len(row)] = row


def _checksum(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=8).digest()


def encode(states: Sequence[EnvState], task: bytes) -> bytes:
    sizes = _SIZES.pack(state.AGENT.itemsize, state.THING.itemsize)
    body = zlib.compress(sizes + b"".join(a.tobytes() for saved in states for a in saved), 1)
    return _HEADER.pack(_MAGIC, _VERSION, len(states), task, _checksum(body)) + body


def decode(snapshot: bytes, task: bytes) -> list[EnvState]:
    """Read a snapshot of `task`, refusing any state that kernels could not safely run."""
    if not isinstance(snapshot, bytes | bytearray | memoryview):
        raise UsageError(f"A snapshot is bytes from get_state(), not {type(snapshot).__name__}.")
    header, body = bytes(snapshot[: _HEADER.size]), bytes(snapshot[_HEADER.size :])
    if len(header) < _HEADER.size or not header.startswith(_MAGIC):
        raise UsageError("These bytes are not a MazeLab snapshot.")
    _, version, count, saved_task, checksum = _HEADER.unpack(header)
    if not 1 <= version <= _VERSION:
        raise UsageError(f"This is a version {version} snapshot: upgrade MazeLab to read it.")
    if checksum != _checksum(body):
        raise UsageError("The snapshot is truncated or damaged.")
    if saved_task != task:
        raise UsageError("The snapshot comes from a task with other levels or rules.")
    try:
        stream = io.BytesIO(zlib.decompressobj().decompress(body, max(count, 1) * _MAX_ENV_BYTES))
        sizes = _SIZES.unpack(stream.read(_SIZES.size)) if version > 1 else _SIZES_IN_VERSION_1
        states = [_read_env(stream, *sizes) for _ in range(count)]
        if stream.read(1) or not states:
            raise ValueError("wrong env count")
    except (zlib.error, struct.error, ValueError) as error:
        raise UsageError(f"The snapshot is damaged: {error}.") from None
    return states


def _read_env(stream: io.BytesIO, agent_size: int, thing_size: int) -> EnvState:
    def read(dtype: np.dtype | str, count: int) -> np.ndarray:
        raw = stream.read(max(int(count), 0) * np.dtype(dtype).itemsize)
        if len(array := np.frombuffer(raw, dtype).copy()) != count:
            raise ValueError("it ends early")
        return array

    def read_records(dtype: np.dtype, size: int, count: int) -> np.ndarray:
        stored = read("u1", int(count) * size).reshape(count, size)
        return np.pad(stored, ((0, 0), (0, dtype.itemsize - size))).view(dtype)[:, 0]

    agent = read_records(state.AGENT, agent_size, 1)
    level = read("<i4", agent["level_size"][0])
    if not layout.is_sound(level):
        raise ValueError("its level is invalid")
    width, height, doors, _ = level[: layout.HEADER].tolist()
    saved = EnvState(
        agent,
        level,
        read_records(state.THING, thing_size, agent["thing_count"][0]),
        read("<i4", doors),
        read("<i4", doors),
        read("u1", state.visited_bytes(width, height)),
    )
    if not _is_possible(saved):
        raise ValueError("it holds an impossible state")
    return saved


def _is_possible(saved: EnvState) -> bool:
    agent, things = saved.agent[0], saved.things
    cells, _, spots = layout.sections(saved.level)
    goal = agent["goal_cell"]

    def within(values: np.ndarray, limit: int) -> bool:
        return bool(((values >= 0) & (values < limit)).all())

    return bool(
        len(things) <= len(spots)
        and within(things["x"], cells.shape[1] * plan.CELL)
        and within(things["y"], cells.shape[0] * plan.CELL)
        and within(things["look"], len(plan.LOOKS))
        and within(saved.openings, state.OPEN + 1)
        and state.RUNNING <= agent["status"] <= state.TRUNCATED
        and -1 <= goal < cells.size
        and (goal == -1 or cells.flat[goal] & layout.KIND_MASK == layout.FLOOR)
        and math.hypot(agent["vx"], agent["vy"]) <= 2 * TOP_SPEED
        and abs(agent["yaw"]) <= math.pi
        and abs(agent["turn_rate"]) <= math.pi
        and has_room(saved.level, saved.openings, agent["x"], agent["y"], 0.0)
    )
