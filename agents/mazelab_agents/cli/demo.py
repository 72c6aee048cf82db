"""The demo: levels, training, a learning curve and a video."""

import subprocess
import sys
from pathlib import Path

from mazelab_agents.networks import runtime
from mazelab_agents.presets import configure
from mazelab_agents.runs.folder import RunFolder
from mazelab_agents.train import launch

_LEVELS = 10_000
_VIDEO_STEPS = 900


def run_demo(workdir: Path, steps: int) -> None:
    runtime.require("tensorflow", "matplotlib")
    config = configure({"scenario": "SparseDoors", "num_timesteps": steps, "num_levels": _LEVELS})
    print("1/3 Compiling levels", flush=True)
    pregenerate = ["mazelab", "pregenerate", "SparseDoors", f"--count={_LEVELS}"]
    # If this fails, training compiles its own levels.
    subprocess.run([sys.executable, "-m", *pregenerate], stdout=subprocess.DEVNULL, check=False)
    print("2/3 Training PPO with episodic curiosity", flush=True)
    record = launch(workdir, config)

    print("3/3 Plotting and filming", flush=True)
    runtime.start_tensorflow(config.threads)
    from mazelab_agents.agent import TrainedAgent
    from mazelab_agents.reports.charts import draw_curves

    draw_curves([record], workdir / "curve.png")
    agent = TrainedAgent(RunFolder.of(workdir, config).path)
    agent.film(workdir / "agent.webm", "test", level=0, steps=_VIDEO_STEPS)
    test = record["test"]
    print(f"Score on {test['levels']} unseen levels: {test['mean']:.1f} ± {test['error']:.1f}")
    print(f"Open {workdir / 'curve.png'} and {workdir / 'agent.webm'}")
