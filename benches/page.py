"""Puts the figures of some runs in docs/performance.md, and rewrites all that derives from them.

The page is the only store of figures: each table is read, updated and written back.
"""

import argparse
import statistics
import sys
from pathlib import Path

import chart
import markdown
import record
from record import Record
from tables import DEVICES, GPU_COLUMNS, HEADLINES, TABLES, Key, Row, Table, Times, speeds

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/speed.svg"
README = ROOT / "README.md"

# A speed this close to the fastest peer's counts as level. The page's summary says so.
MARGIN = 0.03

# Each table with its figures.
Contents = list[tuple[Table, Times]]


def read(page: str, table: Table) -> Times:
    """A table's figures. One that `tables.py` has no place for is an error, so none is lost."""
    keys = {(f"`{work}`", size_cell(table, bits)): (work, bits) for work, bits in table.lines()}
    names = {heading: who for who, heading in table.columns.items()}
    times: Times = {key: {} for key in table.lines()}
    for line in markdown.parse(markdown.section(page, table.heading)[0]):
        work = line.pop("Work").split(",")[0]
        key = keys.get((work, line.pop("Size", "")))
        for heading, cell in line.items():
            if not cell:
                continue
            if key is None or heading not in names:
                raise ValueError(
                    f'"{table.heading}" has a figure for {work} under "{heading}", but tables.py '
                    "has no place for it: add one there, or delete the figure"
                )
            times[key][names[heading]] = float(cell) * table.unit
    return times


def merge(table: Table, times: Times, run: Record) -> list[Key]:
    """Replaces each whole line that the run has timed cluda for, and says which those are."""
    if table.hardware not in run.hardware:
        return []
    replaced = []
    for key, old in times.items():
        timed = run.times.get(key, {})
        # These are rounded as on the page, so that what derives from them agrees with it.
        new = {
            who: float(markdown.figure(timed[who] / table.unit)) * table.unit
            for who in table.columns
            if who in timed
        }
        if new.keys().isdisjoint(DEVICES):
            continue
        if lost := [who for who in old if who not in new]:
            print(f"{key[0]}/{key[1]} no longer has {', '.join(lost)}", file=sys.stderr)
        times[key] = new
        replaced.append(key)
    return replaced


def work_cell(row: Row) -> str:
    return f"`{row.work}`, {row.label}" if row.label else f"`{row.work}`"


def size_cell(table: Table, bits: int) -> str:
    """Only a table of several sizes shows them."""
    return f"2^{bits}" if len(table.sizes) > 1 else ""


def link(table: Table) -> str:
    anchor = table.heading.lower().replace(",", "").replace(" ", "-")
    return f"[{table.heading}](#{anchor})"


def figures_table(table: Table, times: Times) -> str:
    columns = [who for who in table.columns if any(who in figures for figures in times.values())]
    has_sizes = len(table.sizes) > 1
    lines = []
    for key, row in table.lines().items():
        cells = [work_cell(row), size_cell(table, key[1])] if has_sizes else [work_cell(row)]
        for who in columns:
            time = times[key].get(who)
            cells.append("" if time is None else markdown.figure(time / table.unit))
        lines.append(cells)
    headings = ["Work", "Size"] if has_sizes else ["Work"]
    return markdown.render(headings + [table.columns[who] for who in columns], lines)


def speed_cells(by_device: dict[str, float]) -> list[str]:
    """The cells for CUDA and for OpenCL, whether on a GPU or on a CPU."""
    by_api = {device.split(":")[0]: f"{speed:.2f}" for device, speed in by_device.items()}
    return [by_api.get("cuda", ""), by_api.get("opencl", "")]


def summary_table(contents: Contents) -> str:
    lines = []
    for table, times in contents:
        rows = [found[1] for found in map(speeds, times.values()) if found]
        if not rows:
            continue
        slowest = [min(row.values()) for row in rows]
        ahead = sum(speed > 1 + MARGIN for speed in slowest)
        behind = sum(speed < 1 - MARGIN for speed in slowest)
        counts = [ahead, len(rows) - ahead - behind, behind]
        means = {
            device: statistics.geometric_mean(values)
            for device in DEVICES
            if (values := [row[device] for row in rows if device in row])
        }
        lines.append([link(table), table.hardware, *speed_cells(means), *map(str, counts)])
    headings = ["Table", "Device", "Speed on CUDA", "Speed on OpenCL", "Ahead", "Level", "Behind"]
    return markdown.render(headings, lines)


def behind_table(contents: Contents) -> str:
    lines = []
    for table, times in contents:
        for key, row in table.lines().items():
            found = speeds(times[key])
            if found and min(found[1].values()) < 1 - MARGIN:
                peer, by_device = found
                work = ", ".join(filter(None, [work_cell(row), size_cell(table, key[1])]))
                lines.append([link(table), work, table.columns[peer], *speed_cells(by_device)])
    headings = ["Table", "Work", "Fastest peer", "Speed on CUDA", "Speed on OpenCL"]
    return markdown.render(headings, lines)


def headlines_table(times: Times) -> str:
    lines = []
    for work, label in HEADLINES.items():
        figures = times[work, 28]
        cells = {who: markdown.figure(time) for who, time in figures.items()}
        if found := speeds(figures):
            cells["peer"] = f"{found[0]} {cells[found[0]]}"
        columns = ["cuda", "opencl:gpu", "peer", "CuPy"]
        lines.append([label, *(cells.get(who, "") for who in columns)])
    headings = ["Work", GPU_COLUMNS["cuda"], GPU_COLUMNS["opencl:gpu"], "Fastest peer", "CuPy"]
    return markdown.render(headings, lines)


def update(runs: list[Record]) -> None:
    """Rewrites the page, its chart and the README's headlines. A later run wins."""
    page = PAGE.read_text()
    contents = [(table, read(page, table)) for table in TABLES]
    for run in runs:
        replaced = {key for table, times in contents for key in merge(table, times, run)}
        if run.times and not replaced:
            raise ValueError(f"no table is for this work by cluda on this device:\n{run.hardware}")
        print(f"Rows replaced: {len(replaced)}")
        if rest := [f"{work}/{bits}" for work, bits in run.times if (work, bits) not in replaced]:
            print(f"In no table, or not timed for cluda: {', '.join(rest)}", file=sys.stderr)

    on_gpu: Times = {}
    for table, times in contents:
        page = markdown.replace(page, table.heading, figures_table(table, times))
        if "cuda" in table.columns:
            on_gpu |= times
    page = markdown.replace(page, "Summary", summary_table(contents))
    page = markdown.replace(page, "Where cluda is behind", behind_table(contents))
    readme = markdown.replace(README.read_text(), "Speed", headlines_table(on_gpu))
    drawing = chart.draw(on_gpu, ["cuda", "opencl:gpu"], 28)

    PAGE.write_text(page)
    README.write_text(readme)
    CHART.write_text(drawing)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench --page", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="what --keep has written")
    files = parser.parse_args().files
    try:
        update([record.parse(file.read_text()) for file in files])
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
