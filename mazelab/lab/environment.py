"""`Lab`: the life cycle, actions and properties of DeepMind Lab's environment."""

import functools
import numbers
import secrets
import threading
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mazelab.errors import LabError, UsageError
from mazelab.lab.observations import OBSERVATIONS, readers
from mazelab.lab.player import Player
from mazelab.lab.settings import Settings
from mazelab.sim.actions import as_controls, checked_row
from mazelab.support.checks import one_of, whole_number

READABLE, WRITABLE, READ_WRITABLE, LISTABLE = 1, 2, 3, 4

_ACTIONS = (
    ("LOOK_LEFT_RIGHT_PIXELS_PER_FRAME", -512, 512),
    ("LOOK_DOWN_UP_PIXELS_PER_FRAME", -512, 512),
    ("STRAFE_LEFT_RIGHT", -1, 1),
    ("MOVE_BACK_FORWARD", -1, 1),
    ("FIRE", 0, 1),
    ("JUMP", 0, 1),
    ("CROUCH", 0, 1),
)
_INTC = np.dtype(np.intc)
_MAX_FRAMES = 1 << 31
_CURRENT_LAYERS = ("currentEntityLayer", "currentVariationsLayer")
_NEW, _RUNNING, _ENDED, _CLOSED = (
    "Call reset() first.",
    "It is running.",
    "The episode has ended: call reset().",
    "It has been closed.",
)


class Lab:
    """`deepmind_lab.Lab`. Levels take a millisecond to make, so `level_cache` is never called."""

    def __init__(
        self,
        level: str,
        observations: Iterable[str],
        config: Mapping[str, object] | None = None,
        renderer: str = "software",
        level_cache: object = None,
        temp_folder: str | None = None,
    ) -> None:
        if isinstance(observations, str) or not isinstance(observations, Iterable):
            raise TypeError(f"observations must be a list of names, not {observations!r}.")
        if not isinstance(config, Mapping | None):
            raise TypeError(f"config must be a dict, not {config!r}.")
        if renderer not in ("software", "hardware", ""):
            raise LabError(f"renderer must be 'software' or 'hardware', not {renderer!r}.")
        self._settings = Settings(level, config or {})
        names = [one_of("observation", name, OBSERVATIONS) for name in observations]
        self._readers = list(readers(names).items())
        self._planes = frozenset(plane for name in names for plane in OBSERVATIONS[name].planes)
        self._player = Player(self._settings, self._planes)
        self._status, self._frames = _NEW, 0
        self._lock = threading.Lock()  # The kernels release the GIL.

    def reset(self, episode: int = -1, seed: int | None = None) -> bool:
        """Start an episode, which `seed` fixes. As in the original, `episode` changes nothing."""
        if not isinstance(seed, numbers.Integral | None):
            raise UsageError(f"seed must be an int or None, not {seed!r}.")
        with self._lock:
            if self._status is _CLOSED:
                raise self._wrong_status("for call to reset()")
            self._status = _NEW  # in case this is interrupted
            if self._player.settings is not self._settings:
                self._player = Player(self._settings, self._planes)
            self._player.start(secrets.randbits(31) if seed is None else int(seed))
            self._status, self._frames = _RUNNING, 0
        return True

    def step(self, action: Any, num_steps: int = 1) -> float:
        """Hold an action of seven numbers for this many frames, and return their reward."""
        if type(action) is np.ndarray and action.dtype == _INTC and action.ndim == 1:
            control = _known_control(action.tobytes())
        else:
            control = _control(action)
        if type(num_steps) is not int or not 0 <= num_steps <= _MAX_FRAMES:
            num_steps = whole_number("num_steps", num_steps, 0, _MAX_FRAMES)
        with self._lock:
            if self._status is not _RUNNING:
                raise self._wrong_status("to advance")
            if not num_steps:
                return 0.0
            self._status = _NEW  # An interruption could lose the news that it has ended.
            reward, goes_on = self._player.advance(control, num_steps)
            self._status = _RUNNING if goes_on else _ENDED
            self._frames += num_steps
        return reward

    def observations(self) -> dict[str, Any]:
        """Those that were asked for, in new arrays. After the end, the episode's last ones."""
        with self._lock:
            if self._status in (_NEW, _CLOSED):
                raise self._wrong_status("for call to observations()")
            player = self._player
            frames, found = player.draw(), {}
            for name, read in self._readers:
                found[name] = read(player, frames)
            return found

    def is_running(self) -> bool:
        return self._status is _RUNNING

    def num_steps(self) -> int:
        """The frames that were asked for since the reset."""
        return self._frames

    def events(self) -> list[tuple[str, list[Any]]]:
        """These levels send none."""
        if self._status in (_NEW, _CLOSED):
            raise self._wrong_status("for call to events()")
        return []

    def observation_spec(self) -> list[dict[str, Any]]:
        """Every observation that could be asked for."""
        options = self._settings.options
        sides: dict[int | str, int] = {"H": options.height, "W": options.width}
        return [
            {"name": name, "shape": tuple(sides.get(n, n) for n in shape), "dtype": dtype}
            for name, (_, dtype, shape, _) in OBSERVATIONS.items()
        ]

    def action_spec(self) -> list[dict[str, Any]]:
        return [{"min": low, "max": high, "name": name} for name, low, high in _ACTIONS]

    def close(self) -> bool:
        """Returns whether it was open."""
        with self._lock:
            was_open, self._status = self._status is not _CLOSED, _CLOSED
            self._player.close()
        return was_open

    def properties(self, key: str = "") -> dict[str, int]:
        """The properties under `key`, and what can be done with each."""
        if key == "":
            return {"params": LISTABLE}
        if key == "params":
            flags = {f"params.{name}": READ_WRITABLE for name in self._settings.params}
            return flags | {f"params.{name}": READABLE for name in self._read_layers()}
        raise TypeError(f"'params.{self._parameter(key)}' not listable.")

    def read_property(self, key: str) -> str:
        return (self._settings.params | self._read_layers())[self._parameter(key)]

    def write_property(self, key: str, value: object) -> None:
        """Change one of the level's parameters, from the next reset on."""
        settings = self._settings
        if self._parameter(key) not in settings.params:
            raise TypeError(f"{key!r} not writable.")
        self._settings = Settings(settings.level, settings.config | {self._parameter(key): value})

    def _read_layers(self) -> dict[str, str]:
        """The episode's own maze, which the explore levels offer as properties after a reset."""
        with self._lock:
            if self._status in (_NEW, _CLOSED) or not self._player.settings.is_maze:
                return {}
            return dict(zip(_CURRENT_LAYERS, self._player.layers, strict=True))

    def _parameter(self, key: str) -> str:
        if key not in (known := self.properties("params")):
            raise KeyError(f"{key!r} not found. This level has {', '.join(known)}.")
        return key.removeprefix("params.")

    def _wrong_status(self, purpose: str) -> LabError:
        return LabError(f"Environment in wrong status {purpose}. {self._status}")


def _control(action: object) -> bytes:
    return as_controls(np.array([checked_row(action, "The action")])).tobytes()


@functools.lru_cache(maxsize=4096)
def _known_control(action: bytes) -> bytes:
    """Checking an action takes longer than playing it, and most programs use only a few."""
    return _control(np.frombuffer(action, np.intc).tolist())
