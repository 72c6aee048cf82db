"""The failures that one part of the agent raises and another tells apart."""

import contextlib
import importlib.util
import os
import site
import traceback
from collections.abc import Iterator

import mazelab
from mazelab import UsageError

TRAINING_PACKAGES = ("tensorflow", "tensorboard", "filelock")

_PACKAGES = [*site.getsitepackages(), site.getusersitepackages()]
_PACKAGES += map(os.path.dirname, (os.__file__, mazelab.__file__, __file__))
_NOT_THE_USERS = tuple(folder + os.sep for folder in _PACKAGES)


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


@contextlib.contextmanager
def blaming_user_code() -> Iterator[None]:
    """Turn an error in a first trial of the user's code into a message that names their line."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        if not (own := [frame for frame in frames if is_users_file(frame.filename)]):
            raise
        where = f"on line {own[-1].lineno} of {own[-1].filename}"
        raise UsageError(f"{type(error).__name__} {where}: {error}") from error


def is_users_file(path: str) -> bool:
    """Whether it is neither MazeLab's, nor an installed package's, nor Python's own."""
    return not os.path.abspath(path).startswith(_NOT_THE_USERS) and "<frozen" not in path
