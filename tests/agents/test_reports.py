"""Tables, statistics and figures, from every kind of record."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from scipy import stats

import mazelab
from helpers import DATA, ROOT
from mazelab import UsageError
from mazelab.cli.main import main
from mazelab_agents import Logger
from mazelab_agents.reports import charts, tables
from mazelab_agents.reports.report import read_report
from mazelab_agents.reports.statistics import interquartile_mean, probability_of_improvement
from mazelab_agents.runs.logger import read_curve

STORED_RUN = DATA / "v1/runs/ppo_plus_eco/sparsesmall/run_number_1"
ODD_NAME = r"_a_ $x$ ~~b~~ &amp; <i>|[c](d) `e` *f* \ 5% #{g}^"


def log_run(folder, method, final, curve=(), seed=1, task="sparse", privileged=(), **settings):
    """A run of another trainer, which is unfinished if `final` is None."""
    folder = folder / str(len(list(folder.glob("*"))))
    described = {"method": method, "task": task, "seed": seed, "privileged": privileged}
    log = Logger(folder, **described, settings=settings)
    log.add(0, 2, "valid")
    for number, score in enumerate(curve, start=1):
        log.add(10**6 * number, score)
    if final is not None:
        scores = {task: {"mean": final, "error": 0.5}}
        log.finish({"split": "test", "tasks": scores, "privileged": [], "env_options": {}})
    return folder


def shown(*paths, **options):
    return " ".join(tables.format_markdown(read_report(paths, **options)).split())


def test_the_table_averages_seeds_and_keeps_other_settings_apart(tmp_path):
    log_run(tmp_path, "eco", 20, [13, 20])
    log_run(tmp_path, "eco", 24, [5, 24], seed=2, task="MazeLab-Sparse-v0")
    log_run(tmp_path, "ppo", 3, [50, 3], clip=0.1)
    log_run(tmp_path, "ppo", 14, [3, 14], clip=0.3)
    text = shown(tmp_path)
    for expected in (
        "| eco | 22.0 ± 2.0 (2) |",
        "| eco | 20.0, 24.0 |",
        "| ppo clip=0.1 | 3.0 ± 0.5 (1) |",
        "| target | 12.0 |",
        "| eco | 1.50 |",
        "| ppo clip=0.1 | – |",
        "| ppo clip=0.3 | 2.00 |",
        "| ppo clip=0.3 | 0.60 | 0.00 (0.00, 0.97) | 1.00 (0.03, 1.00) |",
    ):
        assert expected in text


def test_names_leave_out_settings_that_follow_from_those_given(tmp_path):
    stored = ROOT / "results/learned/none/ppo/memory9x9/run_number_1/result.json"

    def store(name, changes, **entries):
        record = json.loads(stored.read_text())
        record["config"] |= changes
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "result.json").write_text(json.dumps(record | entries))
        return set(read_report([tmp_path]).groups["Memory9x9"])

    places = {"recurrent": "places", "sequence_length": 1}
    whole = "ppo recurrent=places sequence_length=1"
    store("a", {})
    assert whole in store("b", places, given=["recurrent"], mazelab="0.2.0")
    assert store("b", places, given=["recurrent"]) == {
        "ppo recurrent=False",
        "ppo recurrent=places",
    }
    names = store("c", {"sequence_length": 8})
    assert whole in names and len(names) == 3


def test_a_run_that_is_named_twice_or_copied_is_one_seed(tmp_path):
    shutil.copytree(STORED_RUN, tmp_path / "b")
    shutil.copytree(STORED_RUN, tmp_path / "a", ignore=shutil.ignore_patterns("result.json"))
    (tmp_path / "link").symlink_to("b")
    text = shown(tmp_path, tmp_path / "link", tmp_path / "../" / tmp_path.name)
    assert "(1) |" in text and text.count("is the same seed as") == 1 and "unfinished" not in text


def test_every_run_that_is_left_out_is_mentioned(tmp_path):
    log_run(tmp_path, "ppo", 5)
    log_run(tmp_path, "ppo", None, seed=2)
    (log_run(tmp_path, "eco", None) / "failure.txt").write_text("Diverged.\n")
    for name, content in {"failure.txt": "No GPU.", "result.json": '{"format": 2, "co'}.items():
        (tmp_path / name[0]).mkdir()
        (tmp_path / name[0] / name).write_text(content)
    text = shown(tmp_path)
    assert "| eco | – (0 of 1) | | ppo | 5.0 ± 0.5 (1 of 2) |" in text
    for words in "1 is unfinished", "2 failed (Diverged.)", "(No GPU.)", "result.json is damaged":
        assert words in text


def test_old_records_are_read_with_their_privileges_and_variants(tmp_path):
    record = json.loads((DATA / "v2/reckoned_result.json").read_text())
    (tmp_path / "result.json").write_text(json.dumps(record))
    table = DATA / "v1/table"
    paths = DATA / "v2/map_results/published", table / "ppo_plus_grid_oracle/sparse/run_number_1"
    assert "| ppo_plus_eco (reckoned labels) | 4.5 ±" in shown(tmp_path, DATA / "v2/runs")
    found = tables.build_tables(read_report([*paths, table / "ppo/sparse"]))
    assert len(found) == 4
    for caption, rows in found:
        marked = {row[0] for row in rows if "†" in row[0]}
        assert (
            marked == {"ppo_plus_grid_oracle †", "ppo_plus_map †"}
            and "map (position, respawned, yaw)" in caption
        )


def test_evaluations_are_seeds_only_if_they_share_a_name(tmp_path):
    stored = json.loads((DATA / "v3/evaluation.json").read_text())
    for file, name, score in (
        ("a", None, 1),
        ("b", None, 2),
        ("c", "x", 1),
        ("d", "x", 3),
        ("e", "x", 3),
    ):
        task = stored["tasks"]["MazeLab-Memory9x9-v0"] | {"mean": score, "scores": [score]}
        record = stored | {"name": name, "tasks": {"MazeLab-Memory9x9-v0": task}}
        (tmp_path / f"{file}.json").write_text(json.dumps(record))
    seeds = read_report([tmp_path]).groups["Memory9x9"]
    assert {Path(name).name: len(each) for name, each in seeds.items()} == {"a": 1, "b": 1, "x": 2}
    assert "| random | 0." in shown(DATA / "v3/evaluation.json", DATA / "v3/log")
    (tmp_path / "a.json").write_text(json.dumps(stored | {"format": 2}))
    with pytest.raises(UsageError, match="upgrade MazeLab"):
        read_report([tmp_path])


def test_evaluations_of_runs_are_seeds_only_if_the_runs_are(tmp_path, monkeypatch):
    """They also stay apart from the runs themselves, which would otherwise count twice."""
    monkeypatch.chdir(tmp_path)
    other = ROOT / "agents/mazelab_agents/sparse_doors.npz"
    for name, run in ("a", STORED_RUN), ("b", other):
        assert main(["eval", str(run), "--tasks=Dense2", "--episodes=1", f"-o{name}.json"]) == 0
    run, *evaluations = read_report([tmp_path, STORED_RUN]).methods
    assert run == "ppo_plus_eco" and len(evaluations) == 2
    assert all(name.startswith("ppo_plus_eco (evaluation) ") for name in evaluations)


def test_a_log_resumes_but_is_never_overwritten(tmp_path):
    def open_log(**changes):
        return Logger(tmp_path, **{"method": "m", "task": "Dense2", "seed": 1} | changes)

    for step, score in (1, 1), (2, np.nan), (3, 3), (4, 4):
        open_log().add(np.int64(step), np.float32(score))
    open_log().add(3, 7)
    assert read_curve(tmp_path, "train") == [(1, 1), (3, 7)]
    with pytest.raises(UsageError, match="another one"):
        open_log(seed=2)
    options = {"seconds": 1, "observations": "pose", "cache_dir": False}
    open_log().finish(mazelab.evaluate(lambda *_: [0, 0], "Dense2", 2, **options))
    assert "| Dense2 |" in shown(tmp_path) and "| m † | 0." in shown(tmp_path)
    with pytest.raises(UsageError, match="finished run"):
        open_log()


@pytest.mark.slow
def test_references_are_measured_on_the_runs_own_copy(tmp_path, capsys):
    (run,) = (DATA / "v2/runs").rglob("run_number_1")
    shutil.copytree(run, tmp_path / "run")
    assert main(["plot", str(tmp_path), "--references", "-o", str(tmp_path / "t.csv")]) == 0
    with open(tmp_path / "t.csv") as file:
        means = {row["method"]: float(row["mean"]) for row in csv.DictReader(file)}
    tasks = [tmp_path / "run/inputs/scenario/room/room.txt", "Dense2"]
    each = mazelab.evaluate("shortest-path", tasks, width=8, height=8)["tasks"].values()
    assert means["shortest path"] == pytest.approx(np.mean([task["mean"] for task in each]))
    assert "0 is the random policy" in capsys.readouterr().out
    tasks[0].unlink()
    assert main(["plot", str(tmp_path), "--references"]) == 2


def test_names_stay_text_everywhere(tmp_path):
    log_run(tmp_path, ODD_NAME, 1, [1], task="=1+1", privileged=["@pose"])
    assert main(["plot", str(tmp_path)]) == 0
    assert main(["plot", str(tmp_path), "-o", str(tmp_path / "a.svg")]) == 0
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    tokens = markdown.parse((tmp_path / "results.md").read_text(encoding="utf-8"))
    cells = [[(part.type, part.content) for part in token.children or ()] for token in tokens]
    assert [("text", f"{ODD_NAME} †")] in cells
    latex = (tmp_path / "results.tex").read_text(encoding="ascii")
    assert r"\_a\_ \$x\$ \~{}\~{}b\~{}\~{} \&amp; \textless{}i" in latex
    assert r"\textbackslash{} 5\% \#\{g\}\^{} \dag{} & 1.0 $\pm$ 0.5 (1) \\" in latex
    with open(tmp_path / "results.csv", encoding="utf-8") as file:
        assert list(csv.reader(file))[1][:6] == [ODD_NAME, "'=1+1", "'@pose", "test", "1", "0.5"]
    assert "<!-- _a_ $x$ ~~b~~" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_labels_order_and_size_are_the_users(tmp_path, capsys):
    for method in "a", "b", "c":
        for task in "Dense1", "Sparse":
            log_run(tmp_path, method, 1, [1, 2], task=task)
    plot = ["plot", str(tmp_path), "-o", str(tmp_path / "new/f.PNG"), "--label", "b", "Ours"]
    assert main([*plot, "--order", "c", "Sparse", "Ours", "--size", "5", "3"]) == 0
    rows = [line.split("|")[1:4] for line in capsys.readouterr().out.splitlines()[2:7]]
    assert [row[0].strip() for row in rows[2:]] == ["c", "Ours", "a"] and "Sparse" in rows[0][1]
    assert Image.open(tmp_path / "new/f.PNG").size == (750, 450)
    for wrong in ["--order", "d"], ["--label", "a", "c"], ["--size", "0", "1"], ["-o", "a.jpg"]:
        assert main([*plot, *wrong]) == 2


@pytest.mark.parametrize(("name", "start"), [("a.pdf", b"%PDF"), ("t.tex", b"\\begin{table}")])
def test_one_output_file_is_in_its_suffixs_format(tmp_path, name, start):
    assert main(["plot", str(STORED_RUN), "-o", str(tmp_path / name)]) == 0
    (file,) = tmp_path.iterdir()
    assert file.name == name and file.read_bytes().startswith(start)


@pytest.mark.parametrize("source", ["a short run", "one point", "an evaluation"])
def test_no_figure_is_blank(tmp_path, source):
    paths = {"an evaluation": DATA / "v3/evaluation.json", "a short run": STORED_RUN}
    report = read_report([paths.get(source) or log_run(tmp_path, "ppo", None)])
    charts.draw_curves(report, tmp_path / "a.png", "train")
    pixels = np.array(Image.open(tmp_path / "a.png").convert("RGB"))
    assert (np.ptp(pixels[: len(pixels) * 3 // 4], axis=2) > 100).any()


@pytest.mark.slow
def test_a_sweeps_long_labels_stay_on_the_page(tmp_path):
    assert main(["plot", str(DATA / "v2/map_results"), "-o", str(tmp_path)]) == 0
    for name in "curves.png", "time.png":
        ink = np.array(Image.open(tmp_path / name).convert("L")) < 255
        assert ink.any() and not ink[:, [0, -1]].any() and not ink[[0, -1]].any()


def test_the_interquartile_mean_pools_tasks_that_weigh_the_same():
    assert interquartile_mean([np.array([0, 1, 2, 100]), np.array([-50, 3, 4, 10])]) == (2.5, None)
    assert interquartile_mean([np.ones(10), np.array([7])]) == (pytest.approx(4), None)
    scores = np.random.default_rng(0).normal(size=(7, 3))
    expected = stats.trim_mean(scores.ravel(), 0.25)
    assert interquartile_mean(list(scores)).value == pytest.approx(expected)


def test_the_probability_of_improvement():
    x, y = [np.array([1, 3]), np.array([5])], [np.array([1, 2]), np.array([4, 6, 7])]
    assert probability_of_improvement(x, y).value == pytest.approx((2.5 / 4 + 1 / 3) / 2)


SCORES = {
    "normal": lambda rng, count: rng.normal(size=count),
    "skewed": lambda rng, count: rng.lognormal(size=count),
    "collapsing": lambda rng, count: rng.normal(size=count) - 10 * (rng.random(count) < 1 / 12),
}


@pytest.mark.parametrize("kind", SCORES)
def test_95_percent_intervals_hold_the_truth_that_often(kind):
    """With 300 trials, a true 95% stays above 92%."""
    rng, draw = np.random.default_rng(0), SCORES[kind]

    def coverage(truth, estimate):
        intervals = (estimate().interval for _ in range(300))
        return np.mean([low <= truth <= high for low, high in intervals])

    truth = stats.trim_mean(draw(rng, 10**5), 0.25)
    assert 0.92 < coverage(truth, lambda: interquartile_mean([draw(rng, 10)])) < 1
    truth = np.mean(draw(rng, 10**5) + 1 > draw(rng, 10**5))
    assert (
        coverage(truth, lambda: probability_of_improvement([draw(rng, 3) + 1], [draw(rng, 3)]))
        > 0.92
    )
