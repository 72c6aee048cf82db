"""The kernels' cache, tried on a small kernel so that it compiles quickly."""

import errno
import importlib.util
import os
import shutil
import sys

import numpy as np
import pytest
from numba import types
from numba.core import caching, codegen

from helpers import python
from mazelab.bound import Bound, call, unpack
from mazelab.jit import bindable, kernel


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Gives the kernel as a new process would find it."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    original = tmp_path / "doubling.py"
    original.write_text("from mazelab.jit import kernel\n@kernel\ndef double(x): return 2 * x\n")

    def fresh(installation=None):
        source = shutil.copy2(original, installation) if installation else original
        spec = importlib.util.spec_from_file_location("doubling", source)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        return module.double

    return fresh


def is_cached(double, value=4):
    assert double(value) == 2 * value
    return not double.stats.cache_misses


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("length", [0, 40])
def test_a_damaged_file_is_replaced(fresh, tmp_path, pattern, length):
    assert not is_cached(fresh())
    os.truncate(next(tmp_path.rglob(pattern)), length)
    assert not is_cached(fresh())
    assert is_cached(fresh())


def test_installations_of_the_same_source_share_their_kernels(fresh, tmp_path_factory):
    assert not is_cached(fresh())
    assert is_cached(fresh(tmp_path_factory.mktemp("elsewhere")))


def test_only_an_edit_to_what_a_kernel_uses_compiles_it_again(fresh, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "doubling.py").write_text(
        "from mazelab.jit import kernel\nfrom factors import factor\n"
        "@kernel\ndef double(x): return factor() * x\n"
    )

    def run(constants, body):
        callee = f"from mazelab.jit import inner\n{constants}\n@inner\ndef factor(): return {body}"
        (tmp_path / "factors.py").write_text(callee)
        monkeypatch.delitem(sys.modules, "factors", raising=False)
        double = fresh()
        return double(1), not double.stats.cache_misses

    assert run("N = 2", "N") == (2, False)
    assert run("# A comment\nN, UNUSED = 2, 0", "N") == (2, True)
    assert run("N = 3", "N") == (3, False)
    assert run("N = 3", "N + 1") == (4, False)
    assert run("N = 3", "N + 2") == (5, False)


@bindable
def look_up(packed, row):
    (table, offset), calls = unpack(packed)
    calls[0] += 1
    return table[row, table.shape[1] - 1] + offset


@kernel
def call_twice(handle, row):
    return call(handle, row) + call(handle, row + 1)


def test_a_bound_kernel_reads_and_writes_its_arrays():
    table, calls = np.arange(12, dtype=np.int32).reshape(4, 3), np.zeros(1, np.uint8)
    bound = Bound(look_up, ((table, 100), calls), 0)
    table[2, 2] = 50
    assert (call_twice(bound.handle, 1), calls[0]) == (255, 2)
    with pytest.raises(TypeError, match=r"not 0\.5"):
        Bound(look_up, ((table, 0.5), calls), 0)


def test_a_full_disk_costs_one_warning(fresh, monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", full)
    assert not is_cached(fresh()) and not is_cached(fresh())
    assert caplog.text.count("No space left") == 1


def test_processors_and_signatures_share_no_file(fresh, tmp_path, monkeypatch):
    assert not is_cached(fresh(), 4) and not is_cached(fresh(), 4.5)
    with monkeypatch.context() as other:
        other.setattr(codegen.CPUCodegen, "magic_tuple", lambda _: ("another processor",))
        assert not is_cached(fresh(), 4)
    assert len(list(tmp_path.rglob("*.nbi"))) == 3
    assert is_cached(fresh(), 4) and is_cached(fresh(), 4.5)


def test_a_disabled_compiler_is_refused_by_name():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    result = python("-m", "mazelab", "show", "Sparse", env=environment, check=False)
    assert result.returncode == 2 and "Unset NUMBA_DISABLE_JIT" in result.stderr


def test_a_users_own_compiling_is_left_as_it_was(fresh):
    usual = types.BaseFunction.get_call_type
    assert not is_cached(fresh())
    assert types.BaseFunction.get_call_type is usual


@pytest.mark.slow
def test_a_first_start_shares_its_compiling_and_leaves_no_process(tmp_path):
    program = """
import gymnasium, psutil
from mazelab.render.cpu.columns import draw_colour
from mazelab.sim.episode import begin, draw_objects
from mazelab.env import first_start
first_start.available_cores = lambda: 2
frame, _ = gymnasium.make("mazelab:MazeLab-SparseDoors-v0").reset(seed=0)
assert frame.any() and not psutil.Process().children()
assert begin.stats.cache_misses and not draw_objects.overloads
assert draw_colour.stats.cache_hits and not draw_colour.stats.cache_misses
"""
    python("-c", program, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
