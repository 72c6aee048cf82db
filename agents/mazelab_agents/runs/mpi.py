"""Learners that average with MPI's Allreduce.

TensorFlow's collectives would do, but their server always listens on every interface. Each learner
starts MPI alone and joins the leader's port, so no `mpiexec` is needed and Ray can place them.
"""

import contextlib
import io
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping
from importlib import metadata as installed
from typing import Any, NoReturn

import numpy as np
import psutil

from mazelab import UsageError, WorkerError
from mazelab_agents import storage
from mazelab_agents.storage import Json, Saved
from mazelab_agents.team import Team

LOOPBACK = "127.0.0.1"

_DEADLINE_VARIABLE, _DEADLINE_SECONDS = "MAZELAB_LEARNER_TIMEOUT", 1800
_SPIN_SECONDS = 0.02  # Most waits are shorter, and waking from sleep would lengthen them.
_NAP_SHARE, _LONGEST_NAP = 0.005, 0.1  # of the wait so far; in seconds
_CALL_BYTES = 160
# A site's settings are for its own MPI. Slurm's would make ours wait for the rest of the job.
_FOREIGN_SETTINGS = ("PMI_", "PMIX_", "FI_", "MPI4PY_", "MPICH_", "MPIR_CVAR_")


def mpi_environment(host: str) -> dict[str, str]:
    """The variables for a process that uses the wheel's MPI, and listens only on `host`."""
    if not all(any(installed.distributions(name=name)) for name in ("mpi4py", "mpich")):
        raise UsageError(
            "Several learners need MPI, which exists for Linux and macOS. "
            "In MazeLab's folder, install it with: pip install '.[mpi]'"
        )
    address = host
    with contextlib.suppress(OSError):  # Ray knows a node by name if it was started with one.
        address = socket.gethostbyname(host)
    interfaces = {a.address: name for name, each in psutil.net_if_addrs().items() for a in each}
    if address not in interfaces:
        raise UsageError(
            f"No network interface of the node {host} has the address {address}. "
            "Start Ray there with --node-ip-address set to an address of its own."
        )
    files = installed.files("mpich") or ()
    library = next(file for file in files if file.match("libmpi.*12*")).locate()
    # The search path beats the wheel's own run path, so a site's libfabric would replace ours.
    search = [os.path.join(os.path.dirname(library), "mpich"), os.environ.get("LD_LIBRARY_PATH")]
    return {k: v for k, v in os.environ.items() if not k.startswith(_FOREIGN_SETTINGS)} | {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, search)),
        "MPI4PY_LIBMPI": str(library),
        "MPI4PY_RC_FINALIZE": "0",  # Finalising would wait for learners that have died.
        "MPIR_CVAR_CH4_NETMOD": "ofi",
        "FI_PROVIDER": "tcp",
        "FI_TCP_IFACE": interfaces[address],
    }


class MpiTeam(Team):
    """One learner's end, in a process that was started with `mpi_environment`.

    On a failure it calls `abort`, since an exception could not pass through TensorFlow's graph.
    """

    def __init__(self, rank: int, size: int, abort: Callable[[Exception], NoReturn]) -> None:
        from mpi4py import MPI

        self.rank, self.size, self._abort, self._mpi = rank, size, abort, MPI
        self._all: Any = MPI.COMM_SELF
        given = os.environ.get(_DEADLINE_VARIABLE, str(_DEADLINE_SECONDS))
        if not given.isdecimal() or not int(given):
            raise UsageError(f"{_DEADLINE_VARIABLE} must be a number of seconds, not {given!r}.")
        # The leader gives up first, because only it can tell who is missing.
        self._patience = int(given) * (2 if rank else 1)

    def open_port(self) -> str:
        return self._mpi.Open_port()

    def join(self, port: str) -> None:
        """Meet at the leader's port. Those that have joined let the next one in together."""
        ranks = np.array([self.rank])

        def give_up() -> None:
            missing = (f"learner {n}" for n in range(self.size) if n not in ranks)
            self._give_up(" and ".join(missing), "the start")

        (timer := threading.Timer(self._patience, give_up)).start()
        try:
            while self._all.size < self.size:
                is_new = self.rank > 0 and self._all.size == 1
                self._all = (self._all.Connect if is_new else self._all.Accept)(port).Merge(is_new)
                self._all.Allgather(np.array([self.rank]), ranks := np.full(self._all.size, -1))
            self._all = self._all.Split(key=self.rank)
        except self._mpi.Exception as error:
            raise WorkerError(f"It could not reach the other learners: {error}") from None
        finally:
            timer.cancel()
        if self.rank == 0:
            self._mpi.Close_port(port)

    def mean(self, array: np.ndarray) -> np.ndarray:
        shares = np.array(np.multiply(array, 1 / self.size), order="C")
        caller = sys._getframe(1).f_code.co_qualname  # It tells arrays of one shape apart.
        call = self._agree(f"team.mean of {shares.dtype}{list(shares.shape)} in {caller}")
        self._wait(call, self._all.Iallreduce, self._mpi.IN_PLACE, shares)
        return shares

    def gather(self, metadata: Json, arrays: Mapping[str, np.ndarray]) -> list[Saved]:
        call, own = self._agree("team.gather"), Saved(metadata, dict(arrays))
        if self.rank:
            storage.write_archive(message := io.BytesIO(), own)
            self._wait(call, self._all.Isend, np.array([len(message.getbuffer())]), 0)
            self._wait(call, self._all.Isend, message.getbuffer(), 0)
            return []
        parts = [own]
        for rank in range(1, self.size):
            self._wait(call, self._all.Irecv, size := np.array([0]), rank, of=rank)
            self._wait(call, self._all.Irecv, received := bytearray(size[0]), rank, of=rank)
            parts.append(storage.read_archive(io.BytesIO(received)))
        return parts

    def wait_for_all(self) -> None:
        self._wait(self._agree("team.wait_for_all"), self._all.Ibarrier)

    def _agree(self, call: str) -> str:
        """Check that every learner is making this call, and return its description.

        No exchange can end without the leader, so the others need not wait for its verdict.
        """
        own = call.encode()[:_CALL_BYTES].ljust(_CALL_BYTES)
        if self.rank:
            self._wait(call, self._all.Isend, own, 0)
        for rank in () if self.rank else range(1, self.size):
            self._wait(call, self._all.Irecv, theirs := bytearray(_CALL_BYTES), rank, of=rank)
            if theirs != own:
                other = theirs.decode(errors="replace").strip()
                rule = "All learners must make the same calls in the same order."
                self._abort(UsageError(f"Learner 0 calls {call}, but {rank} calls {other}. {rule}"))
        return call

    def _wait(self, call: str, start: Any, *arguments: object, of: int = 0) -> None:
        """MPI's own waiting has no deadline, and keeps a core that another learner may need."""
        try:
            request, began = start(*arguments), time.monotonic()
            while not request.Test():
                if (waited := time.monotonic() - began) < _SPIN_SECONDS:
                    os.sched_yield()
                elif waited < self._patience:
                    time.sleep(min(waited * _NAP_SHARE, _LONGEST_NAP))
                else:
                    self._give_up(f"learner {of}" if of or self.rank else "the others", call)
        except self._mpi.Exception:
            self._abort(WorkerError(f"It lost its connection to another learner at {call}."))

    def _give_up(self, missing: str, place: str) -> NoReturn:
        wait = f"It waited {self._patience:,} seconds for {missing} at {place}."
        self._abort(WorkerError(f"{wait} {_DEADLINE_VARIABLE} sets that limit."))
