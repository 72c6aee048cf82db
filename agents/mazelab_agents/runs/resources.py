"""The cores that are free, and the memory that a run needs: one that cannot fit is refused."""

import os
import sys

import psutil

from mazelab import UsageError
from mazelab.support.processes import memory_limit, physical_cores
from mazelab_agents.config import Config

_BASE_BYTES = {"original": 3.5e9}  # TensorFlow itself, and networks of the usual sizes
_COMPACT_BASE_BYTES = 1.0e9
_BYTES_PER_WEIGHT = 4 * 8  # It, its moments, its gradient, and copies to act and to save.
_EVALUATED_AT_ONCE = 256
_BYTES_PER_MAP_CELL, _MAP_HISTORY_STEPS = 2 * 14 * 4, 256
_WATCHED_SECONDS = 0.2


def bytes_needed(config: Config) -> int:
    base = _BASE_BYTES.get(config.network, _COMPACT_BASE_BYTES)
    return int(base + sum(_large_parts(config.share()).values())) * config.learners


def runs_that_fit(config: Config) -> int:
    """How many such runs the memory holds at once. Refuses if it holds none."""
    needed, limit = bytes_needed(config), memory_limit()
    if needed > limit:
        parts = _large_parts(config)
        if config.learners > 1:
            parts["its learners (lower --learners)"] = int(config.learners * _COMPACT_BASE_BYTES)
        part, size = max(parts.items(), key=lambda item: item[1])
        raise UsageError(
            f"This run needs about {needed / 1e9:,.1f} GB of memory, and there are "
            f"{limit / 1e9:,.1f} GB. It takes {size / 1e9:,.1f} GB for {part}."
        )
    return limit // needed


def free_cores() -> int:
    """The physical cores that this process may use, less those that are busy now."""
    busy = psutil.cpu_percent(_WATCHED_SECONDS, percpu=True)
    own = os.sched_getaffinity(0) if sys.platform == "linux" else range(len(busy))
    idle = round(sum(1 - load / 100 for core, load in enumerate(busy) if core in own))
    return max(min(idle, physical_cores()), 1)


def _large_parts(c: Config) -> dict[str, int]:
    """The bytes of whatever a setting can make large."""
    frame, is_compact = c.width * c.height * 3, c.network != "original"
    patches = frame // (3 * c.patch_width * c.patch_height)
    features = patches * c.patch_features if is_compact else 3136
    memory = c.memory_units * c.recurrent
    weights = features * c.hidden_units + 3 * memory * (c.hidden_units + memory)
    per_frame = 4 * (frame + 3 * (features + c.hidden_units + 6 * memory))  # of activations
    parts = {
        "its rollout (lower --num_env or --rollout_steps)": (
            (3 * frame + 8 * memory + 64 * c.epochs) * (c.rollout_steps + 1) * c.num_env
        ),
        "its policy (lower --hidden_units, --memory_units or --patch_features)": (
            _BYTES_PER_WEIGHT * weights
            + per_frame * max(c.batch_size // c.minibatches, _EVALUATED_AT_ONCE) * is_compact
        ),
        "its scores (lower --eval_episodes or --final_episodes)": (
            64 * max(c.eval_episodes, c.final_episodes)
        ),
    }
    embedding = (_BYTES_PER_WEIGHT * features + 8 * c.batch_size) * c.embedding_size
    if c.method in ("ppo_plus_ec", "ppo_plus_eco"):
        keeps_history = c.method == "ppo_plus_eco" or not c.r_networks_path
        parts |= {
            "its frame history (lower --r_history)": frame
            * c.r_history
            * c.num_env
            * keeps_history,
            "its episodic memory (lower --memory_size)": (
                4 * c.num_env * c.memory_size * (3 * c.embedding_size + 64)
            ),
            "its R-network (lower --embedding_size or --r_batch_size)": (
                embedding + 3 * c.r_batch_size * (18 * frame + per_frame)
            ),
        }
    elif c.method in ("ppo_plus_icm", "ppo_plus_e3b"):
        ellipses = (
            24 * c.num_env * c.embedding_size**2 * (c.method == "ppo_plus_e3b" and is_compact)
        )
        parts["its bonus (lower --embedding_size, --icm_batches or --icm_batch_size)"] = (
            embedding + ellipses + 2 * c.icm_batch_size * (3 * c.icm_batches * frame + per_frame)
        )
    elif c.method == "ppo_plus_rnd":
        parts["its bonus (lower --embedding_size)"] = 2 * embedding
    elif c.method == "ppo_plus_map":
        maps = max(c.num_env, min(c.final_episodes, _EVALUATED_AT_ONCE))
        parts |= {
            "its maps (lower --map_side or --num_env)": (
                maps * _BYTES_PER_MAP_CELL * c.map_side**2 + c.num_env * _MAP_HISTORY_STEPS * frame
            ),
            "its map's network (lower --map_units or --map_batch_size)": (
                _BYTES_PER_WEIGHT * c.map_units * (16 * c.width + c.map_units)
                + 8 * c.map_batch_size * per_frame
            ),
        }
    return parts
