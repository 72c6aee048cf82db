"""Each fault is really caused, and must give one warning and the same episodes."""

import contextlib
import logging
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import time
import types

import numpy as np
import pytest

from helpers import assert_same, carry_on, make_vec, play, python, wait_until
from mazelab import UsageError
from mazelab.cli.main import main
from mazelab.level.store.cache import LevelCache
from mazelab.level.store.database import Database, database_path
from mazelab.level.store.entry import seal, unseal
from mazelab.level.store.pack import Pack, write_pack

OPTIONS = {"num_levels": 30, "max_episode_steps": 5, "width": 16, "height": 16}
STEPS = 60


@pytest.fixture(scope="module")
def expected():
    with make_vec(**OPTIONS) as envs:
        return play(envs, STEPS) + carry_on(envs, STEPS)


@pytest.fixture
def folder(tmp_path):
    arguments = ["SparseDoors", "--count=30", "--split=train", "--workers=1"]
    assert main(["pregenerate", *arguments, f"--cache-dir={tmp_path / 'cache'}"]) == 0
    return tmp_path / "cache"


@pytest.fixture
def check(expected, caplog):
    def check(location, warnings, midway=lambda: None, **options):
        with make_vec(cache_dir=location, **OPTIONS, **options) as envs:
            results = play(envs, STEPS)
            midway()
            assert_same(results + carry_on(envs, STEPS), expected)
            stats = envs.level_stats()
        said = [r for r in caplog.records if r.name == "mazelab.level.store.cache"]
        assert [record.levelno for record in said] == [logging.WARNING] * warnings
        return stats

    return check


def sql(folder, statement, *values):
    with contextlib.closing(sqlite3.connect(database_path(folder))) as connection, connection:
        connection.execute(statement, values)


def test_a_cold_cache_fills_and_a_warm_one_never_misses(check, tmp_path):
    cold = check(tmp_path, warnings=0)
    warm = check(tmp_path, warnings=0)
    assert cold["misses"] > 0
    assert (warm["hits"], warm["misses"]) == (cold["hits"] + cold["misses"], 0)


@pytest.mark.parametrize(
    "value",
    [
        "substr(value, 1, 40)",
        "CAST(substr(value, 1, 60) || x'00' || substr(value, 62) AS BLOB)",
        "(SELECT value FROM Cache AS other WHERE other.rowid = 1)",
        "NULL",
        "7",
    ],
    ids=["truncated", "altered", "another level", "null", "a number"],
)
def test_damaged_entries_are_replaced(check, folder, value):
    sql(folder, f"UPDATE Cache SET value = {value}")
    assert check(folder, warnings=1)["misses"] > 0
    assert check(folder, warnings=1)["misses"] == 0  # and there is no second warning


@pytest.mark.slow
def test_workers_give_one_warning_between_them(check, folder):
    sql(folder, "UPDATE Cache SET value = substr(value, 1, 40)")
    check(folder, warnings=1, num_workers=2)


