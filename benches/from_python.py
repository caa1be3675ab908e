"""The comparison of the Python package with CuPy on the same code, and with the
programs in Rust."""

import statistics

import markdown
import timing
from tables import PROGRAMS, Key, Row, Table, Times
from timing import Selection

HEADING = "From Python"
SMALL_ADDITION = ("add_f32", 12)
TABLES = [PROGRAMS, Table(HEADING, ("arrays",), {}, (SMALL_ADDITION[1],), [Row(SMALL_ADDITION[0])])]
APIS = {"cuda": "CUDA", "opencl:gpu": "OpenCL"}
COLUMNS = (
    {f"Python on {device}": f"Python on {api}" for device, api in APIS.items()}
    | {device: f"Rust on {api}" for device, api in APIS.items()}
    | {"CuPy": "CuPy"}
)


def contenders(selection: Selection, devices: list[str]) -> dict[str, list[Key]]:
    names = [f"cluda@{device}" for device in devices] + ["cupy"] * timing.is_installed("cupy")
    return {name: [row for _, rows in selection for row in rows] for name in names}


def _compared(times: Times) -> Times:
    """The rows that CuPy has a form for."""
    return {key: figures for key, figures in times.items() if "CuPy" in figures}


def figures_table(times: Times) -> str:
    lines = [
        [f"`{work}`", *(markdown.figure(figures[who]) if who in figures else "" for who in COLUMNS)]
        for (work, _), figures in _compared(times).items()
    ]
    return markdown.render(["Work", *COLUMNS.values()], lines)


def summary(times: Times) -> str:
    """The package's speed over the others', in the whole programs."""
    programs = [figures for key, figures in _compared(times).items() if key != SMALL_ADDITION]
    lines = []
    for device, api in APIS.items():
        ours = f"Python on {device}"
        timed = [figures for figures in programs if ours in figures and device in figures]
        over_cupy, over_rust = ([row[who] / row[ours] for row in timed] for who in ("CuPy", device))
        if timed:
            speeds = (
                statistics.geometric_mean(over_cupy),
                min(over_cupy),
                statistics.geometric_mean(over_rust),
            )
            lines.append([api, str(len(timed)), *(f"{speed:.2f}" for speed in speeds)])
    return markdown.render(
        ["Back end", "Programs", "Mean speed over CuPy's", "Least", "Mean speed over Rust's"], lines
    )
