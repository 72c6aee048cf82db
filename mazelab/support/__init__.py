"""Settings, files and facts about the machine, for MazeLab and for packages that build on it."""

from mazelab.support.action_tables import read_action_table
from mazelab.support.checks import one_of
from mazelab.support.files import atomic_write, read_text, read_toml
from mazelab.support.processes import available_cores, memory_limit, physical_cores
from mazelab.support.schema import Schema
from mazelab.support.user_code import load_object

__all__ = [
    "Schema",
    "atomic_write",
    "available_cores",
    "load_object",
    "memory_limit",
    "one_of",
    "physical_cores",
    "read_action_table",
    "read_text",
    "read_toml",
]
