"""Finding a function or a class of the user's by its address."""

import importlib
import os
import runpy
import sys
from typing import Any

from mazelab.errors import UsageError


def load_object(address: str, what: str) -> Any:
    """The definition at "FILE.py:name" or "module:name". A file is run anew at each call."""
    where, _, name = address.rpartition(":")
    try:
        if where.endswith(".py"):
            return runpy.run_path(os.path.expanduser(where))[name]
        if "" not in sys.path:
            sys.path.append("")  # Console scripts do not look in the current folder.
        return getattr(importlib.import_module(where), name)
    except (OSError, ImportError, KeyError, AttributeError, ValueError, SyntaxError) as error:
        raise UsageError(
            f"Cannot load the {what} {address!r} ({error!r}). "
            "Write it as FILE.py:name or module:name."
        ) from None
