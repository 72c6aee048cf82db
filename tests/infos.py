"""Compare the native batch with Gymnasium's own vector envs, which fill masked rows otherwise."""


def comparable(result):
    """What a reset or a step returned, with nothing that is masked."""
    return *result[:-1], _read(result[-1])


def _read(info):
    return {
        key: _read(info[key]) if key == "final_info" else info[key][info[f"_{key}"]]
        for key in info
        if not key.startswith("_")
    }


def played(results):
    return list(map(comparable, results))
