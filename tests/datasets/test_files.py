import glob
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from helpers import DATA, assert_same, wait_until
from mazelab.cli.main import main
from mazelab.data import Episodes
from mazelab.data.writer import read_manifest

TINY = "--steps=12", "--width=16", "--height=8"


@pytest.fixture
def write(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(*arguments, status=0):
        assert main(["dataset", "--workers=1", *map(str, arguments)]) == status
        return "".join(capsys.readouterr())

    return write


def load(path):
    with np.load(path) as file:
        return dict(file)


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in Path(folder).rglob("*.npz")}


def test_the_calls_of_tecos_loader_and_diffusion_forcings(write):
    assert "own loader" not in write("dmlab", "--format=teco", "--episodes=2")
    for split, count in (("train", 2), ("test", 1)):
        paths = sorted(glob.glob(os.path.join("dmlab", split, "*", "*.npz")))
        assert_same([load(path) for path in paths], list(Episodes("Teco", count, split=split)))

    view = Path("dmlab/diffusion-forcing")
    lengths = json.loads((view / "metadata.json").read_text())
    assert lengths == {"training": [300, 300], "validation": [300]}
    for split, frames in lengths.items():
        paths = sorted((view / split).glob("**/*.npz"), key=lambda path: path.name)
        for path, length in zip(paths, frames, strict=True):
            data = load(path)
            assert data["video"].shape == (length, 64, 64, 3) and data["video"].dtype == np.uint8
            assert np.eye(3)[data["actions"]].shape == (length, 3)


def test_the_calls_of_pydreamers_loader(write):
    write("out", "--task=Memory9x9", "--format=memory-maze", "--episodes=1")
    for split in ("train", "eval"):
        (name,) = os.listdir(f"out/{split}")
        assert int(name.split(".")[0].split("-")[-1]) == 1000
        data = load(f"out/{split}/{name}")
        assert {len(array) for array in data.values()} == {1001}
        assert data["image"].shape[1:] == (64, 64, 3) and data["action"].shape[1:] == (6,)
        assert data["maze_layout"].shape[1:] == (9, 9) and data["targets_vec"].shape[1:] == (3, 2)
        assert data["reward"].shape == (1001,)
    assert_same(data, Episodes("Memory9x9", 1, split="test")[0])


@pytest.mark.slow
def test_a_killed_run_leaves_whole_files_and_goes_on(write):
    flags = "--episodes=300", "--eval-episodes=2", *TINY
    command = [sys.executable, "-m", "mazelab", "dataset", "out", "--workers=2", *flags]
    with subprocess.Popen(command) as process:
        wait_until(lambda: glob.glob("out/train/*.npz"), 600)
        process.kill()
    wait_until(lambda: not _workers_in(Path.cwd()))
    before = files_in("out")
    assert 0 < len(before) < 302 and all(load(f"out/{name}") for name in before)
    cut = Path("out", min(before))
    cut.write_bytes(cut.read_bytes()[:100])

    assert f"{303 - len(before)} of them new" in write("out", *flags)
    assert sorted(os.listdir("out")) == ["eval", "manifest.json", "train"]
    after = files_in("out")
    assert len(after) == 302 and before.items() <= after.items()
    assert "0 of them new" in write("out", *flags)


def _workers_in(folder):
    processes = psutil.process_iter(["cwd", "cmdline"])
    return [p for p in processes if p.info["cwd"] == str(folder) and "dataset" in p.info["cmdline"]]


def test_a_folder_grows_but_never_mixes_different_data(write):
    write("out", "--episodes=2", *TINY)
    assert "1 of them new" in write("out", "--episodes=3", *TINY)
    before = files_in("out")
    assert "the seed 0, not 1" in write("out", "--episodes=4", "--seed=1", *TINY, status=2)
    manifest = json.loads(Path("out/manifest.json").read_text())
    assert manifest["episodes"] == {"train": 3, "eval": 1} and manifest["settings"]["steps"] == 12

    Path("out/manifest.json").write_text(json.dumps(manifest | {"format": 2}))
    assert "upgrade MazeLab" in write("out", "--episodes=4", *TINY, status=2)
    Path("out/manifest.json").write_text(json.dumps(manifest | {"episodes": {"train": "3"}}))
    assert "episodes.train must be" in write("out", "--episodes=4", *TINY, status=2)
    Path("out/manifest.json").unlink()
    assert "holds other data" in write("out", "--episodes=4", *TINY, status=2)
    assert files_in("out") == before
    Path("out/manifest.json").write_text(json.dumps(manifest))
    shutil.copy("out/train/000001-12.npz", "out/train/000000-12.npz")
    assert "no longer give the episode" in write("out", "--episodes=4", *TINY, status=2)


def test_too_small_a_disk_is_refused_before_anything_is_written(write):
    assert "GB free" in write("out", f"--episodes={10**12}", *TINY, status=2)
    assert not os.listdir()


def test_a_policy_of_the_users_and_demonstrations(write):
    Path("mine.py").write_text("def policy(frames, rewards, is_first):\n    return [4]\n")
    write("own", "--episodes=1", "--policy=mine.py:policy", "--observations", "seen", *TINY)
    data = load("own/eval/000000-12.npz")
    assert data["action"][1:, 4].all() and data["seen"].shape == (13, 8, 16)

    Path("a.txt").write_text("# seed=1\nforward left\n")
    Path("b.txt").write_text("# split=test\nright\n")
    write("human", "--policy", "a.txt", "b.txt")
    assert {Path(name).as_posix() for name in files_in("human")} == {
        "train/000000-2.npz",
        "eval/000000-1.npz",
    }
    Path("c.txt").write_text("# seed=2\nleft left\n")
    assert "0 of them new" in write("human", "--policy", "a.txt", "b.txt")
    assert "with the policy" in write("human", "--policy", "a.txt", "c.txt", "b.txt", status=2)


@pytest.mark.parametrize("format", ["memory-maze", "teco"])
def test_a_version_1_dataset_opens_and_its_settings_give_the_same_actions(format):
    folder = DATA / "v3/datasets" / format
    settings = read_manifest(folder)["settings"]
    chosen = {
        key: settings[key] for key in ("format", "policy", "steps", "seed", "width", "height")
    }
    (path,) = (folder / "train").rglob("*.npz")
    stored, made = load(path), Episodes(settings["task"], 1, **chosen)[0]
    assert sorted(stored) == sorted(made) == settings["keys"]
    for key, array in stored.items():
        assert (array.shape, array.dtype) == (made[key].shape, made[key].dtype)
        assert key in ("image", "video") or np.allclose(array, made[key])
