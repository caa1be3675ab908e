"""Counts each solver's steps beside SciPy's, on a folder of Matrix Market files.

    PYTHONPATH=python python benches/convergence.py FOLDER [METHOD...]

Both libraries start from the same guess, and a solve counts only once its true residual, which is
computed here, is within the tolerance. Each method runs plain, and then with Jacobi's
preconditioner where that suits the matrix.
"""

import bisect
import contextlib
import statistics
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cluda
import markdown
import numpy as np
from cluda import _core
from scipy import io, sparse
from scipy.sparse import linalg

TOLERANCE = 1e-8
RESTART = 30
EIGENPAIRS = 3
# The usual limit of ten steps for each unknown would keep some failures going for minutes.
MOST_STEPS = 20_000
MOST_EIGEN_STEPS = 1000
ALLOWED_RATIO = 1.3


class Problem:
    def __init__(self, path: Path) -> None:
        self.name, self.a = path.stem, sparse.csr_array(io.mmread(path)) * 1.0
        rows, columns = self.a.shape
        random = np.random.default_rng(0)
        self.is_square = rows == columns
        # A square system has a solution, even if it is singular.
        b = self.a @ random.normal(size=rows) if self.is_square else random.normal(size=rows)
        self.b = b.astype(self.a.dtype)
        self.vectors = random.normal(size=(rows, EIGENPAIRS)).astype(self.a.dtype)
        self.steps = min(10 * columns, MOST_STEPS)

    @cached_property
    def norm(self) -> float:
        return float(linalg.svds(self.a, 1, return_singular_vectors=False, rng=0)[0])

    @cached_property
    def is_symmetric(self) -> bool:
        a = self.a
        return self.is_square and bool(abs(a - a.conj().T).max() <= 1e-13 * abs(a).max())

    @cached_property
    def is_definite(self) -> bool:
        with contextlib.suppress(np.linalg.LinAlgError):
            return self.is_symmetric and np.linalg.cholesky(self.a.toarray()) is not None
        return False

    def suits(self, method: str) -> bool:
        return {
            "cg": self.is_definite,
            "minres": self.is_symmetric,
            "lobpcg": self.is_symmetric,
            "lsmr": not self.is_square,
        }.get(method, self.is_square and not self.is_symmetric)

    def preconditioners(self, method: str) -> Iterator[Any]:
        yield None
        is_general = method in ("gmres", "bicgstab")
        if self.a.diagonal().all() if is_general else self.is_definite:
            yield sparse.diags_array(1 / self.a.diagonal()).tocsr()

    def residual(self, method: str, x: Any) -> float:
        length = np.linalg.norm
        if method == "lobpcg":
            product = self.a @ x
            values = (x.conj() * product).sum(axis=0)
            return float(length(product - values * x, axis=0).max() / self.norm)
        r = self.b - self.a @ x
        if method == "lsmr" and r.any():
            gradient = length(self.a.conj().T @ r) / (self.norm * length(r))
            return float(min(length(r) / length(self.b), gradient))
        return float(length(r) / length(self.b))


def scipy_steps(problem: Problem, method: str, inverse: Any) -> int | None:
    """The steps after which SciPy's solution is within the tolerance, if it ever is."""
    a, b, taken = problem.a, problem.b, 0

    def is_solved(x: Any) -> bool:
        return problem.residual(method, x) <= TOLERANCE

    def count(x: Any) -> None:
        nonlocal taken
        taken += 1
        if method != "gmres" and is_solved(x):
            raise StopIteration

    if method == "lobpcg":
        _, x, history = linalg.lobpcg(
            a,
            problem.vectors.copy(),
            M=inverse,
            tol=TOLERANCE * problem.norm,
            maxiter=MOST_EIGEN_STEPS,
            largest=False,
            retResidualNormsHistory=True,
        )
        # The history also has the guess, and the result once more.
        return len(history) - 2 if is_solved(x) else None
    if method == "lsmr":
        # It has no callback, so it is run again for each number of steps that the search asks for.
        def after(steps: int) -> bool:
            return is_solved(linalg.lsmr(a, b, atol=0, btol=0, conlim=0, maxiter=steps)[0])

        steps = range(problem.steps + 1)
        return bisect.bisect_left(steps, True, key=after) if after(steps[-1]) else None
    if method == "gmres":
        options = {"restart": RESTART, "callback": count, "callback_type": "legacy"}
        x, _ = linalg.gmres(a, b, rtol=TOLERANCE, maxiter=problem.steps, M=inverse, **options)
        return taken if is_solved(x) else None
    try:
        solve = getattr(linalg, method)
        x, _ = solve(a, b, rtol=0, maxiter=problem.steps, M=inverse, callback=count)
    except StopIteration:
        return taken
    except ValueError:
        return None
    return taken + 1 if is_solved(x) else None


