"""Rank 1 of the case `peer`, written with mpi4py."""

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
# The other rank chooses its device, which every rank must join in.
world.Split_type(MPI.COMM_TYPE_SHARED).Free()
values, status = np.empty(1000), MPI.Status()
world.Recv(values, source=0, tag=7, status=status)
assert status.Get_count(MPI.DOUBLE) == 1000
world.Send(np.cumsum(values), dest=0)
