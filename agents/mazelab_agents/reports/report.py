"""All that `mazelab plot` writes."""

from pathlib import Path

from mazelab import UsageError
from mazelab_agents.config import Config
from mazelab_agents.reports.charts import draw_curves, draw_time
from mazelab_agents.reports.records import find_records, grouped
from mazelab_agents.reports.references import reference_scores
from mazelab_agents.reports.tables import tables

_FIGURES = (".pdf", ".svg", ".png")
_OTHER_PICTURES = (".jpg", ".jpeg", ".gif", ".webp", ".eps", ".ps", ".pgf", ".tif", ".tiff")


def write_report(
    workdirs: list[Path],
    output: Path,
    curve: str,
    split: str,
    target: float | None,
    has_references: bool,
) -> tuple[str, list[Path]]:
    """`output` is a folder, or a file for the curves alone. Returns the tables and the files."""
    if output.suffix.lower() in _OTHER_PICTURES:
        raise UsageError(f"{output} must be a folder, or end in one of {', '.join(_FIGURES)}.")
    is_figure = output.suffix.lower() in _FIGURES and not output.is_dir()
    records, folder = find_records(workdirs), output.parent if is_figure else output
    folder.mkdir(parents=True, exist_ok=True)

    groups, references = grouped([record for record in records if "test" in record]), {}
    if has_references:
        runs = {name: next(iter(by_method.values()))[0] for name, by_method in groups.items()}
        configs = {name: Config(**run["config"]) for name, run in runs.items()}
        kept_in = workdirs[0] if is_figure else folder
        references = reference_scores(configs, kept_in / "references.json")
    text = tables(groups, split, target, references) if groups else "No run has finished yet.\n"

    files = (
        [output] if is_figure else [folder / n for n in ("curves.png", "time.png", "results.md")]
    )
    draw_curves(records, files[0], curve)
    if not is_figure:
        draw_time(records, files[1])
        files[2].write_text(text, encoding="utf-8")
    return text, files
