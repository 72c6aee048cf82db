"""Records, agents and checkpoints of older formats, read as today's.

Formats 1 and 2 numbered a network's weights, kept a policy's carry as one row of floats, and filed
the map under the bonus. Format 3 had a map with a compass.
"""

from typing import Any, TypeVar

import numpy as np

from mazelab_agents import storage
from mazelab_agents.storage import Arrays, Json, Saved

T = TypeVar("T", Json, Saved)

# Settings that no longer exist, and what has become of each. An old run's flags.txt names them.
RETIRED = dict.fromkeys(("r_reckoning", "r_facing_share"), "ECO uses the paper's labels") | {
    "whiten": "the encoder learns from plain pixels"
}

# What a record that lacks a setting meant.
_ABSENT = {
    "look": "default",
    "sky": "fixed",
    "init_from": "",
    "learners": 1,
    "generator": "",
    "wrapper": [],
    "observations": ["rgb"],
    "frame_stack": 1,
    "action_repeat": 0,
    "muon_scale": 0.0,
    "jitter": 0.0,
    "forward_bias": 0.0,
    "histogram": False,
    "recall_weight": 0.0,
    "head_units": 0,
    "weight_decay": 0.0,
    "anneal_entropy": False,
    "balance_weight": 0.0,
    "penalty_scale": 1.0,
    "places_slots": 12,
    "places_units": 32,
    "places_learning_rate": 3e-3,
    "places_field_of_view": 90.0,
    "places_movement": "walk",
    "places_ticks": 4,
    "rnd_learning_rate": 3e-4,
    "e3b_ridge": 0.1,
    "map_side": 32,
    "map_units": 128,
    "map_strip_units": 32,
    "map_field_of_view": 90.0,
    "map_cues": "",
    "map_batch_size": 128,
    "map_learning_rate": 2e-3,
}
_LABELS = {
    "ppo_plus_map": ["position", "respawned", "yaw"],
    "ppo_plus_grid_oracle": ["bins_visited"],
}
_PATCH_NET, _CONV_NET = ["patches", "dense"], ["conv/0", "conv/1", "conv/2", "dense"]
_PERCEPTION = ["strips", "ray", "reach", "view", "features", "pose", "change", "step", "turn"]
_COMPARATOR_WEIGHTS = 30
_OLD_READING, _READING = 248, 288  # numbers. Those between were always zero, or did not exist.


def upgrade(stored: T) -> T:
    """A config.json or result.json, or the content of an .npz file, in today's format."""
    record = stored.metadata if isinstance(stored, Saved) else stored
    stored = _upgrade_to_3(stored) if record["format"] < 3 else stored
    if not isinstance(stored, Saved):
        return _update_settings(stored)
    arrays = _upgrade_map(stored.arrays) if record["format"] < 4 else stored.arrays
    return Saved(_update_settings(stored.metadata), _fold_whitening(dict(arrays)))


def _update_settings(record: Json) -> Json:
    if "config" not in record:
        return record
    config = _ABSENT | record["config"]
    retired = {name: value for name in RETIRED if (value := config.pop(name, None))}
    return record | {"config": config, "retired": record.get("retired", {}) | retired}


def _fold_whitening(arrays: Arrays) -> Arrays:
    """Give a layer that whitened its patches the weights that compute the same from plain bytes."""
    for layer in [name.removesuffix("basis") for name in arrays if name.endswith("patches/basis")]:
        weights = arrays.pop(f"{layer}basis") @ arrays[f"{layer}kernel"]
        shift = (128 - arrays.pop(f"{layer}centre")) @ weights
        arrays |= {f"{layer}kernel": 64 * weights, f"{layer}bias": arrays[f"{layer}bias"] + shift}
    return arrays


def _upgrade_map(arrays: Arrays) -> Arrays:
    """What is new starts at zero, and so changes nothing that the networks compute. The compass's
    two outputs are dropped, since nothing reads them now.
    """
    new = {}
    for name, array in arrays.items():
        layer = name.split("/")[-2] if "map/perception/" in name else ""
        if layer == "pose":
            array = array[..., 2:]
        elif layer in ("reach", "step"):
            name, array = name.replace("/reach/", "/sight/"), _widen(array, 4)
        elif name.endswith("memories/map/read/kernel"):
            array = _widen(array[:_OLD_READING].T, _READING).T
        elif name.endswith("latest/map"):
            array = _widen(array[:, :_OLD_READING], _READING)
        elif name.endswith("carries/map/maps"):
            array = _upgrade_map_state(array)
        elif name.endswith("map/history/walked"):
            new[name.replace("walked", "targets")] = np.zeros((len(array), 1), complex)
            array = array * np.uint32(2**32 - 1)  # as though every life had walked there
        new[name] = array.copy() if "map" in name else array
    return new


