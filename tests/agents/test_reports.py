"""Tables, statistics and figures."""

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from helpers import ROOT
from mazelab.cli.main import main
from mazelab_agents.reports.charts import draw_curves, draw_time
from mazelab_agents.reports.records import find_records, grouped
from mazelab_agents.reports.statistics import (
    interquartile_mean,
    mean_over_seeds,
    probability_of_improvement,
)
from mazelab_agents.reports.tables import tables


def record(method, final, curve, **settings):
    config = {"method": method, "scenario": "sparse", **settings}
    curves = {"train": [(10**6 * (i + 1), s) for i, s in enumerate(curve)], "valid": [(0, 2)]}
    return {"config": config, "curves": curves, "test": {"mean": final, "error": 0.5}}


def test_the_table_averages_seeds_and_keeps_other_settings_apart():
    records = [
        record("ppo_plus_eco", 20, [13, 20], seed=1),
        record("ppo_plus_eco", 24, [5, 24], seed=2),
        record("ppo", 3, [50, 3], clip=0.1),
        record("ppo", 14, [3, 14], clip=0.3),
        record("a.py:x|<b>", 1, [1]),
    ]
    rows = [
        " ".join(line.split()) for line in tables(grouped(records), "test", None, {}).splitlines()
    ]
    for expected in (
        "| ppo_plus_eco | 22.0 ± 2.0 (2) |",
        "| ppo clip=0.1 | 3.0 ± 0.5 (1) |",
        r"| x\|\<b\> | 1.0 ± 0.5 (1) |",
        "| target | 12.0 |",
        "| ppo_plus_eco | 1.50 |",
        "| ppo clip=0.1 | – |",
        "| ppo clip=0.3 | 2.00 |",
    ):
        assert expected in rows


def test_the_table_can_show_validation_scores():
    run = record("ppo", 3, [3]) | {"valid": {"mean": 7, "error": 0.25}}
    table = tables(grouped([run]), "valid", None, {})
    assert "on valid levels" in table and "7.0 ± 0.2 (1)" in table and "3.0" not in table
    references = {"sparse": {"random": [1, 0], "shortest path": [9, 0]}}
    assert "random, on test levels" in tables(grouped([run]), "valid", None, references)


def test_the_interquartile_mean_pools_tasks_and_drops_the_outer_quarters():
    value, low, high = interquartile_mean([np.array([0, 1, 2, 100]), np.array([-50, 3, 4, 10])])
    assert low < value == (1 + 2 + 3 + 4) / 4 < high


def test_with_equal_seeds_it_is_the_trimmed_mean():
    scores = np.random.default_rng(0).normal(size=(7, 3))
    expected = stats.trim_mean(scores.ravel(), 0.25)
    assert interquartile_mean(list(scores)).value == pytest.approx(expected)


@pytest.mark.parametrize("seeds", [2, 10])
def test_tasks_weigh_the_same_and_are_resampled_apart(seeds):
    assert interquartile_mean([np.ones(seeds), np.array([7])]) == pytest.approx((4, 4, 4))
    assert np.isnan(interquartile_mean([np.array([1]), np.array([7])])[1:]).all()


def test_the_probability_of_improvement():
    x, y = [np.array([1, 3]), np.array([5])], [np.array([1, 2]), np.array([4, 6, 7])]
    assert probability_of_improvement(x, y).value == pytest.approx((2.5 / 4 + 1 / 3) / 2)


def test_a_band_is_95_percent_wide():
    scores = np.random.default_rng(0).normal(size=(2, 400))
    mean, low, high = mean_over_seeds(scores)
    assert high - mean == pytest.approx(1.96 * scores.std(axis=1) / 20, rel=0.06)
    assert mean - low == pytest.approx(high - mean, rel=0.1)


@pytest.mark.parametrize(
    ("references", "iqm"),
    [({}, "0.25"), ({"sparse": {"random": [4, 0], "shortest path": [44, 0]}}, "0.10")],
)
def test_scores_are_normalised_before_they_are_pooled(references, iqm):
    records = [record("ppo", 8, [0]), *(record("ppo_plus_eco", s, [0], seed=s) for s in (6, 46))]
    text = " ".join(tables(grouped(records), "test", None, references).split())
    assert f"| ppo | {iqm} | |" in text and text.endswith("| 0.50 (0.00, 1.00) |")


@pytest.mark.parametrize(("name", "start"), [("a.pdf", b"%PDF"), ("a.PNG", b"\x89PNG")])
def test_a_figure_is_a_file_in_its_suffixs_format(tmp_path, name, start):
    assert main(["plot", str(ROOT / "results/noisy_tv"), "-o", str(tmp_path / "new" / name)]) == 0
    (file,) = (tmp_path / "new").iterdir()
    assert file.name == name and file.read_bytes().startswith(start)


@pytest.mark.parametrize("draw", [draw_curves, draw_time])
def test_a_sweeps_long_labels_stay_on_the_page(tmp_path, draw):
    draw(find_records([ROOT / "results/tuning"]), tmp_path / "a.png")
    ink = np.array(Image.open(tmp_path / "a.png").convert("L")) < 255
    assert ink.any() and not ink[:, [0, -1]].any() and not ink[[0, -1]].any()


def test_a_figure_says_what_its_curves_and_bands_are(tmp_path, capsys):
    plot = ["plot", str(ROOT / "results/noisy_tv"), "--curve=test", "-o"]
    assert main([*plot, str(tmp_path / "a.svg")]) == 0
    text = (tmp_path / "a.svg").read_text()
    assert "95% bootstrap" in text and "test score" in text
    assert main([*plot, str(tmp_path / "a.jpg")]) == 2 and ".svg" in capsys.readouterr().err
