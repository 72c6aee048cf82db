"""Compare the native batch with Gymnasium's own vector envs, whose infos are laid out otherwise."""

import numpy as np


def comparable(envs, result):
    """What a reset or a step returned, with "touched" as text and nothing that is masked."""
    return *result[:-1], _read(envs, result[-1])


def _read(envs, info):
    found = {}
    for key in info.keys() - {"touched", "touched_bits"}:
        if not key.startswith("_"):
            is_nested = key == "final_info"
            found[key] = _read(envs, info[key]) if is_nested else info[key][info[f"_{key}"]]
    is_native, mask = "touched_bits" in info, info["_level"]
    names = envs.touched_names(info) if is_native else info.get("touched", [""] * len(mask))
    return found | {"touched": np.array([each or "" for each in names])[mask]}


def played(envs, results):
    return [comparable(envs, result) for result in results]