def _upgrade_map_state(old: np.ndarray) -> np.ndarray:
    """The life is matched against the past anew, as the agent walks on."""
    kept = "heading turned axes age last_discovery lives visits first_visit last_visit rewarded"
    fields = {name: old[name] for name in (*kept.split(), "floor", "wall")}
    fields |= {"position": old["x"] + 1j * old["y"], "step": old["ahead"] + 1j * old["left"]}
    layers = [old[f"past_{name}"] for name in ("visits", "rewarded", "floor", "wall", "openness")]
    fields["past"] = fields["recalled"] = np.stack(layers, axis=1)
    for prefix, name in ("", "found"), ("past_", "goal"):
        fields[f"{prefix}targets"] = (old[f"{name}_x"] + 1j * old[f"{name}_y"])[:, None]
        fields[f"{prefix}votes"] = 10.0 * old[f"has_{name}"][:, None]
    dtype = [(name, array.dtype, array.shape[1:]) for name, array in fields.items()]
    return np.array(list(zip(*fields.values(), strict=True)), dtype)


def _widen(array: np.ndarray, columns: int) -> np.ndarray:
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, columns - array.shape[-1])])


def _upgrade_to_3(stored: T) -> T:
    record = stored.metadata if isinstance(stored, Saved) else stored
    record = _upgrade_record(record) if "config" in record else record
    if not isinstance(stored, Saved):
        return record
    config, arrays = record.get("config", {}), stored.arrays
    if "update" not in record:
        return Saved(record, _upgrade_networks(arrays, config))

    upgraded: Arrays = {"recent": np.zeros((len(arrays["collector/recent"]), 3))}
    upgraded["recent"][:, : arrays["collector/recent"].shape[1]] = arrays["collector/recent"]
    record["learners"] = []
    for rank in range(config["learners"]):
        name = f"learner_{rank}"
        own, state = (record[name], storage.within(name, arrays)) if rank else (record, arrays)
        record["learners"].append({"learner": own["random"], "bonus": own["bonus_random"]})
        if config["map"]:
            record["learners"][-1]["map"] = own["bonus_random"]
        networks = _upgrade_networks(state, config)
        collector = _upgrade_collector(state, config, len(networks["policy/logits/bias"]))
        upgraded |= storage.nested(**{name: networks | storage.nested(collector=collector)})
    return Saved(record, upgraded)


def _upgrade_record(record: Json) -> Json:
    config = _ABSENT | record["config"]
    config |= config.pop("bonus_settings", {})
    config["recurrent"] = config["recurrent"] and "gru"
    config["map"] = config["method"] == "ppo_plus_map"
    config["bonus_network"] = "original" if config["network"] == "original" else "compact"
    config["mirrored"] &= config["network"] == "compact"
    # A user's bonus was handed the true pose, and nothing recorded whether it read it.
    unknown = ["bins_visited", "position", "yaw"] if ":" in config["method"] else []
    labels = _LABELS.get(config["method"], unknown)
    added: Json = {"labels": labels, "privileged": labels, "spaces": {}}
    added["inputs"] = {
        key: entry | {"is_old": key.startswith(("scenario", "look"))}
        for key, entry in record.get("inputs", {}).items()
    }
    return {"given": []} | record | added | {"config": config}


def _upgrade_networks(arrays: Arrays, config: Json) -> Arrays:
    bonus = storage.within("bonus", arrays)
    method, is_compact = config.get("method"), config.get("bonus_network") == "compact"
    if r_network := _take(bonus, "r_network/"):
        count = _count_weights(r_network) - _COMPARATOR_WEIGHTS
        names = [*_weights_of("encoder/", _PATCH_NET), "bias"]
        if count > 0:
            names = _numbered("encoder/", count) + _numbered("comparator/", _COMPARATOR_WEIGHTS)
        bonus |= storage.nested(r_network=_rename(r_network, names))
        if not config:  # The file holds an R-network alone.
            return storage.nested(bonus=bonus)
    elif method == "ppo_plus_rnd":
        net = _PATCH_NET if is_compact else _CONV_NET
        names = _weights_of("target/", net) + _weights_of("encoder/", net)
        names += _weights_of("predictor/", "01")
        bonus |= storage.nested(network=_rename(_take(bonus, "network/"), names))
    elif method in ("ppo_plus_icm", "ppo_plus_e3b"):
        is_icm = method == "ppo_plus_icm"
        names = _weights_of("encoder/", _PATCH_NET if is_compact else _numbered("conv/", 4))
        names += _weights_of("forward/", "01" * is_icm) + _weights_of("inverse/", "01")
        old = _take(bonus, "" if is_icm else "network/")
        bonus |= storage.nested(network=_rename(old, names))
    elif method == "ppo_plus_map":
        perception = _rename(_take(bonus, "network/"), _weights_of("", _PERCEPTION))
        of_map = storage.nested(map=bonus | storage.nested(perception=perception))
        return _upgrade_policy(arrays, config) | of_map
    return _upgrade_policy(arrays, config) | storage.nested(bonus=bonus)


