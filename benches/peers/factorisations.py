"""The work of ../speed/factorisations.rs, for cuSOLVER and cuBLAS as each library calls them, and
for LAPACK.
"""

import re
from functools import partial

from libraries import Library
from task import Task, Tasks

NAME = re.compile(r"(cholesky|solve|qr|eigh|svd)_(?:(\d+)_of_)?(\d+)x(\d+)_f(32|64)")


def task(library: Library, name: re.Match[str]) -> Task:
    operation, batch, dtype = name[1], [int(name[2])] if name[2] else [], f"float{name[5]}"
    rows, columns = int(name[3]), int(name[4])
    library.allow_doubles()
    linalg, a = library.xp.linalg, library.centred(1, *batch, rows, columns, dtype=dtype)
    if operation == "solve":
        return Task([a, library.centred(2, *batch, rows, 1, dtype=dtype)], linalg.solve)
    if operation == "svd":
        return Task([a], partial(linalg.svd, full_matrices=False))
    if operation == "qr":
        return Task([a], linalg.qr)
    ridge = library.cast(library.arange(rows)[:, None] == library.arange(rows), dtype) * rows
    return Task([a @ a.swapaxes(-1, -2) + ridge], getattr(linalg, operation))


def tasks(library: Library, work: str) -> Tasks:
    """A name says all about its work, so this makes whichever is asked for."""
    name = NAME.fullmatch(work)
    return {work: partial(task, library, name)} if name else {}
