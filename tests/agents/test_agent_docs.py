"""Each published score is its record's, in its own cell."""

import json
import re

import numpy as np
import pytest

from helpers import ROOT

RESULTS = ROOT / "results"
PAGE = (ROOT / "docs/results.md").read_text(encoding="utf-8")
TABLE = re.compile(r"(?:^\|.*\n)+", re.MULTILINE)
MEMORY_MAZES = "Memory9x9", "Memory11x11", "Memory13x13", "Memory15x15"
CONDITIONS = {
    "VerySparse": "curiosity/{}/verysparse",
    "SparseDoors": "curiosity/{}/sparseplusdoors",
    "Dense2": "curiosity/{}/dense2",
    "Sparse, TV": "curiosity-tv/{}",
    "SparseDoors, lab": "curiosity-lab/{}",
    "SparseDoors, untied": "curiosity-untied/{}",
}
METHODS = {"PPO": "ppo"} | {
    row: f"ppo_plus_{row.lower()}" for row in ("ICM", "RND", "E3B", "EC", "ECO")
}
# For each section, the runs behind each cell, by its row and column.
RUNS = {
    "Memory Maze": {
        ("None", "Memory9x9"): "learned/none/ppo/memory9x9",
        ("Places", "Memory9x9"): "learned/places/ppo/memory9x9",
        ("None", "Memory9x9, histogram"): "learned-histogram/none",
        ("GRU", "Memory9x9, histogram"): "learned-histogram/gru",
        ("LSTM", "Memory9x9, histogram"): "learned-histogram/lstm",
        ("None", "NonMatching"): "learned/none/ppo/nonmatching",
        ("GRU", "NonMatching"): "learned/gru/ppo/nonmatching",
        ("LSTM", "NonMatching"): "learned/lstm/ppo/nonmatching",
        ("None", "Watermaze"): "learned/none/ppo/watermaze",
        ("Places", "Watermaze"): "learned/places/ppo/watermaze",
        ("GRU", "Watermaze"): "learned/gru/ppo/watermaze",
        ("LSTM", "Watermaze"): "learned/lstm/ppo/watermaze",
        **{("The map agent †", task): "memory-maze" for task in MEMORY_MAZES},
    },
    "The curiosity paper's scenarios": {
        **{
            (row, column): folder.format(method)
            for row, method in METHODS.items()
            for column, folder in CONDITIONS.items()
        },
        ("Grid oracle †", "VerySparse"): "curiosity/ppo_plus_grid_oracle/verysparse",
        ("Grid oracle †", "SparseDoors"): "curiosity/ppo_plus_grid_oracle/sparseplusdoors",
        ("The map agent †, 80M steps", "SparseDoors"): "map",
        ("The map agent †, 10M steps", "SparseDoors, lab"): "map-lab",
    },
    "With the standard preset": {
        (row, "SparseDoors"): f"curiosity-standard/{METHODS[row]}" for row in ("PPO", "ECO")
    },
}


def cells(text):
    """Those of its tables, by row and column."""
    found = {}
    for table in TABLE.findall(text):
        header, _, *rows = (re.split(r" *\| *", line)[1:-1] for line in table.splitlines())
        found |= {(row[0], header[i]): row[i] for row in rows for i in range(1, len(header))}
    return found


def published(section):
    return cells(PAGE.split(f"\n## {section}\n")[1].split("\n## ")[0])


def read(path):
    return json.loads((RESULTS / path).read_bytes())


def summary(scores):
    return f"{np.mean(scores):.1f} ± {np.std(scores, ddof=1) / np.sqrt(len(scores)):.1f}"


@pytest.mark.parametrize("section", RUNS)
def test_each_cell_is_the_mean_of_three_seeds_or_more(section):
    expected = {}
    for (row, column), folder in RUNS[section].items():
        records = list(map(read, (RESULTS / folder).rglob("result.json")))
        tests = [record["test"] for record in records]
        means = [(t["tasks"][column.lower()] if "tasks" in t else t)["mean"] for t in tests]
        assert len({record["config"]["seed"] for record in records}) == len(means) >= 3
        assert {bool(record["privileged"]) for record in records} == {"†" in row}
        expected[row, column] = f"{summary(means)} ({len(means)})"
    assert {key: cell for key, cell in published(section).items() if "±" in cell} == expected


@pytest.mark.parametrize("engine", ["memory-maze", "dmlab"])
def test_scores_in_the_original_engines_are_those_of_the_records(engine):
    record, table = read(f"transfer/{engine}.json"), published("In the original engines")
    row = f"`{record['agent']}` †"
    assert table[row, "In the original"] == summary(record["scores"])
    assert len(record["scores"]) == 20
    (here,) = read(f"bundled/{record['agent']}.json")["tasks"].values()
    assert table[row, "Kept"] == f"{np.mean(record['scores']) / here['mean']:.0%}"


@pytest.mark.parametrize("row", ["ECO", "`map` †", "`map-lab` †", "`memory-maze` †"])
def test_bundled_agents_scores_are_those_of_their_evaluations(row):
    record = read(f"bundled/{row.strip('` †').lower()}.json")
    table = published("The bundled agents")
    (task,) = record["tasks"].values()
    assert table[row, "Score"] == "{mean:.1f} ± {error:.1f}".format(**task)
    for column, goal in ("the first goal", "first"), ("each later one", "later"):
        steps = task["memory"][goal]
        assert table[row, f"Steps to {column}"] == "{mean:.0f} ± {error:.0f}".format(**steps)
    assert bool(record["privileged"]) == row.endswith("†")


def test_every_record_is_published():
    folders = [folder for runs in RUNS.values() for folder in runs.values()]
    for file in RESULTS.rglob("result.json"):
        assert any(file.is_relative_to(RESULTS / folder) for folder in folders), file
