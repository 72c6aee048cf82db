"""The benchmark scripts run. Their figures are not judged here."""

import json
import logging
import runpy
import sys

import pytest

from helpers import ROOT, python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they pin cores as Linux does")


@pytest.mark.slow
def test_benchmark(tmp_path):
    quick = "--rounds=1", "--seconds=0.05", "--only", "Single env", "Watermaze"
    said = python(ROOT / "scripts/benchmark.py", f"--output={tmp_path}", *quick).stdout
    results = json.loads((tmp_path / "peers.json").read_text())["results"]
    ((ours, theirs),) = results[1]["rates"]
    assert len(results) == 2 and f"**{float(f'{ours / theirs:.3g}'):.2f}**" in said
    assert "| Single env, moving |" in said and "Beside another version" not in said


@pytest.mark.slow
def test_soak():
    quick = "--renderers=cpu", "--steps=1", "--cycles=10", "--size=16"
    result = python(ROOT / "scripts/soak.py", *quick, "--speed-tolerance=inf")  # Too short to time.
    assert not result.stderr
    assert [row.split("|")[-2] for row in result.stdout.splitlines() if "descriptors" in row] == [
        " +0.0% "
    ] * 2


@pytest.mark.parametrize(
    ("late", "status"),
    [({}, 0), ({"memory, MB": 106}, 1), ({"descriptors": 11}, 1), ({"cycles a second": 9}, 1)],
)
def test_the_soak_fails_when_a_figure_drifts(monkeypatch, late, status):
    main = runpy.run_path(str(ROOT / "scripts/soak.py"))["main"]
    early = {"memory, MB": 100, "descriptors": 10, "cycles a second": 10}
    monkeypatch.setitem(main.__globals__, "POOL", 2)
    monkeypatch.setitem(main.__globals__, "open_and_close", lambda *_: (early, early | late))
    monkeypatch.setattr(logging.getLogger("mazelab"), "setLevel", lambda level: None)
    monkeypatch.setattr(sys, "argv", ["soak", "--renderers=cpu", "--steps=0"])
    assert main() == status
