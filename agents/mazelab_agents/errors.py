"""The failures that one part of the agent raises and another tells apart."""

import importlib.util

from mazelab import UsageError

TRAINING_PACKAGES = ("tensorflow", "tensorboard", "filelock", "threadpoolctl")


class DamagedFileError(UsageError):
    pass


class RunInUseError(UsageError):
    pass


class DivergedError(UsageError):
    """A usage error, because the same settings would diverge again."""


def require(*packages: str) -> None:
    if missing := [name for name in packages if importlib.util.find_spec(name) is None]:
        raise UsageError(
            f"This command needs {', '.join(missing)}. "
            "In MazeLab's folder, install the agent's packages with: pip install '.[agent]'"
        )
