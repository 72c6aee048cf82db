"""Each published score is its record's, in its own cell."""

import re

import pytest

from helpers import ROOT
from mazelab_agents.core import storage
from mazelab_agents.reports.records import find_records, grouped
from mazelab_agents.reports.tables import tables

RESULTS = (ROOT / "docs/results.md").read_text(encoding="utf-8")


def cells(text):
    """Each Markdown table, as its cells by row and column."""
    found = []
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        header, _, *rows = (re.split(r" *\| *", line)[1:-1] for line in table.splitlines())
        found.append({(r[0], header[i]): r[i] for r in rows for i in range(1, len(header))})
    return found


def section(folder):
    (text,) = [text for text in RESULTS.split("\n## ") if f"results/{folder}" in text]
    return text


def rebuilt(folder):
    return cells(tables(grouped(find_records([ROOT / "results" / folder])), "test", None, {}))


@pytest.mark.parametrize(
    ("folder", "count"), [("table", 2), ("noisy_tv", 1), ("large", 1), ("map", 1), ("eco/seeds", 1)]
)
def test_published_tables_are_those_of_the_records(folder, count):
    expected = rebuilt(folder)[:count]
    if (file := ROOT / "results" / folder / "references.json").exists():
        references = storage.read_json(file)
        for scenario in {scenario for _, scenario in expected[0]}:
            for policy in ("random", "shortest path"):
                expected[0][policy, scenario] = "{:.1f} ± {:.1f}".format(
                    *references[scenario][policy]
                )
    assert cells(section(folder))[:count] == expected


def test_the_flagship_and_untuned_scores_are_those_of_the_records():
    (flagship,) = cells(section("flagship"))
    for row, folder in (("Default", "default"), ("With memory", "memory")):
        assert [flagship[row, "Test"]] == list(rebuilt(f"flagship/{folder}")[0].values())
    ppo, eco = rebuilt("untuned")[0].values()
    assert f"plain PPO scores {ppo} and ECO {eco}" in section("untuned")
