"""The demo: levels, training, a learning curve and a video."""

import subprocess
import sys
from pathlib import Path

from mazelab_agents.agent import Trained
from mazelab_agents.errors import require
from mazelab_agents.reports.video import film
from mazelab_agents.runs.plan import plan_run
from mazelab_agents.train import complete

_LEVELS = 10_000
_VIDEO_STEPS = 900


def run_demo(workdir: Path, steps: int) -> None:
    require("tensorflow", "matplotlib", "scipy")
    settings = {"scenario": "SparseDoors", "num_timesteps": steps, "num_levels": _LEVELS}
    run = plan_run(workdir, settings, takes_free_cores=True)
    print("1/3 Compiling levels", flush=True)
    pregenerate = ["mazelab", "pregenerate", "SparseDoors", f"--count={_LEVELS}"]
    # If this fails, training compiles its own levels.
    subprocess.run([sys.executable, "-m", *pregenerate], stdout=subprocess.DEVNULL, check=False)
    print("2/3 Training PPO with episodic curiosity", flush=True)
    record = complete(run)

    print("3/3 Plotting and filming", flush=True)
    from mazelab_agents.reports.report import read_report, write_report

    write_report(read_report([run.folder.path]), [workdir / "curve.png"])
    trained = Trained(run.folder.path)
    film(trained, *trained.playing(), workdir / "agent.webm", "test", level=0, steps=_VIDEO_STEPS)
    test = record["test"]
    print(f"Score on {test['levels']} unseen levels: {test['mean']:.1f} ± {test['error']:.1f}")
    print(f"Open {workdir / 'curve.png'} and {workdir / 'agent.webm'}")
