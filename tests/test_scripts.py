"""The benchmark scripts run. Their figures are not judged here."""

import json
import sys

import pytest

from helpers import ROOT, python, require

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they pin cores as Linux does")


def test_benchmark(tmp_path):
    require("matplotlib")
    quick = "--rounds=1", "--seconds=0.05", "--only", "Copying", "vector, random", "single, moving"
    said = python(ROOT / "scripts/benchmark.py", f"--output={tmp_path}", *quick).stdout
    rates = json.loads((tmp_path / "peers.json").read_text())["per_second"]
    assert len(rates) == 3 and f"{rates['MazeLab vector, random'][0]:,.0f} steps/s" in said
    assert (tmp_path / "peers.png").stat().st_size


def test_soak():
    quick = "--renderers=cpu", "--steps=1", "--cycles=10", "--size=16"
    result = python(ROOT / "scripts/soak.py", *quick, check=False)
    assert not result.stderr
    assert [row.split("|")[-2] for row in result.stdout.splitlines() if "descriptors" in row] == [
        " +0.0% "
    ] * 2
