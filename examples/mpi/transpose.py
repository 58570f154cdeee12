"""Transposes a matrix whose rows are spread over all ranks, with one put to each, and checks it.

    mpirun -n 4 rma-mpi python3 transpose.py
"""

import sys

import numpy as np
from mpi4py import MPI

ROWS = 128  # of each rank


def main() -> int:
    comm = MPI.COMM_WORLD
    size = ROWS * comm.size
    matrix = np.arange(size * size, dtype=np.float64).reshape(size, size)
    mine = slice(comm.rank * ROWS, (comm.rank + 1) * ROWS)
    rows = matrix[mine]

    window = MPI.Win.Allocate(rows.nbytes, rows.itemsize, comm=comm)
    transposed = np.asarray(window.tomemory()).view(np.float64).reshape(ROWS, size)
    # The origin reads a square row by row, and the target writes it column by column.
    square = MPI.DOUBLE.Create_vector(ROWS, ROWS, size).Commit()
    column = MPI.DOUBLE.Create_vector(ROWS, 1, size)
    columns = column.Create_hvector(ROWS, 1, rows.itemsize).Commit()

    window.Fence()
    for target in range(comm.size):
        window.Put([rows.ravel()[target * ROWS :], 1, square], target, (comm.rank * ROWS, 1, columns))
    window.Fence()

    right = comm.allreduce(bool(np.array_equal(transposed, matrix.T[mine])), op=MPI.LAND)
    for datatype in (square, column, columns):
        datatype.Free()
    window.Free()
    if comm.rank == 0:
        print(f"transpose: {size} x {size} on {comm.size} ranks: {'ok' if right else 'WRONG'}")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
