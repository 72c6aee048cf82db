"""What an installation holds. The other tests run from the source, and would miss a gap."""

import shutil
import tomllib

from packaging.requirements import Requirement
from packaging.version import Version

from helpers import ROOT, python, require

ROOTS = {
    "mazelab": "mazelab",
    "agents/mazelab_agents": "mazelab_agents",
    "levels": "mazelab_levels",
}


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def test_a_build_holds_every_file(tmp_path):
    require("setuptools")
    for folder in ROOTS:
        ignored = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=ignored)
    for file in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, tmp_path)
    python("setup.py", "build_py", "--build-lib=built", cwd=tmp_path)
    for folder, package in ROOTS.items():
        assert files_in(tmp_path / "built" / package) == files_in(tmp_path / folder)


def test_ci_tries_the_oldest_version_of_each_dependency():
    def versions(lines, operator):
        pins = ((each.name, pin) for each in map(Requirement, lines) for pin in each.specifier)
        return {name: Version(pin.version) for name, pin in pins if pin.operator == operator}

    allowed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    tried = (ROOT / ".ci/oldest.txt").read_text().splitlines()[1:]
    assert versions(tried, "==") == versions(allowed, ">=")