def test_a_pickle_is_never_loaded(check, folder, tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    sql(folder, "UPDATE Cache SET mode = 4, value = ?", pickle.dumps(Marker()))
    sql(folder, "INSERT INTO Cache (key, raw, mode) VALUES (?, 0, 1)", pickle.dumps(Marker()))
    check(folder, warnings=1)
    main(["cache", "verify", f"--cache-dir={folder}"])
    assert not (tmp_path / "unpickled").exists()


def test_a_damaged_database(check, folder):
    database_path(folder).write_bytes(b"not a database" * 1000)
    assert check(folder, warnings=1)["hits"] == 0


def test_a_truncated_database(check, folder):
    os.truncate(database_path(folder), 9000)
    check(folder, warnings=1)


def test_a_database_that_is_locked_from_the_start(check, folder):
    with contextlib.closing(sqlite3.connect(database_path(folder))) as other:
        other.execute("BEGIN EXCLUSIVE")
        check(folder, warnings=1)


def test_a_database_that_is_locked_midway(check, folder):
    with contextlib.closing(sqlite3.connect(database_path(folder))) as other:

        def empty_and_lock():
            sql(folder, "DELETE FROM Cache")
            other.execute("BEGIN EXCLUSIVE")

        check(folder, warnings=1, midway=empty_and_lock)


def test_a_folder_that_is_deleted_midway(check, folder):
    check(folder, warnings=1, midway=lambda: shutil.rmtree(folder))


RESTRICTED = """
import os, resource, signal, sys
sys.path.insert(0, sys.argv[3])
from helpers import assert_same, make_vec, play
options = dict(num_levels=0, max_episode_steps=2, width=16, height=16)
with make_vec(**options) as envs:
    expected = play(envs, 200)
if sys.argv[2] == "full":
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))
elif os.geteuid() == 0:
    import ctypes  # Root ignores permissions until it gives up its capabilities.
    assert ctypes.CDLL(None).capset((ctypes.c_uint * 2)(0x20080522, 0), bytes(24)) == 0
with make_vec(cache_dir=sys.argv[1], **options) as envs:
    assert_same(play(envs, 200), expected)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")
@pytest.mark.parametrize("fault", ["full", "read-only"])
def test_a_disk_that_takes_no_more(folder, fault, request):
    if fault == "read-only":
        database_path(folder).chmod(0o444)
        database_path(folder).parent.chmod(0o555)
    result = python("-c", RESTRICTED, folder, fault, request.config.rootpath / "tests")
    database_path(folder).parent.chmod(0o755)
    assert result.stderr.count("has a problem") == 1


KILLED_WRITER = """
import pathlib, sys, time
from mazelab.level.store.database import Database
database = Database(pathlib.Path(sys.argv[1]))
keys = list(database.keys())

class Endless(dict):
    def items(self):
        yield from ((key, b"half written" * 50_000) for key in keys)
        pathlib.Path(sys.argv[1], "writing").touch()
        time.sleep(300)

database.put(Endless())
"""


@pytest.mark.slow
def test_a_killed_writer_leaves_the_cache_whole(check, folder):
    with subprocess.Popen([sys.executable, "-c", KILLED_WRITER, folder]) as writer:
        try:
            wait_until((folder / "writing").exists)
        finally:
            writer.kill()
    assert check(folder, warnings=0)["misses"] == 0


def test_a_pack_is_read_in_place(check, folder, tmp_path):
    pack = tmp_path / "levels.pack"
    assert main(["cache", "export", str(pack), f"--cache-dir={folder}"]) == 0
    before = pack.read_bytes()
    assert check(pack, warnings=0)["misses"] == 0
    assert pack.read_bytes() == before


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:99] + bytes(9000) + b[9099:]])
def test_a_damaged_pack(check, folder, tmp_path, damage):
    pack = tmp_path / "levels.pack"
    main(["cache", "export", str(pack), f"--cache-dir={folder}"])
    pack.write_bytes(damage(pack.read_bytes()))
    assert check(pack, warnings=1)["misses"] > 0


@pytest.mark.parametrize(("at", "message"), [(-1, "damaged"), (8, "version 3 .* upgrade")])
def test_one_wrong_byte_in_a_packs_index_or_version(tmp_path, at, message):
    write_pack(tmp_path / "a.pack", [("key", b"entry")])
    data = bytearray((tmp_path / "a.pack").read_bytes())
    data[at] ^= 2
    (tmp_path / "a.pack").write_bytes(data)
    with pytest.raises(UsageError, match=message):
        Pack(tmp_path / "a.pack")


def test_what_a_pack_lacks_is_a_miss_and_no_damage(tmp_path):
    write_pack(tmp_path / "a.pack", [(f"key {n}", bytes([n])) for n in range(0, 20, 2)])
    with contextlib.closing(Pack(tmp_path / "a.pack")) as pack:
        found = [pack.get(f"key {n}") for n in range(20)]
    assert found == [None if n % 2 else bytes([n]) for n in range(20)]


def test_an_unsound_level_is_damage_whatever_its_checksum():
    assert unseal("key", seal("key", np.array([200, 200, 0, 0], np.int32))) is None


def test_the_cache_is_tried_again_a_minute_after_a_fault(folder, monkeypatch):
    with contextlib.closing(Database(folder)) as database:
        keys = [next(database.keys())]
    intact, later = database_path(folder).read_bytes(), time.monotonic() + 120
    with contextlib.closing(LevelCache(folder)) as cache:
        database_path(folder).write_bytes(b"not a database" * 1000)
        assert cache.get(keys) == [None]
        database_path(folder).write_bytes(intact)
        assert cache.get(keys) == [None]
        monkeypatch.setattr(time, "monotonic", lambda: later)
        assert cache.get(keys)[0] is not None


def test_pregenerating_replaces_a_damaged_level(folder, capsys):
    sql(folder, "UPDATE Cache SET value = substr(value, 1, 40) WHERE rowid = 3")
    main(["pregenerate", "SparseDoors", "--count=30", "--split=train", f"--cache-dir={folder}"])
    assert "1 levels compiled, 29 already" in capsys.readouterr().out
    assert main(["cache", "verify", f"--cache-dir={folder}"]) == 0


def test_a_network_disk_serves_packs_and_no_database(check, folder, tmp_path, monkeypatch, capsys):
    disks = {"/": "ext4", str(tmp_path): "nfs4", str(tmp_path / "local"): "xfs"}
    mounts = [types.SimpleNamespace(mountpoint=at, fstype=kind) for at, kind in disks.items()]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    assert main(["cache", "export", str(tmp_path / "a.pack"), f"--cache-dir={folder}"]) == 0
    assert "network disk (nfs4)" in capsys.readouterr().err
    assert check(tmp_path / "a.pack", warnings=0)["misses"] == 0
    check(tmp_path / "local" / "cache", warnings=0)
    assert check(folder, warnings=1)["hits"] == 0


def test_the_size_limit_drops_the_oldest(tmp_path, monkeypatch):
    monkeypatch.setattr("mazelab.level.store.database.SIZE_LIMIT", 300_000)
    with contextlib.closing(Database(tmp_path)) as database:
        for number in range(1000):
            database.put({f"level/{number}": bytes(1000)})
        assert database.get("level/0") is None
        assert database.get("level/999") == bytes(1000)
