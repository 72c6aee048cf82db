"""The errors that MazeLab raises on purpose."""


class MazeLabError(Exception):
    """A failure whose message says what happened and what to do about it."""


class UsageError(MazeLabError, ValueError):
    """A wrong option, action, map, task file or snapshot."""


class RendererError(MazeLabError, RuntimeError):
    """The renderer or the GPU that was asked for cannot be used."""


class WorkerError(MazeLabError, RuntimeError):
    """A worker process failed, died or stopped answering."""


class UnknownKeywordError(UsageError, TypeError):
    """An option that other libraries try, and expect Python's own error for."""


class LabError(UsageError, RuntimeError):
    """A mistake for which DeepMind Lab's programs expect a RuntimeError."""
