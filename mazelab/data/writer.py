"""Write episodes to a folder: in parallel, each file whole or not at all, and resumably."""

import contextlib
import io
import itertools
import json
import logging
import multiprocessing
import os
import shutil
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import numpy as np

import mazelab
from mazelab.data.episodes import Episodes
from mazelab.data.formats import FORMATS
from mazelab.data.levels import floor_plan
from mazelab.errors import UsageError, WorkerError
from mazelab.support import atomic_write, read_text
from mazelab.support.checks import whole_number
from mazelab.support.processes import follow_parent, interrupts_deferred

log = logging.getLogger(__name__)

MANIFEST, KIND, FORMAT_VERSION = "manifest.json", "mazelab dataset", 1

_DRAFTS = ".drafts"  # apart from the episodes, where no loader's pattern finds them
_SAMPLES, _SIZE_MARGIN = 3, 1.1

Parts = Mapping[str, Episodes]  # by the name of their folder
Job = tuple[str, int]  # a part and an index


def write_dataset(
    folder: Path,
    train: Episodes,
    held_out: Episodes | None,
    settings: Mapping[str, Any],
    workers: int,
    on_progress: Callable[[int], object] = lambda episodes: None,
) -> int:
    """Write the episodes that are missing, and return how many those were.

    `settings` go in the manifest. A folder that was begun with others is refused.
    """
    parts = {"train": train} | ({FORMATS[train.format].eval_folder: held_out} if held_out else {})
    manifest = _make_manifest(folder, parts, settings)
    if held_out and held_out.demonstrations:
        _check_demonstrations(train, held_out)
    whole = {name: _list_whole(folder, name, episodes) for name, episodes in parts.items()}
    _check_same_episodes(folder, parts, whole)
    missing = sum(len(episodes) - len(whole[name]) for name, episodes in parts.items())
    _check_disk(folder, train, missing)

    _save_json(folder / MANIFEST, manifest)
    on_progress(sum(map(len, whole.values())))
    jobs = ((n, i) for n, part in parts.items() for i in range(len(part)) if i not in whole[n])
    (folder / _DRAFTS).mkdir(exist_ok=True)
    try:
        for _ in _run_jobs(folder, parts, jobs, min(workers, missing)):
            on_progress(1)
    finally:
        shutil.rmtree(folder / _DRAFTS, ignore_errors=True)
    if train.format == "teco":
        _add_diffusion_forcing_view(folder, parts)
    return missing


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(read_text(path, "manifest"))
    except json.JSONDecodeError as error:
        raise UsageError(f"{path} is damaged: {error}.") from None
    if not (isinstance(manifest, dict) and manifest.get("kind") == KIND):
        raise UsageError(f"{path} is not the manifest of a MazeLab dataset.")
    if isinstance(version := manifest.get("format"), int) and version != FORMAT_VERSION:
        raise UsageError(f"{path} has format {version}: upgrade MazeLab to read it.")
    for key, kind in (("format", int), ("mazelab", str), ("settings", dict), ("episodes", dict)):
        if not isinstance(manifest.get(key), kind):
            raise UsageError(f"{path} is damaged: its {key!r} is missing or of the wrong type.")
    for name, count in manifest["episodes"].items():
        whole_number(f"{path}: episodes.{name}", count, 0)
    return manifest


