"""Which cases benchmark.py compares with which."""

from typing import Any, NamedTuple

from benchmark_peers import MINIWORLD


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


def _start(name: str, program: str, host: str, is_cold: bool = False) -> Case:
    options = {"program": program, "is_cold": is_cold}
    return Case(name, "benchmark_peers:starts", options, 2, host, rounds=2 if is_cold else 3)


def _crowds(what: str, mark: str, is_reset: bool) -> list[tuple[Case, Case]]:
    small, middle, large = (
        _ours(f"{what}, {side * side - 1:,}", "crowd", mark=mark, side=side, is_reset=is_reset)
        for side in (25, 80, 253)
    )
    return [(small, middle), (middle, large)]


_MOVING, _RANDOM = _ours("Batch, moving"), _ours("Batch, random", policy="random")
_LARGE = _ours("Batch of 1,024, moving", count=1024)
_EGL = _ours("Software EGL, moving", cores=2, renderer="egl")
_SINGLE = _ours("Single env, moving", "single", policy="moving")
_POPART = _ours("Batch, random `popart`", policy="random", action_set="popart")
_MEMORY = _ours("Memory9x9, random, 64×64", policy="random", name="Memory9x9")
_LAB = _ours("One `Lab`, random, 96×72", "lab")
_FIRST_STEP = (
    "import gymnasium; env = gymnasium.make('mazelab:MazeLab-SparseDoors-v0');"
    "env.reset(); env.step(0)"
)
_ROOMS = "Watermaze", "NonMatching", "DeferredEffects", "DeferredEffectsTest", "SeekAvoid"
_NAV_MAZES = [f"Nav{kind}{number}" for kind in ("Static", "RandomGoal") for number in (1, 2, 3)]
_VIZDOOM = _peer("ViZDoom", "vizdoom")
_MIX = ["SparseDoors", "Sparse", "VerySparse", "ObjectLocationsLarge"]

COMPARISONS: dict[str, list[tuple[Case, Case]]] = {
    "Beside its peers": [
        (_MOVING, _VIZDOOM),
        (_RANDOM, _VIZDOOM),
        (_ours("Batch, moving, AVX2 alone", host="avx2"), _VIZDOOM),
        (_ours("Batch, moving, 160×120", width=160, height=120), _VIZDOOM),
        (_POPART, _VIZDOOM),
        (_SINGLE, _VIZDOOM),
        (_LAB, _VIZDOOM),
        (_RANDOM, _peer("Miniworld", "miniworld")),
        (_MEMORY, _peer("Memory Maze 9×9", "memory_maze")),
        (
            _MOVING,
            Case("Copying finished frames", "benchmark_peers:frame_copies", {}, 1, "mazelab"),
        ),
    ],
    "Threads": [
        (_ours("Two threads", cores=2), _MOVING),
        (_ours("Two threads, batch of 1,024", cores=2, count=1024), _LARGE),
    ],
    "Looks and mixes": [
        (_ours('`look="lab"`', look="lab"), _MOVING),
        (_ours('`look="random"`', look="random"), _MOVING),
        (_ours("A folder of 32 pictures", "batch_with_own_pictures"), _MOVING),
        (_ours('`sky="turned"`', sky="turned"), _MOVING),
        (_ours("A mix of four tasks", name="Custom", task=_MIX), _MOVING),
    ],
    "Crowded maps": [
        *_crowds("Frames among objects", "A", is_reset=False),
        *_crowds("Resets among objects", "A", is_reset=True),
        *_crowds("Resets among goals", "G", is_reset=True),
    ],
    "Beside another version": [
        (case, case._replace(name=f"{case.name}, baseline", host="baseline"))
        for case in (
            *(_MOVING, _RANDOM, _POPART, _MEMORY, _SINGLE),
            _ours("Single Memory9x9, random", "single", policy="random", name="Memory9x9"),
            *(_LAB, _ours("The Memory Maze drop-in, random", "memory_maze"), _EGL),
            _ours("EGL's host work, 4,096 envs", "egl_host", cores=2),
            _start("Cold starts", _FIRST_STEP, "mazelab", is_cold=True),
        )
    ],
    "Other levels": [
        (_ours(f"{name}, random", policy="random", name=name), _RANDOM)
        for name in (*_ROOMS, *_NAV_MAZES)
    ],
    "Starting": [
        (
            _start("Starts of MazeLab", _FIRST_STEP, "mazelab"),
            _start("Starts of Miniworld", MINIWORLD, "miniworld"),
        )
    ],
}
