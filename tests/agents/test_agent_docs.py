"""Each published score is its record's, in its own cell."""

import json
import re

import numpy as np
import pytest

from helpers import ROOT
from mazelab_agents.reports.report import read_report
from mazelab_agents.reports.tables import format_markdown

RESULTS = (ROOT / "docs/results.md").read_text(encoding="utf-8")
PRINTED = "table", "noisy_tv", "large"  # the folders whose table is shown as `plot` prints it


def first_table(text):
    """Its cells, by row and column."""
    table = re.search(r"(?:^\|.*\n)+", text, re.MULTILINE)[0]
    header, _, *rows = (re.split(r" *\| *", line)[1:-1] for line in table.splitlines())
    return {(row[0], header[i]): row[i] for row in rows for i in range(1, len(header))}


def published(folder):
    (text,) = [text for text in RESULTS.split("\n## ") if f"--workdir results/{folder}" in text]
    return first_table(text)


def rebuilt(folder):
    return first_table(format_markdown(read_report([ROOT / "results" / folder])))


@pytest.mark.parametrize("folder", PRINTED)
def test_published_tables_are_those_of_the_records(folder):
    assert published(folder) == rebuilt(folder)


def test_the_scores_on_memory_maze_are_the_means_of_the_records():
    files = (ROOT / "results/memory-maze").rglob("result.json")
    records = [json.loads(file.read_bytes())["test"]["tasks"] for file in files]
    for size in 9, 11, 13, 15:
        means = [record[f"memory{size}x{size}"]["mean"] for record in records]
        error = np.std(means, ddof=1) / np.sqrt(len(means))
        cell = published("memory-maze")["The map agent †", f"Memory{size}x{size}"]
        assert cell == f"{np.mean(means):.1f} ± {error:.1f} ({len(means)})"


@pytest.mark.parametrize("row", ["ECO", "`map` †", "`map-lab` †"])
def test_bundled_agents_scores_are_those_of_their_evaluations(row):
    record = json.loads((ROOT / f"results/bundled/{row.strip('` †').lower()}.json").read_bytes())
    (task,) = record["tasks"].values()
    table = first_table(RESULTS.split("## The bundled agents")[1])
    assert table[row, "SparseDoors"] == "{mean:.1f} ± {error:.1f}".format(**task)
    for column, goal in ("the first goal", "first"), ("each later one", "later"):
        steps = task["memory"][goal]
        assert table[row, f"Steps to {column}"] == "{mean:.0f} ± {error:.0f}".format(**steps)
    assert bool(record["privileged"]) == row.endswith("†")


def test_every_record_is_published():
    folders = [ROOT / "results" / name for name in (*PRINTED, "memory-maze")]
    for file in (ROOT / "results").rglob("result.json"):
        assert any(map(file.is_relative_to, folders)), file