def _make_manifest(folder: Path, parts: Parts, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The folder's manifest once these parts are in it."""
    train, counts = parts["train"], {name: len(episodes) for name, episodes in parts.items()}
    settings = json.loads(json.dumps(settings))
    manifest = {"kind": KIND, "format": FORMAT_VERSION, "mazelab": mazelab.__version__}
    manifest |= {"task": train.task.name, "action_names": train.action_names, "settings": settings}
    if (folder / MANIFEST).exists():
        old = read_manifest(folder)
        for key in (*settings, *old["settings"]):
            if (then := old["settings"].get(key)) != (now := settings.get(key)):
                raise UsageError(
                    f"{folder} was written with the {key} {then!r:.80}, not {now!r:.80}. "
                    "Repeat its settings to go on, or choose another folder."
                )
        counts = old["episodes"] | {n: max(c, old["episodes"].get(n, 0)) for n, c in counts.items()}
    elif found := next((f for name in parts for f in (folder / name).rglob("*.npz")), None):
        raise UsageError(f"{folder} holds other data, such as {found}. Choose another folder.")
    return manifest | {"episodes": counts}


def _check_demonstrations(train: Episodes, held_out: Episodes) -> None:
    """Demonstrations play the levels that they were recorded on, so their plans can recur."""
    trained = set(_floor_plans(train))
    for plan, demonstration in zip(_floor_plans(held_out), held_out.demonstrations, strict=False):
        if plan in trained:
            log.warning("%s has the floor plan of a training episode.", demonstration.path)


def _floor_plans(episodes: Episodes) -> Iterator[bytes]:
    source = episodes.options.level_source()
    return (floor_plan(source.build(episodes.start(i).level)) for i in range(len(episodes)))


def _path_of(folder: Path, name: str, episodes: Episodes, index: int) -> Path:
    return folder / name / FORMATS[episodes.format].file_name(index, episodes.steps_in(index))


def _list_whole(folder: Path, name: str, episodes: Episodes) -> set[int]:
    """A file that a copy has cut short is no zip file, and so is written again."""
    found = {path.stem.partition("-")[0] for path in (folder / name).rglob("*.npz")}
    indices = {int(text) for text in found if text.isdecimal() and int(text) < len(episodes)}
    return {i for i in indices if zipfile.is_zipfile(_path_of(folder, name, episodes, i))}


def _check_same_episodes(folder: Path, parts: Parts, whole: Mapping[str, set[int]]) -> None:
    """The same settings can give other episodes, once MazeLab or a look's pictures change."""
    for name, episodes in parts.items():
        if whole[name] and not callable(episodes.policy):
            path = _path_of(folder, name, episodes, index := min(whole[name]))
            try:
                with np.load(path) as file:
                    stored = dict(file)
            except Exception as error:  # Damage can raise anything.
                raise UsageError(f"{path} is damaged ({error}). Delete it to go on.") from None
            made = episodes[index]
            # Another machine's sines may differ in their last digit, and so a rare pixel.
            if stored.keys() != made.keys() or not all(
                array.shape == stored[key].shape and np.isclose(array, stored[key]).mean() > 0.999
                for key, array in made.items()
            ):
                raise UsageError(
                    f"These settings no longer give the episode in {path}, so new files would "
                    f"not match the old. They came from MazeLab {read_manifest(folder)['mazelab']}"
                    ": go on with that version and the same files, or choose another folder."
                )


def _check_disk(folder: Path, episodes: Episodes, missing: int) -> None:
    existing = next(
        path for path in (folder.absolute(), *folder.absolute().parents) if path.exists()
    )
    free, samples = shutil.disk_usage(existing).free, range(min(_SAMPLES, len(episodes), missing))
    sizes = [len(_compress(episodes[index])) for index in samples]
    if sizes and (needed := _SIZE_MARGIN * np.mean(sizes) * missing) > free:
        raise UsageError(
            f"{missing:,} episodes need about {needed / 1e9:,.3f} GB, but the disk of {folder} has "
            f"{free / 1e9:,.3f} GB free. Write fewer, or train on mazelab.data.Episodes, which "
            "needs no files."
        )


def _compress(episode: Mapping[str, Any]) -> bytes:
    np.savez_compressed(buffer := io.BytesIO(), **episode)
    return buffer.getvalue()


def _write_episode(folder: Path, parts: Parts, job: Job) -> None:
    name, index = job
    draft = folder / _DRAFTS / str(os.getpid())
    with open(draft, "wb") as file:
        file.write(_compress(parts[name][index]))
        file.flush()
        os.fsync(file.fileno())
    (path := _path_of(folder, name, parts[name], index)).parent.mkdir(parents=True, exist_ok=True)
    draft.replace(path)


def _run_jobs(folder: Path, parts: Parts, jobs: Iterable[Job], workers: int) -> Iterator[None]:
    """Yields as each job is done."""
    if workers <= 1:
        for job in jobs:
            _write_episode(folder, parts, job)
            yield
        return
    # A fork inherits the kernels and the textures, but not a working GL or a user's network.
    train = parts["train"]
    uses_gl = train.options.renderer == "egl" or train.options.device
    can_fork = sys.platform == "linux" and not (uses_gl or callable(train.policy))
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    pool = ProcessPoolExecutor(workers, context, _start_worker, (folder, parts))
    try:
        with interrupts_deferred():  # The processes start here.
            running = {pool.submit(_work, job) for job in itertools.islice(jobs, 2 * workers)}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            running |= {pool.submit(_work, job) for job in itertools.islice(jobs, len(done))}
            yield from (future.result() for future in done)
    except BrokenProcessPool:
        raise WorkerError("A process died while writing episodes. Run again to go on.") from None
    finally:
        pool.shutdown(cancel_futures=True)


_target: tuple[Path, Parts]  # in a worker


def _start_worker(folder: Path, parts: Parts) -> None:
    global _target
    follow_parent()
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # A fork inherits the progress bar's.
    _target = folder, parts


def _work(job: Job) -> None:
    _write_episode(*_target, job)


def _add_diffusion_forcing_view(folder: Path, parts: Parts) -> None:
    """Its loader wants other names for the folders, and downloads unless it finds their lengths."""
    view, lengths = folder / "diffusion-forcing", {}
    view.mkdir(exist_ok=True)
    for link, name in (("training", "train"), ("validation", "test")):
        count = sum(1 for _ in (folder / name).rglob("*.npz"))
        episodes = parts.get(name, parts["train"])
        lengths[link] = [episodes.frames_in(min(i, len(episodes) - 1)) for i in range(count)]
        try:
            with contextlib.suppress(FileExistsError):
                if count:
                    (view / link).symlink_to(Path("..", name), target_is_directory=True)
        except OSError as error:
            log.warning(
                "For Diffusion Forcing, copy %s to %s: %s", folder / name, view / link, error
            )
    _save_json(view / "metadata.json", lengths, indent=None)


def _save_json(path: Path, contents: object, indent: int | None = 1) -> None:
    with atomic_write(path) as draft:
        draft.write_text(json.dumps(contents, indent=indent) + "\n", encoding="utf-8")
