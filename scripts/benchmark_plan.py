"""Which cases benchmark.py compares with which."""

from typing import Any, NamedTuple


class Case(NamedTuple):
    name: str
    function: str  # a generator, as benchmark_host.py describes
    options: dict[str, Any]
    cores: int
    host: str  # Cases share a process if they share this.
    rounds: int | None = None  # the most that a slow case is given


def _ours(
    title: str, function: str = "batch", cores: int = 1, host: str = "", **options: Any
) -> Case:
    return Case(title, f"benchmark_cases:{function}", options, cores, host or "mazelab")


def _peer(name: str, function: str, cores: int = 1) -> Case:
    return Case(name, f"benchmark_peers:{function}", {}, cores, function)


def _start(name: str, is_cold: bool, rounds: int) -> Case:
    options = {"program": _FIRST_STEP, "is_cold": is_cold}
    return Case(name, "benchmark_peers:starts", options, 2, "mazelab", rounds)


_FIRST_STEP = (
    "import gymnasium; env = gymnasium.make('mazelab:MazeLab-SparseDoors-v0');"
    "env.reset(); env.step(0)"
)
_RANDOM, _MOVING = _ours("Batch", policy="random"), _ours("Batch, moving")
_MEMORY = _ours("Memory9x9 batch, 64×64", policy="random", name="Memory9x9")
_DROP_IN = _ours("Memory Maze drop-in", "memory_maze")
_SINGLE = _ours("Single env, moving", "single", policy="moving")
_ROOMS = "Watermaze", "NonMatching", "DeferredEffects", "DeferredEffectsTest", "SeekAvoid"
_NAV_MAZES = [f"Nav{kind}{number}" for kind in ("Static", "RandomGoal") for number in (1, 2, 3)]
_VIZDOOM = _peer("ViZDoom, 160×120", "vizdoom")

# Each of these has a row of its own, and is also compared with another version if there is one.
WAYS = [
    _RANDOM,
    _MOVING,
    _ours("Batch, `popart`", policy="random", action_set="popart"),
    _MEMORY,
    _SINGLE,
    _ours("`Lab`, 96×72", "lab"),
    _DROP_IN,
    _ours("EGL's host work, two cores", "egl_host", cores=2),
    _start("First step, cold", is_cold=True, rounds=2),
    _start("First step, warm", is_cold=False, rounds=3),
]

COMPARISONS: dict[str, list[tuple[Case, Case]]] = {
    "Peers": [
        (_RANDOM, _VIZDOOM),
        (_ours("Batch, 160×120", policy="random", width=160, height=120), _VIZDOOM),
        (_RANDOM, _peer("EnvPool's ViZDoom, 160×120", "envpool")),
        (_RANDOM, _peer("JAXenstein", "jaxenstein")),
        (_DROP_IN, _peer("Memory Maze 9×9", "memory_maze")),
    ],
    "Options and levels": [
        (case, _RANDOM)
        for case in (
            _ours("Two threads", cores=2, policy="random"),
            _ours("AVX2 alone", host="avx2", policy="random"),
            *(_ours(name, policy="random", name=name) for name in (*_ROOMS, *_NAV_MAZES)),
        )
    ],
}
