"""Read the agents and entities of older snapshots as today's."""

import numpy as np

from mazelab.level import plan
from mazelab.sim.ruleset import BUILT_IN
from mazelab.sim.state import ENTITY, NONE, new_agents

_AGENT_1 = [
    *((name, "<f8") for name in ("x", "y", "vx", "vy", "yaw", "turn_rate")),
    *((name, "<u8") for name in ("seed", "episode", "random", "tv_random", "tv_channel")),
    *((name, "<i4") for name in ("level", "level_size", "tick", "status", "pending", "countdown")),
    *((name, "<i4") for name in ("entity_count", "goal_cell", "pickups", "key", "ammo")),
    *((name, "<i4") for name in ("is_firing", "bins_visited")),
    ("border", "<u4"),
]
_AGENT_2 = [
    *_AGENT_1,
    ("pitch", "<f8"),
    ("touched", "<u8", 2),
    *((name, "<i4") for name in ("task", "next_task", "next_level_from_1", "target_from_1")),
    *((name, "<i4") for name in ("cue_tick", "spawn_tick", "has_own_map")),
    ("map_offset", "<i2", 2),
]
_ENTITY_1 = [(name, "<i4") for name in ("x", "y", "role", "shape", "is_present")]
_ENTITY_2 = [*_ENTITY_1, *((name, "<i4") for name in ("sprite", "object", "is_touched", "reach"))]

# The records of the versions that did not store their fields' names.
STORED_RECORDS = {
    1: (np.dtype(_AGENT_1), np.dtype(_ENTITY_1)),
    2: (np.dtype(_AGENT_2), np.dtype(_ENTITY_2)),
}


def upgrade_agents(stored: np.ndarray) -> np.ndarray:
    agents = _copy_fields(stored, new_agents(len(stored)))
    for name in ("next_level", "target"):
        if f"{name}_from_1" in (stored.dtype.names or ()):
            agents[name] = stored[f"{name}_from_1"] + NONE
    return agents


def upgrade_entities(stored: np.ndarray) -> np.ndarray:
    entities, names = _copy_fields(stored, np.zeros(len(stored), ENTITY)), stored.dtype.names or ()
    if "role" in names:
        own = stored["object"] if "object" in names else NONE
        entities["kind"] = np.where(stored["role"] == plan.OBJECT, own, BUILT_IN + stored["role"])
    return entities


def _copy_fields(stored: np.ndarray, records: np.ndarray) -> np.ndarray:
    """A field that is newer than the snapshot keeps the value that `records` came with."""
    for name in set(stored.dtype.names or ()) & set(records.dtype.names or ()):
        records[name] = stored[name]
    return records
