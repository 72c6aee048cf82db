"""What is released holds when the lists that it draws on grow."""

import os
import shutil

from helpers import ROOT, python

GROWTH = [
    ("level/generators/maze.py", "    doors: bool = False\n", "    lava: bool = False\n"),
    ("level/generators/puzzle.py", "bounded(2, 0, 4)\n", "    ramps: int = bounded(0, 0, 3)\n"),
    (
        "sim/rules/table.py",
        "    redraw_doors: bool = False\n",
        "    lives: int = bounded(3, 1, 9)\n",
    ),
    ("sim/state.py", '        ("map_offset", "<i2", 2),\n', '        ("health", "<i8"),\n'),
    ("level/plan.py", "that is drawn from a picture\n", '    *("pyramid", "orange key"),\n'),
    ("level/plan.py", '"violet", "fence"', ', "orange"'),
    ("level/plan.py", "PICTURE_COUNT = 80", " + 1"),
]
HELD = """
import mazelab, pytest, sys
assert mazelab.__file__.startswith(sys.argv[1])
assert mazelab.SEGMENTATION_CLASSES[25:] == ("mushroom", "dome", "sprite", "pyramid", "orange key")
sys.exit(pytest.main(["-qx", "-p", "no:cacheprovider", *sys.argv[2:]]))
"""
TESTS = [
    "level/test_generators.py::test_levels_and_their_keys_never_change",
    "env/test_registry.py::test_episodes_never_change",
    "test_stored_formats.py::test_version_1_snapshots_play_on_as_they_did",
    "test_stored_formats.py::test_a_version_2_snapshot",
    "sim/test_any_task.py::test_the_state_of_any_task",
]


def test_a_new_parameter_rule_field_shape_colour_and_picture_change_nothing(tmp_path):
    """The copy's kernels must be compiled anyway, so they are compiled to check their bounds."""
    shutil.copytree(ROOT / "mazelab", tmp_path / "mazelab")
    for name, old, added in GROWTH:
        text = (path := tmp_path / "mazelab" / name).read_text(encoding="utf-8")
        assert text.count(old) == 1, old
        path.write_text(text.replace(old, old + added), encoding="utf-8")
    numba = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0", "NUMBA_CACHE_DIR": str(tmp_path)}
    tests = [f"{ROOT}/tests/{name}" for name in TESTS]
    python("-c", HELD, tmp_path, *tests, cwd=tmp_path, env=os.environ | numba, timeout=600)
