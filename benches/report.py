"""Runs cluda's benchmarks and the peers that are installed, and prints one table of them."""

import argparse
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import chart

PEERS = Path(__file__).parent / "peers"

# Microseconds, by the work's name and size and then by who did it.
Times = dict[tuple[str, int], dict[str, float]]

# On a GPU: everything at the largest size, and at smaller ones the work that CUB does too.
USUAL = (
    "/28$|^(raw_launch|first_scan.*|(add|sum|filter|histogram|segmented_scan)_f32|scan_...|"
    "sort(_pairs)?_u32)/"
)

# The bytes that some work must move, over those that a copy of one f32 array moves.
TRAFFIC = {
    "add_row": 1.0,
    "add": 1.5,
    "axpy": 1.5,
    "chain": 2.0,
    "sum_rows_of_4": 0.625,
    "sum": 0.5,
    "argmax": 0.5,
    "distance": 1.0,
    "transpose": 1.0,
    "heat": 1.0,
    "filter": 0.75,
    "segmented_scan": 1.5,
    "histogram": 0.5,
    "uniform": 0.5,
    "scan_f64": 2.0,
    "scan": 1.0,
}


def run(command: list[str], **environment: str) -> str:
    """A command's output. If it fails, says why and gives what it printed until then."""
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        print(f"{Path(command[0]).name} failed: {done.stderr.strip()[-600:]}", file=sys.stderr)
    return done.stdout


def time_cluda(times: Times, speed: str, device: str, sizes: str, only: str) -> None:
    with tempfile.TemporaryDirectory() as home:
        run(
            [speed, "--bench", only],
            CLUDA_DEVICE=device,
            CLUDA_BENCH_SIZES=sizes,
            CRITERION_HOME=home,
        )
        for path in sorted(
            Path(home).glob("*/*/new/estimates.json"), key=lambda path: path.stat().st_mtime
        ):
            nanoseconds = json.loads(path.read_text())["median"]["point_estimate"]
            times.setdefault((path.parts[-4], int(path.parts[-3])), {})[device] = nanoseconds / 1000


def time_peer(peer: str, sizes: str, only: str) -> str:
    """A peer's lines of "name work size microseconds", or none if it is not installed."""
    if peer != "cub":
        found = importlib.util.find_spec(peer)
        script = PEERS / ("opencl.py" if peer == "pyopencl" else "arrays.py")
        return run([sys.executable, str(script), peer, sizes, only]) if found else ""
    if not shutil.which("nvcc"):
        return ""
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/cub"
        run(["nvcc", "-O3", "-std=c++17", "-arch=native", "-o", program, str(PEERS / "cub.cu")])
        return run([program, sizes]) if Path(program).exists() else ""


def time_first_scan(
    times: Times, who: str, command: list[str], only: str, **environment: str
) -> None:
    """Times a process's first scan with every cache empty, and then with what that has left."""
    with tempfile.TemporaryDirectory() as folder:
        caches = ("CLUDA_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR")
        environment |= {name: f"{folder}/{name}" for name in caches}
        for work in ("first_scan_cold", "first_scan_cached"):
            if re.search(only, f"{work}/20") and (
                said := run([*command, "--first-scan"], **environment)
            ):
                times.setdefault((work, 20), {})[who] = float(said)


def add_limits(times: Times) -> None:
    """Adds the time that each work's bytes would take at the rate of a copy within the device."""
    for (work, bits), row in times.items():
        copy = times.get(("copy", bits), {}).get("CUB")
        traffic = next(
            (ratio for prefix, ratio in TRAFFIC.items() if work.startswith(prefix)), None
        )
        if copy and traffic and bits >= 26:
            row["limit"] = copy * traffic


def table(times: Times, devices: list[str], only: str) -> str:
    rows = {
        key: row
        for key, row in times.items()
        if re.search(only, f"{key[0]}/{key[1]}") and key[0] != "copy"
    }
    columns = list(dict.fromkeys([*devices, *(name for row in rows.values() for name in row)]))
    lines = [["work", "size", *columns], ["---"] * (2 + len(columns))]
    for (work, bits), row in rows.items():
        cells = [f"{row[name]:.{int(row[name] < 100)}f}" if name in row else "" for name in columns]
        lines.append([work, f"2^{bits}", *cells])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("| " + " | ".join(map(str.rjust, line, widths)) + " |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speed", help="cluda's benchmark program")
    parser.add_argument("--cpu", action="store_true", help="time the CPU even if there is a GPU")
    parser.add_argument("--sizes", help="numbers of elements, as powers of two")
    parser.add_argument("--only", default="", help="a regular expression for the work to time")
    parser.add_argument("--peers", help="some of cub, cupy, torch, jax, pyopencl and numpy")
    parser.add_argument("--keep", type=Path, help="a file to write the table to as well")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the largest size in")
    options = parser.parse_args()

    def opens(device: str) -> bool:
        environment = os.environ | {"CLUDA_DEVICE": device, "CLUDA_BENCH_SIZES": "2"}
        command = [options.speed, "--bench", "--list"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            print(done.stderr.strip())
        return done.returncode == 0

    gpus = [] if options.cpu else [device for device in ("cuda", "opencl:gpu") if opens(device)]
    if not gpus and not opens("opencl:cpu"):
        sys.exit("there is no device to time: scripts/demo installs one")
    devices = gpus or ["opencl:cpu"]
    sizes = options.sizes or ("12,20,24,28" if gpus else "24")
    options.only = options.only or ("" if options.sizes or not gpus else USUAL)

    times: Times = {}
    for device in devices:
        time_cluda(times, options.speed, device, sizes, options.only)
        time_first_scan(times, device, [options.speed], options.only, CLUDA_DEVICE=device)
    for peer in (
        options.peers or ("cub,cupy,torch,jax,pyopencl" if gpus else "numpy,pyopencl")
    ).split(","):
        if peer == "cupy" and importlib.util.find_spec(peer):
            time_first_scan(
                times, "CuPy", [sys.executable, str(PEERS / "arrays.py"), peer], options.only
            )
        for line in time_peer(peer, sizes, options.only).splitlines():
            name, work, bits, microseconds = line.split()
            times.setdefault((work, int(bits)), {})[name] = float(microseconds)
    add_limits(times)

    report = "Microseconds for each call:\n\n" + table(times, devices, options.only)
    print(report)
    if options.keep:
        options.keep.write_text(report + "\n")
    if options.chart:
        largest = max(map(int, sizes.split(",")))
        rows = {work: row for (work, size), row in times.items() if size == largest}
        title = f"Speed over the fastest peer's, at 2^{largest} elements. Longer is faster."
        options.chart.write_text(chart.draw(rows, devices, title))


if __name__ == "__main__":
    main()
