"""Each published score is its record's, in its own cell."""

import re
from statistics import median

import pytest

from helpers import ROOT
from mazelab_agents.core import storage
from mazelab_agents.reports.records import find_records, grouped
from mazelab_agents.reports.tables import tables

RESULTS = (ROOT / "docs/results.md").read_text(encoding="utf-8")
# Each folder of records, and how many of its tables the page shows.
PUBLISHED = {"table": 3, "noisy_tv": 1, "large": 1, "map": 1, "published": 1}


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
    file = ROOT / "results" / folder / "references.json"
    references = storage.read_json(file) if file.exists() else {}
    return cells(tables(grouped(find_records([file.parent])), "test", None, references))


@pytest.mark.parametrize(("folder", "count"), PUBLISHED.items())
def test_published_tables_are_those_of_the_records(folder, count):
    assert cells(section(folder))[:count] == rebuilt(folder)[:count]


def test_the_flagship_and_untuned_scores_are_those_of_the_records():
    (flagship,) = cells(section("flagship"))
    for row, folder in (("Default", "default"), ("With memory", "memory")):
        assert [flagship[row, "Test"]] == list(rebuilt(f"flagship/{folder}")[0].values())
    (ppo,) = rebuilt("untuned")[0].values()
    assert f"plain PPO scores {ppo}" in section("untuned")


@pytest.mark.parametrize("policy", ["plain", "recurrent"])
def test_the_memory_maze_scores_are_those_of_the_records(policy):
    (table,) = cells(section("memory"))
    assert [table[f"Our {policy} PPO", "Score"]] == list(rebuilt(f"memory/{policy}")[0].values())


def test_the_score_on_held_out_looks_is_the_records():
    (table,) = cells(section("generalisation"))
    (score,) = rebuilt("generalisation")[0].values()
    assert f"{table['`random`', 'On held-out random looks']} (1)" == score


def test_what_eco_depends_on_is_in_the_records():
    def median_of_five(folder):
        records = find_records([ROOT / "results" / folder])
        return median(r["test"]["mean"] for r in records if r["config"]["run_number"] <= 5)

    one, two = map(median_of_five, ("table/ppo_plus_eco/sparseplusdoors", "eco/learners"))
    text = " ".join(section("eco/").split())
    assert f"median of {one:.1f}, and with two learners {two:.1f}." in text
    for folder, words in (("untied", "scores"), ("unreckoned", "scores"), ("unreckoned_tv", "and")):
        (score,) = rebuilt(f"eco/{folder}")[0].values()
        assert f"{words} {score}" in text
