"""Times the rows of some tables, for cluda and for each peer.

Compiling takes far longer than timing. So a first pass on every core fills the compilers' caches,
and then each contender is timed with the machine to itself.
"""

import importlib.util
import json
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from processes import Job, Runner, json_lines
from record import Line, Record
from tables import PROGRAMS, Key, Table

PEERS_FOLDER = Path(__file__).parent / "peers"

# Each peer as `--peers` names it, and as its figures are filed.
PEERS = {
    "torch.compile": "torch.compile",
    "jax": "JAX",
    "cupy": "CuPy",
    "torch": "PyTorch",
    "cub": "CUB",
    "numpy": "NumPy",
    "pyopencl": "PyOpenCL",
}
# The rows that one process compiles in the first pass, for the peers that compile.
ROWS_PER_JOB = {"torch.compile": 4, "jax": 6, "cupy": 8, "cluda": 8}
# The same for cluda's transforms. Its other suites compile quickly, and are not split.
TRANSFORMS_PER_JOB = 4
CACHE_VARIABLES = ("CLUDA_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR")
FIRST_SCANS = [("first_scan_cold", 20), ("first_scan_cached", 20)]

# The rows to time, by their table.
Selection = list[tuple[Table, list[Key]]]


def is_installed(peer: str) -> bool:
    if peer == "cub":
        return shutil.which("nvcc") is not None
    return importlib.util.find_spec(peer.partition(".")[0]) is not None


def chunks(rows: list[Key], size: int) -> Iterator[list[Key]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def suite_runs(selection: Selection) -> Iterator[tuple[str, list[Key]]]:
    """Each suite of speed/ that is needed, with the rows of one size that it may have."""
    runs: dict[tuple[str, int], list[Key]] = {}
    for table, rows in selection:
        for suite in table.suites:
            for row in rows:
                runs.setdefault((suite, row[1]), []).append(row)
    return ((suite, rows) for (suite, _), rows in runs.items())


@dataclass
class Timing:
    # cluda's benchmark program.
    speed: str
    devices: list[str]
    # The rows of each peer. The Python package counts as one for each device, such as `cluda@cuda`.
    peers: dict[str, list[Key]]
    selection: Selection
    runner: Runner
    # A folder for what is built and cached during the run.
    scratch: Path

    def compile_jobs(self) -> Iterator[Job]:
        """The first pass, with the longest jobs first."""
        if "cub" in self.peers:
            flags = ["-O3", "-std=c++17", "-arch=native", "-o", str(self.scratch / "cub")]
            yield Job("Compiling CUB", ["nvcc", *flags, str(PEERS_FOLDER / "cub.cu")])
        for suite, rows in suite_runs(self.selection):
            # The programs are timed with their first calls, and transfers need few kernels.
            if suite in ("programs", "transfers"):
                continue
            for part in chunks(rows, TRANSFORMS_PER_JOB if suite == "transforms" else len(rows)):
                for device in self.devices:
                    yield self.cluda_job("Compiling", device, suite, part, "--test")
        for peer, rows in self.peers.items():
            size = ROWS_PER_JOB.get(peer.partition("@")[0])
            for part in chunks(rows, size) if size else ():
                yield self.peer_job("Compiling", peer, part, "--untimed")

    def time_all(self, record: Record) -> None:
        for suite, rows in suite_runs(self.selection):
            for device in self.devices:
                record.add(self.time_cluda(device, suite, rows))
        for peer, rows in self.peers.items():
            record.add(self.time_cub(rows) if peer == "cub" else self.time_peer(peer, rows))
        if any(row in FIRST_SCANS for _, rows in self.selection for row in rows):
            for device in self.devices:
                record.add(self.time_first_scan(device, [self.speed], {"CLUDA_DEVICE": device}))
            if "cupy" in self.peers:
                command = [sys.executable, str(PEERS_FOLDER / "run.py"), "cupy"]
                record.add(self.time_first_scan("CuPy", command, {}))

    def empty_caches(self) -> dict[str, str]:
        folder = tempfile.mkdtemp(dir=self.scratch)
        return {name: f"{folder}/{name}" for name in CACHE_VARIABLES}

    def cluda_job(self, verb: str, device: str, suite: str, rows: list[Key], mode: str) -> Job:
        bits, works = rows[0][1], "|".join(re.escape(work) for work, _ in rows)
        environment = {
            "CLUDA_DEVICE": device,
            "CLUDA_BENCH_SUITE": suite,
            "CLUDA_BENCH_SIZES": str(bits),
            "CRITERION_HOME": tempfile.mkdtemp(dir=self.scratch),
        }
        label = f"{verb} {suite}/{bits} on {device}"
        return Job(label, [self.speed, mode, f"^({works})/"], environment)

    def time_cluda(self, device: str, suite: str, rows: list[Key]) -> list[Line]:
        job = self.cluda_job("Timing", device, suite, rows, "--bench")
        if suite in PROGRAMS.suites:
            job.environment |= self.empty_caches()
        first_calls = {line["work"]: line for line in json_lines(self.runner.run(job))}
        lines = []
        for work, bits in rows:
            estimates = Path(job.environment["CRITERION_HOME"], work, f"{bits}/new/estimates.json")
            if estimates.exists():
                nanoseconds = json.loads(estimates.read_text())["median"]["point_estimate"]
                line = {
                    "work": work,
                    "bits": bits,
                    "who": device,
                    "microseconds": nanoseconds / 1e3,
                }
                lines.append(line | first_calls.get(work, {}))
        return lines

    def peer_job(self, verb: str, peer: str, rows: list[Key], *options: str) -> Job:
        names = [f"{work}/{bits}" for work, bits in rows]
        environment = {
            "JAX_COMPILATION_CACHE_DIR": str(self.scratch / "jax"),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            # JAX would otherwise take most of the GPU's memory for each process.
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        }
        library, _, device = peer.partition("@")
        if device:
            environment["CLUDA_DEVICE"] = device
        command = [sys.executable, str(PEERS_FOLDER / "run.py"), library, *names, *options]
        return Job(f"{verb} {peer}, from {names[0]} to {names[-1]}", command, environment)

    def time_peer(self, peer: str, rows: list[Key]) -> list[Line]:
        return json_lines(self.runner.run(self.peer_job("Timing", peer, rows)))

    def time_cub(self, rows: list[Key]) -> list[Line]:
        """CUB's program times all the work that it has, with a copy that sets the limits."""
        program = self.scratch / "cub"
        if not program.exists():
            return []
        sizes = ",".join(dict.fromkeys(str(bits) for _, bits in rows))
        lines = json_lines(self.runner.run(Job("Timing CUB", [str(program), sizes])))
        return [
            line for line in lines if line["work"] == "copy" or (line["work"], line["bits"]) in rows
        ]

    def time_first_scan(self, who: str, command: list[str], settings: dict[str, str]) -> list[Line]:
        """Times a process's first scan with every cache empty, and then with what that has left."""
        label = f"Timing the first scan by {who}"
        job = Job(label, [*command, "--first-scan"], settings | self.empty_caches())
        return [
            {"work": work, "bits": bits, "who": who, "microseconds": float(output)}
            for work, bits in FIRST_SCANS
            if (output := self.runner.run(job))
        ]