@dataclass
class Result:
    ours: int | None
    theirs: int | None
    # Whether the report said no more and no less than the residual here shows.
    is_true: bool


def compare(problem: Problem, method: str, inverse: Any) -> Result:
    a = cluda.sparse.csr_array(problem.a)._matrix
    m = None if inverse is None else cluda.sparse.csr_array(inverse)._matrix
    theirs = scipy_steps(problem, method, inverse)
    limit = MOST_EIGEN_STEPS if method == "lobpcg" else problem.steps
    limit = max(limit, int(ALLOWED_RATIO * (theirs or 0)))
    if method == "lobpcg":
        solver = _core.Solver(a, m, TOLERANCE, limit, None)
        _, x, ending = solver.eigenpairs("smallest", cluda.asarray(problem.vectors), problem.norm)
    else:
        b, guess = cluda.asarray(problem.b), cluda.zeros(problem.a.shape[1], problem.a.dtype)
        solver = _core.Solver(a, m, TOLERANCE, limit, None)
        x, ending = solver.solve(method, b, guess, restart=RESTART)
    outcome, steps, reported, sentence = ending
    residual = problem.residual(method, x.get())
    # An estimate of the norm from below can make LSMR's residual too large.
    most = 2 if method == "lsmr" else 1.01
    is_true = 0.99 * residual - 1e-14 <= reported <= most * residual + 1e-14
    is_true &= (outcome == "converged") == (reported <= TOLERANCE)
    how = "plain" if inverse is None else "Jacobi"
    print(f"{method}, {how}, {problem.name}: SciPy {theirs}, cluda {sentence}", file=sys.stderr)
    return Result(steps if outcome == "converged" else None, theirs, is_true)


def summary(method: str, problems: list[Problem]) -> list[str]:
    suited = [problem for problem in problems if problem.suits(method)]
    results = [compare(own, method, m) for own in suited for m in own.preconditioners(method)]
    ratios = [own.ours / own.theirs for own in results if own.ours and own.theirs]
    counts = [
        len(suited),
        len(results),
        sum(own.theirs is not None for own in results),
        sum(own.ours is not None for own in results),
        sum(own.ours is None and own.theirs is not None for own in results),
        sum(ratio > ALLOWED_RATIO for ratio in ratios),
    ]
    spread = [f"{average(ratios):.2f}" if ratios else "" for average in (statistics.median, max)]
    return [method, *map(str, counts), *spread, str(sum(not own.is_true for own in results))]


def main(folder: str, *methods: str) -> None:
    warnings.simplefilter("ignore")
    problems = [Problem(path) for path in sorted(Path(folder).glob("*.mtx"))]
    headings = ["Method", "Matrices", "Solves", "SciPy converges", "cluda converges", "Only SciPy"]
    headings += [f"Over {ALLOWED_RATIO} times", "Median ratio", "Largest", "Untrue reports"]
    chosen = methods or ("cg", "minres", "gmres", "bicgstab", "lsmr", "lobpcg")
    print(markdown.render(headings, [summary(method, problems) for method in chosen]))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
