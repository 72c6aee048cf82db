"""What benchmark.py measures. It runs each case in a new process: `benchmark_cases.py NAME …`."""

import contextlib
import csv
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from mazelab.bench import vizdoom_peer
from mazelab.bench.measure import calls_per_second

TASK = "MazeLab-SparseDoors-v0"
BATCH = 256
RECORDED_STEPS = 400


class Case(NamedTuple):
    measure: Callable[[Path, float], float]  # given a shared folder and seconds; returns a rate
    cores: int = 1
    needs: str = "mazelab"


def _recorded(folder: Path, policy: str, count: int, steps: int) -> tuple[bytes, np.ndarray]:
    """A start with episode ends spread over time, and the policy's actions from there on.

    They are recorded once, so that choosing actions is not timed, and that warms the cache.
    """
    file = folder / f"{policy}-{count}.npz"
    if not file.exists():
        envs: Any = gym.make_vec(TASK, count, observations=("pose",), cache_dir=folder)
        envs.reset(seed=0, options={"elapsed_steps": np.arange(count) * 1800 // count})
        envs.action_space.seed(0)
        choose = envs.action_space.sample if policy == "random" else envs.shortest_path_action
        for _ in range(50):
            envs.step(choose())
        state, actions = envs.get_state(), []
        for _ in range(steps):
            actions.append(choose())
            envs.step(actions[-1])
        np.savez(file, state=np.frombuffer(state, np.uint8), actions=actions)
    with np.load(file) as saved:
        return saved["state"].tobytes(), saved["actions"]


def _replayed(
    env: Any, step: Callable[[Any], object], state: bytes, actions: Any, seconds: float
) -> float:
    """Steps per second. Going back to the start of the recording is not timed."""
    env.set_state(state)
    step(actions[0])
    spent, steps = 0.0, 0
    while spent < seconds:
        env.set_state(state)
        started = time.perf_counter()
        for action in actions:
            step(action)
            steps += 1
            if spent + time.perf_counter() - started >= seconds:
                break
        spent += time.perf_counter() - started
    return steps / spent


def vector(policy: str, folder: Path, seconds: float, **options: Any) -> float:
    options.setdefault("renderer", "cpu")
    state, actions = _recorded(folder, policy, BATCH, RECORDED_STEPS)
    with contextlib.closing(gym.make_vec(TASK, BATCH, cache_dir=folder, **options)) as envs:
        return BATCH * _replayed(envs, envs.step, state, actions, seconds)


def single(policy: str, folder: Path, seconds: float) -> float:
    state, actions = _recorded(folder, policy, 1, 50 * RECORDED_STEPS)
    env = gym.make(TASK, cache_dir=folder)
    has_ended = False

    def step(action: int) -> None:  # The recording has a vector env's reset steps.
        nonlocal has_ended
        has_ended = env.reset() is None if has_ended else any(env.step(action)[2:4])

    return _replayed(env, step, state, actions[:, 0].tolist(), seconds)


def frame_copies(folder: Path, seconds: float) -> float:
    frames = np.ones((BATCH, 84, 84, 3), np.uint8)
    return BATCH * calls_per_second(frames.copy, seconds)


def envpool_vizdoom(folder: Path, seconds: float) -> float:
    import envpool

    envs = envpool.make_gymnasium(
        "MyWayHome-v1", num_envs=4, num_threads=1, stack_num=1, use_combined_action=True
    )
    envs.reset()
    actions = itertools.cycle(np.random.default_rng(0).integers(envs.action_space.n, size=(251, 4)))
    return 4 * calls_per_second(lambda: envs.step(next(actions)), seconds)


_MINIWORLD = (
    "import pyglet; pyglet.options['headless'] = True; import gymnasium, miniworld;"
    "env = gymnasium.make('MiniWorld-Maze-v0', obs_width=84, obs_height=84); env.reset(seed=0)"
)


def miniworld(folder: Path, seconds: float) -> float:
    made: dict[str, Any] = {}
    exec(_MINIWORLD, made)
    env = made["env"]
    return calls_per_second(
        lambda: any(env.step(env.action_space.sample())[2:4]) and env.reset(), seconds
    )


def starts(program: str, folder: Path, seconds: float) -> float:
    """Starts per second: from launching Python until the first frame is there."""
    command = [sys.executable, "-c", f"{program}; print('frame', flush=True)"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout or () if line == "frame\n")
        return 1 / (time.perf_counter() - started)


def own_training(folder: Path, seconds: float) -> float:
    """The default run, over one whole interval between evaluations, that evaluation included."""
    with tempfile.TemporaryDirectory() as workdir:
        flags = [f"--workdir={workdir}", "--scenario=SparseDoors", "--num_timesteps=1110000"]
        subprocess.run(
            [sys.executable, "-m", "mazelab", "train", *flags, "--final_episodes=1"], check=True
        )
        rows = list(
            csv.DictReader(next(Path(workdir).rglob("progress.csv")).read_text().splitlines())
        )
    first, last = rows[len(rows) // 10], rows[-1]
    steps, elapsed = (
        float(last[key]) - float(first[key]) for key in ("total_timesteps", "time_elapsed")
    )
    return steps / elapsed


def sb3_training(folder: Path, seconds: float) -> float:
    from stable_baselines3 import PPO

    model = PPO("CnnPolicy", gym.make(TASK, cache_dir=folder), seed=0, device="cpu")
    started = time.perf_counter()
    model.learn(model.n_steps)
    return model.n_steps / (time.perf_counter() - started)


CASES = {
    "Copying finished frames": Case(frame_copies),
    "MazeLab vector, random": Case(partial(vector, "random")),
    "ViZDoom": Case(lambda _, seconds: vizdoom_peer.steps_per_second(seconds), needs="vizdoom"),
    "MazeLab vector, moving": Case(partial(vector, "moving")),
    "MazeLab vector, moving, 2 threads": Case(partial(vector, "moving"), cores=2),
    "MazeLab vector 160×120, random": Case(partial(vector, "random", width=160, height=120)),
    "MazeLab vector 160×120, moving": Case(partial(vector, "moving", width=160, height=120)),
    "MazeLab single, random": Case(partial(single, "random")),
    "MazeLab single, moving": Case(partial(single, "moving")),
    "EnvPool ViZDoom": Case(envpool_vizdoom, needs="envpool"),
    "Miniworld": Case(miniworld, needs="miniworld"),
    "Miniworld, 2 cores": Case(miniworld, cores=2, needs="miniworld"),
    "MazeLab EGL, random, 2 cores": Case(partial(vector, "random", renderer="egl"), cores=2),
    "MazeLab EGL, moving, 2 cores": Case(partial(vector, "moving", renderer="egl"), cores=2),
    "Start: MazeLab": Case(
        partial(starts, f"import gymnasium; gymnasium.make('mazelab:{TASK}').reset()"), cores=2
    ),
    "Start: Miniworld": Case(partial(starts, _MINIWORLD), cores=2, needs="miniworld"),
    "Training: ppo_plus_eco": Case(own_training, cores=2, needs="tensorflow"),
    "Training: Stable-Baselines3 PPO": Case(sb3_training, cores=2, needs="stable_baselines3"),
}

if __name__ == "__main__":
    name, shared, duration = sys.argv[1:]
    print(f"\n{CASES[name].measure(Path(shared), float(duration))}")
