"""Learners that average with MPI's Allreduce.

TensorFlow's collectives would do, but their server always listens on every interface. Each learner
starts MPI alone and joins the leader's port, so no `mpiexec` is needed and Ray can place them.
"""

import io
import os
import time
from collections.abc import Mapping
from importlib import metadata as installed
from typing import Any

import numpy as np
import psutil

from mazelab_agents.core import storage
from mazelab_agents.core.protocols import Json, Saved

LOOPBACK = "127.0.0.1"
LOST_STATUS = 75  # of a learner that has lost another

_SPIN_SECONDS = 0.02  # Most waits are shorter, and waking from sleep would lengthen them.
_NAP_SHARE = 0.005  # of the wait so far


def mpi_is_available() -> bool:
    return all(any(installed.distributions(name=name)) for name in ("mpi4py", "mpich"))


class MpiTeam:
    """One learner's end. It listens only on `address`, and is its process's only one."""

    def __init__(self, rank: int, size: int, address: str = LOOPBACK) -> None:
        self.rank, self.size = rank, size
        self._mpi = _start_mpi(address)
        self._all = self._mpi.COMM_SELF

    def open_port(self) -> str:
        """The leader's, which every learner then joins."""
        return self._mpi.Open_port()

    def join(self, port: str) -> None:
        if self.rank:
            self._all = self._all.Connect(port).Merge(high=True)
        while self._all.size < self.size:  # Those that have joined let in the next together.
            self._all = self._all.Accept(port).Merge(high=False)
        self._all = self._all.Split(key=self.rank)

    def mean(self, array: np.ndarray) -> np.ndarray:
        shares = np.multiply(array, 1 / self.size, order="C")
        self._call(self._all.Iallreduce, self._mpi.IN_PLACE, shares)
        return shares

    def gather(self, metadata: Json, arrays: Mapping[str, np.ndarray]) -> list[Saved]:
        own = Saved(metadata, dict(arrays))
        if self.rank:
            storage.write_archive(message := io.BytesIO(), own)
            self._call(self._all.Isend, np.array([len(message.getbuffer())]), 0)
            self._call(self._all.Isend, message.getbuffer(), 0)
            return []
        parts = [own]
        for rank in range(1, self.size):
            self._call(self._all.Irecv, size := np.array([0]), rank)
            self._call(self._all.Irecv, received := bytearray(size[0]), rank)
            parts.append(storage.read_archive(io.BytesIO(received)))
        return parts

    def wait_for_all(self) -> None:
        self._call(self._all.Ibarrier)

    def _call(self, start: Any, *arguments: object) -> None:
        """MPI's own waiting never lets go of its core, which another learner may need."""
        try:
            request, began = start(*arguments), time.monotonic()
            while not request.Test():
                if (waited := time.monotonic() - began) > _SPIN_SECONDS:
                    time.sleep(waited * _NAP_SHARE)
                else:
                    os.sched_yield()
        except self._mpi.Exception:
            os._exit(LOST_STATUS)  # An exception could not pass through TensorFlow's graph.


def _start_mpi(address: str) -> Any:
    interfaces = psutil.net_if_addrs()
    named = (name for name in interfaces if address in [each.address for each in interfaces[name]])
    library = next(f for f in installed.files("mpich") or () if f.match("libmpi.*12*"))
    for name in [name for name in os.environ if name.startswith(("PMI_", "PMIX_"))]:
        del os.environ[name]  # Slurm's would make MPI wait for the rest of the job.
    os.environ.update(
        MPI4PY_LIBMPI=str(library.locate()),
        MPI4PY_RC_FINALIZE="0",  # which would wait for learners that have died
        MPIR_CVAR_CH4_NETMOD="ofi",
        FI_PROVIDER="tcp",
        FI_TCP_IFACE=next(named),
    )
    from mpi4py import MPI

    return MPI
