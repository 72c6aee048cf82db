"""Random numbers for kernels: SplitMix64, whose whole state is one word."""

import numpy as np

from mazelab.jit import inlined
from mazelab.sim.state import Record

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
LEVEL_STREAM, EPISODE_STREAM, TV_STREAM = range(3)


@inlined
def scramble(value: np.uint64) -> np.uint64:
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return value ^ value >> np.uint64(31)


@inlined
def hash_at(state: np.uint64, index: int) -> np.uint64:
    """Number `index` of the stream that starts from `state`."""
    return scramble(state + _GAMMA * np.uint64(index + 1))


@inlined
def stream_start(agent: Record, episode: int, stream: int) -> np.uint64:
    return hash_at(hash_at(scramble(agent["seed"]), np.int64(episode)), stream)  # type: ignore[arg-type]


@inlined
def uniform(agent: Record) -> float:
    agent["random"] += _GAMMA
    return float(scramble(agent["random"]) >> np.uint64(11)) / (1 << 53)


@inlined
def randint(agent: Record, count: int) -> int:
    return int(uniform(agent) * count)


@inlined
def shuffle(agent: Record, items: np.ndarray, count: int) -> None:
    """Bring a uniform sample of `count` items to the front."""
    for i in range(count):
        j = i + randint(agent, len(items) - i)
        items[i], items[j] = items[j], items[i]


@inlined
def switch_tv(agent: Record) -> None:
    agent["tv_random"] += _GAMMA
    agent["tv_channel"] = scramble(agent["tv_random"]) | np.uint64(1)
