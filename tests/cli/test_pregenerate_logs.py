"""What a generator logs in the pool's processes reaches the command's own."""

import logging
import multiprocessing
import os
import sys
import threading
import types
from pathlib import Path

import pytest

from helpers import python

GENERATOR = """
import logging, warnings

def corridor(seed):
    logging.getLogger("mine").info("made %d", seed)
    logging.getLogger("mine").debug("too quiet")
    if seed == 150:
        warnings.warn("a tight fit")
    return "P.G\\n"
"""
COMMAND = (
    *("pregenerate", "--generator=mine.py:corridor", "--generator-name=a", "--generator-version=1"),
    *("--count=200", "--split=train", "--workers=2", "--cache-dir=cache"),
)


@pytest.mark.parametrize("platform", ["linux", pytest.param("darwin", marks=pytest.mark.slow)])
def test_each_record_arrives_once_and_nothing_stays_installed(run, caplog, monkeypatch, platform):
    pretended = types.SimpleNamespace(**vars(sys) | {"platform": platform})
    monkeypatch.setattr("mazelab.level.store.pregenerate.sys", pretended)
    Path("mine.py").write_text(GENERATOR)
    logger, file = logging.getLogger("mine"), logging.FileHandler("log.txt", "w")
    monkeypatch.setattr(logger, "handlers", [file])

    def setup():
        relays = [each for each in threading.enumerate() if each.name.startswith("mp-handler")]
        method = multiprocessing.get_start_method(allow_none=True) if platform == "linux" else None
        return logging.root.handlers[:], logging.root.level, method, relays

    before = setup()
    run(*COMMAND)
    assert setup() == before
    records = [record for record in caplog.records if record.name == "mine"]
    assert sorted(r.getMessage() for r in records) == sorted(f"made {n}" for n in range(200))
    assert os.getpid() not in {record.process for record in records}
    logger.warning("still open")
    file.close()
    assert len(Path("log.txt").read_text().splitlines()) == 201


@pytest.mark.slow
def test_the_command_shows_records_and_warnings(tmp_path):
    (tmp_path / "mine.py").write_text(GENERATOR)
    said = python("-m", "mazelab", *COMMAND, cwd=tmp_path).stderr
    assert said.count("made 199\n") == 1 and "a tight fit" in said and "too quiet" not in said
