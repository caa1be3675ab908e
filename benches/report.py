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
import page
from record import Record
from tables import TABLES, Times

PEERS = Path(__file__).parent / "peers"

# On a GPU: everything at the largest size, and at smaller ones what the tables hold.
USUAL = "/28$" + "".join(
    f"|^{work}/{bits}$"
    for table in TABLES
    for work, bits in table.lines()
    if "cuda" in table.columns and bits != 28
)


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
    copies = {row.work: row.copies for table in TABLES for row in table.rows if row.copies}
    for (work, bits), figures in times.items():
        copy = times.get(("copy", bits), {}).get("CUB")
        if copy and work in copies and bits >= 26:
            figures["limit"] = copy * copies[work]


def selected(times: Times, only: str) -> Times:
    """The work that was asked for. CUB's program times all that it has."""
    return {
        (work, bits): figures
        for (work, bits), figures in times.items()
        if re.search(only, f"{work}/{bits}") and work != "copy"
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speed", help="cluda's benchmark program")
    parser.add_argument("--cpu", action="store_true", help="time the CPU even if there is a GPU")
    parser.add_argument("--sizes", help="numbers of elements, as powers of two")
    parser.add_argument("--only", default="", help="a regular expression for the work to time")
    parser.add_argument("--peers", help="some of cub, cupy, torch, jax, pyopencl and numpy")
    parser.add_argument("--keep", type=Path, help="a file to write the table to, for --page")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the largest size in")
    parser.add_argument("--write", action="store_true", help="put the figures on the page too")
    options = parser.parse_args()
    if options.write and not page.PAGE.exists():
        parser.error(f"there is no {page.PAGE}: use --keep FILE, then scripts/bench --page FILE")

    hardware: list[str] = []

    def opens(device: str) -> bool:
        environment = os.environ | {"CLUDA_DEVICE": device, "CLUDA_BENCH_SIZES": "2"}
        command = [options.speed, "--bench", "--list"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            hardware.append(done.stderr.strip())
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

    record = Record("\n".join(hardware), selected(times, options.only))
    print(record)
    if options.keep:
        options.keep.write_text(f"{record}\n")
    if options.chart:
        largest = max(map(int, sizes.split(",")))
        options.chart.write_text(chart.draw(record.times, devices, largest))
    if options.write:
        try:
            page.update([record])
        except ValueError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
