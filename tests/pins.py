"""What a task's pins hold. `python tests/pins.py` pins new tasks, and leaves the others alone.

An episode is pinned as its actions and what came of them, so the reference agent may improve.
"""

import hashlib
import json

import numpy as np

from helpers import DATA, IDS, make

NAMES = [task_id.split("-")[1] for task_id in IDS]
_STEPS = 400


def play_episodes(name, actions=None):
    """Rows of action, reward, level, x, y and yaw. Without actions, the oracle mostly chooses."""
    env = make(name, observations=("pose",))
    env.reset(seed=0)
    rows = []
    for step in range(_STEPS):
        if actions is not None:
            action = int(actions[step])
        else:
            action = env.shortest_path_action() if step % 4 else step // 4 % env.action_space.n
        _, reward, terminated, truncated, info = env.step(action)
        rows.append([action, reward, info["level"], *info["position"], info["yaw"]])
        if terminated or truncated:
            env.reset()
    return np.array(rows, np.float32)


def hash_levels(name):
    """Covers the floor plans and what stands in them, but not how a level is stored."""
    digest = hashlib.sha256()
    for split in ("train", "valid", "test"):
        env = make(name, split=split, observations=("pose",))
        for number in (0, 1, 99_999):
            env.reset(seed=0, options={"level": number})
            digest.update(repr((env.layout(colours=True), *map(tuple, env.entities()))).encode())
    return digest.hexdigest()[:16]


if __name__ == "__main__":
    hashes = json.loads((file := DATA / "level_hashes.json").read_text())
    for name in NAMES:
        if name not in hashes:
            hashes[name] = hash_levels(name)
            np.savez_compressed(DATA / f"episodes/{name}.npz", rows=play_episodes(name))
    file.write_text(json.dumps(hashes, indent=1) + "\n")
