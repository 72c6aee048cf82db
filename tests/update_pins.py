"""Pin new tasks, reference frames and public names. Existing pins are left alone."""

import json

import cv2

from env.test_registry import episode_hash
from helpers import DATA, IDS
from level.test_generators import level_hash
from render.test_scene import SCENES, scene
from test_public import public_interface


def add_missing(file, keys, compute):
    pins = json.loads(file.read_text()) if file.exists() else {}
    pins |= {key: compute(key) for key in keys if key not in pins}
    file.write_text(json.dumps(pins, indent=1) + "\n")


if __name__ == "__main__":
    add_missing(DATA / "level_hashes.json", IDS, level_hash)
    add_missing(DATA / "episode_hashes.json", [name.split("-")[1] for name in IDS], episode_hash)
    public = {*json.loads((DATA / "public.json").read_text()), *public_interface()}
    (DATA / "public.json").write_text(json.dumps(sorted(public), indent=0) + "\n")
    for name in SCENES:
        if not (path := DATA / "frames" / f"{name}.png").exists():
            cv2.imwrite(str(path), scene(name)[..., ::-1])