def _upgrade_policy(arrays: Arrays, config: Json) -> Arrays:
    old = storage.within("policy", arrays)
    later = _weights_of("memories/map/", ["read", "join_features"] * config["map"])
    later += _weights_of("", ["logits", "value"])
    if config["recurrent"]:
        later += _weights_of("memories/recurrent/", ["from_input", "from_hidden"])
        later += _weights_of("", ["readout"])
    layers = {"compact": _PATCH_NET, "original": _CONV_NET}.get(config["network"], [])
    encoder = _weights_of("encoder/image/", layers)
    encoder = encoder or _numbered("encoder/image/keras/", _count_weights(old) - len(later))
    new = _rename(old, encoder + later)
    # The GRU had a layer of its own that added to the heads. Now they read it beside the frame.
    for prefix in ("", "adam/m/", "adam/v/"):
        if readout := _take(new, f"{prefix}readout/"):
            for head, columns in (("logits", slice(-1)), ("value", slice(-1, None))):
                kernel, bias = f"{prefix}{head}/kernel", f"{prefix}{head}/bias"
                new[kernel] = np.vstack([new[kernel], readout["kernel"][:, columns]])
                new[bias] = new[bias] + readout["bias"][columns] * (not prefix)
    return storage.nested(adam=_take(new, "adam/")) | storage.nested(policy=new)


def _upgrade_collector(arrays: Arrays, config: Json, action_count: int) -> Arrays:
    old = storage.within("collector", arrays)
    new = {name: old[name] for name in ("envs", "scores", "lengths", "is_partial")}
    goes_on, action, reward, rest = np.split(old["context"], [1, 2, 3], axis=1)
    new["streams"] = np.random.PCG64(config["seed"]).random_raw(len(rest))
    if config["recurrent"]:
        new["carries/recurrent/hidden"] = rest[:, : config["memory_units"]]
        new["latest/is_first"], new["latest/last_reward"] = 1 - goes_on, reward
        new["latest/last_action"] = goes_on * (action == np.arange(action_count))
    if maps := storage.within("maps", old):
        new |= {f"carries/map/{name}": maps[name] for name in ("actions", "rewards", "features")}
        new["carries/map/maps"] = places = maps["places"].copy()
        places.dtype.names = tuple(n.replace("dwell", "visits") for n in places.dtype.names or ())
        new["latest/map"] = maps["readings"].reshape(len(rest), -1)
    return new


def _rename(old: Arrays, names: list[str]) -> Arrays:
    """Name `weight_0`, `weight_1`, … and Adam's two moments of each that was trained."""
    new, moment = {name: old[f"weight_{i}"] for i, name in enumerate(names)}, 0
    for name in names if "adam_0" in old else ():
        # Untrained weights had no moments: RND's target, and the last of a Keras layer's.
        fits = f"adam_{moment + 1}" in old and old[f"adam_{moment}"].shape == new[name].shape
        if fits and not name.startswith("target/"):
            new |= {f"adam/{k}/{name}": old[f"adam_{moment + i}"] for i, k in enumerate("mv")}
            moment += 2
    if "adam_0" in old:
        new["adam/step"] = old[f"adam_{len(old) - len(names) - 1}"].astype(np.float32)
    return new


def _take(arrays: Arrays, prefix: str) -> Arrays:
    names = [name for name in arrays if name.startswith(prefix)]
    return {name.removeprefix(prefix): arrays.pop(name) for name in names}


def _weights_of(prefix: str, layers: Any) -> list[str]:
    return [f"{prefix}{layer}/{kind}" for layer in layers for kind in ("kernel", "bias")]


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(count)]


def _count_weights(arrays: Arrays) -> int:
    return sum(name.startswith("weight") for name in arrays)
