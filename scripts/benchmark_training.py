"""Check that tracing does not grow with gradient steps, and that a long run keeps its pace."""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from mazelab.sim.actions import read_action_set
from mazelab_agents.config import Config
from mazelab_agents.core.timing import PHASES
from mazelab_agents.networks import runtime
from mazelab_agents.presets import configure
from mazelab_agents.reports.records import read_columns
from mazelab_agents.runs.folder import RunFolder
from mazelab_agents.train import launch


def tracing_seconds(gradient_steps: int) -> float:
    import tensorflow as tf

    from mazelab_agents.networks.policy import Policy
    from mazelab_agents.networks.ppo import Learner

    config = Config(epochs=gradient_steps // 4, minibatches=4)
    rows, policy = config.batch_size, Policy(config, read_action_set("default").names)
    frames = policy.prepare(np.zeros((rows, config.height, config.width, 3), np.uint8))
    shapes = frames.shape, (rows, 3), (rows, 5), (gradient_steps, rows // 4), (2,)
    specs = map(tf.TensorSpec, shapes, ("uint8", "float32", "float32", "int32", "float32"))
    graph = tf.function(Learner(config, policy).graph, autograph=False)
    started = time.perf_counter()
    graph.get_concrete_function(*specs)
    return time.perf_counter() - started


def long_run(steps: int) -> dict[str, tuple[float, float, float]]:
    config = configure({"scenario": "SparseDoors", "num_timesteps": steps})
    with tempfile.TemporaryDirectory() as workdir:
        launch(Path(workdir), config)
        progress = read_columns(RunFolder.of(Path(workdir), config).path / "progress.csv")

    def last_over_third(column: str) -> float:
        tenths = np.array_split(progress[column], 10)
        return float(np.median(tenths[-1]) / np.median(tenths[2]))

    wall = sum(progress["seconds_wall"])
    print(f"{steps / wall:,.0f} steps/s, at most {max(progress['memory_mb']):,.0f} MB")
    shares = {phase: sum(progress[f"seconds_{phase}"]) / wall for phase in PHASES}
    print(", ".join(f"{phase} {share:.1%}" for phase, share in shares.items()))
    return {
        "Speed, last tenth / third tenth": (last_over_third("fps"), 0.95, 1.05),
        "Memory, last tenth / third tenth": (last_over_third("memory_mb"), 0.95, 1.05),
        "Sum of phases / wall time": (sum(shares.values()), 0.97, 1.03),
        "Evaluation / wall time": (shares["evaluation"], 0, 0.1),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5_000_000)
    args = parser.parse_args()
    checks = long_run(args.steps)
    runtime.start_tensorflow(threads=1)
    tracing = statistics.median(tracing_seconds(512) / tracing_seconds(4) for _ in range(5))
    checks["Tracing, 512 gradient steps / 4"] = tracing, 0, 1.5
    print("\n| Ratio | Measured | Allowed |\n|---|---:|---:|")
    for name, (value, low, high) in checks.items():
        print(f"| {name} | {value:.3f} | {low}–{high} |")
    return int(not all(low <= value <= high for value, low, high in checks.values()))


if __name__ == "__main__":
    sys.exit(main())
