"""Puts the figures of some runs in docs/performance.md, and rewrites all that derives from them.

The page is the only store of figures: each table is read, updated and written back.
"""

import argparse
import sys
from pathlib import Path

import chart
import from_python
import markdown
import summaries
from markdown import DEVICE, RUST, TABLE
from record import Record
from summaries import Results
from sweeping import Outcome
from tables import DEVICES, PROGRAMS, TABLES, Key, Table, Times

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/speed.svg"
README = ROOT / "README.md"


def read(page: str, table: Table) -> Results:
    """A table's figures. One that `tables.py` has no place for is an error, so none is lost."""
    section = markdown.section(page, table.heading)[0]
    keys = {(f"`{work}`", size_cell(table, bits)): (work, bits) for work, bits in table.lines()}
    names = {heading: who for who, heading in table.columns.items()}
    times: Times = {key: {} for key in table.lines()}
    for line in markdown.parse(section):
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
            times[key][names[heading]] = float(cell) * table.unit_of(names[heading])
    device = DEVICE.search(section)
    return Results(table, device[1] if device else "", times)


def merge(results: Results, device: str, timed: Times) -> list[Key]:
    """Replaces each whole line that a run has timed cluda for, and says which those are.

    A table's figures are all from one kind of device, so a run on another must replace every line.
    """
    table = results.table

    def as_on_page(who: str, time: float) -> float:
        """What derives from a figure then agrees with the page."""
        return float(markdown.figure(time / table.unit_of(who))) * table.unit_of(who)

    lines = {
        key: {
            who: as_on_page(who, time) for who, time in timed[key].items() if who in table.columns
        }
        for key in results.times
        if any(who in table.columns and who in DEVICES for who in timed.get(key, {}))
    }
    stale = [key for key, figures in results.times.items() if figures and key not in lines]
    if not lines:
        return []
    if stale and device != results.device:
        print(
            f'"{table.heading}" stays on {results.device}: the run lacks {len(stale)} of its rows',
            file=sys.stderr,
        )
        return []
    for (work, bits), figures in lines.items():
        if lost := [who for who in results.times[work, bits] if who not in figures]:
            print(f"{work}/{bits} no longer has {', '.join(lost)}", file=sys.stderr)
    results.device = device
    results.times |= lines
    return list(lines)


def size_cell(table: Table, bits: int) -> str:
    """Only a table of several sizes shows them."""
    return f"2^{bits}" if len(table.sizes) > 1 else ""


def figures_table(table: Table, times: Times) -> str:
    columns = [who for who in table.columns if any(who in figures for figures in times.values())]
    has_sizes = len(table.sizes) > 1
    lines = []
    for key, row in table.lines().items():
        work = f"`{row.work}`, {row.label}" if row.label else f"`{row.work}`"
        cells = [work, size_cell(table, key[1])] if has_sizes else [work]
        for who in columns:
            time = times[key].get(who)
            cells.append("" if time is None else markdown.figure(time / table.unit_of(who)))
        lines.append(cells)
    headings = ["Work", "Size"] if has_sizes else ["Work"]
    return markdown.render(headings + [table.columns[who] for who in columns], lines)


def write_sweep(page: str, run: Record) -> str:
    outcome, settings = Outcome.of(run), run.settings
    if outcome.failures:
        raise ValueError("\n".join(["the sweep has cases that failed", *outcome.failures]))
    if settings["selectors"] == ["opencl:cpu"]:
        raise ValueError("the page's sweep is a GPU's, and this one is a CPU's")
    heading = "The sweep"
    caption = "{device}. Seed: {seed}. Elements in a case: about {elements:,}".format(**settings)
    page = markdown.replace(page, heading, DEVICE, f"Device: {caption}.\n")
    page = markdown.replace(page, heading, TABLE, outcome.distribution())
    return markdown.replace(page, heading, RUST, outcome.worst_cases())


def write_python(page: str, device: str, times: Times) -> str:
    page = markdown.replace(page, from_python.HEADING, DEVICE, f"Device: {device}.\n")
    tables = from_python.summary(times), from_python.figures_table(times)
    return markdown.replace(page, from_python.HEADING, TABLE, *tables)


def update(runs: list[Record]) -> None:
    """Rewrites the page, its chart and the README's headlines. A later run wins."""
    page = PAGE.read_text()
    contents = [read(page, table) for table in TABLES]
    for run in runs:
        (times, complaints), device = run.times(), run.settings["device"]
        if "python" in run.settings:
            page = write_python(page, device, times)
            continue
        replaced = {key for results in contents for key in merge(results, device, times)}
        if times and not replaced:
            raise ValueError(f"no table takes this work by cluda on {device}")
        print(f"Rows replaced: {len(replaced)}")
        if rest := [f"{work}/{bits}" for work, bits in times if (work, bits) not in replaced]:
            complaints.append(f"In no table, or not timed for cluda: {', '.join(rest)}")
        for complaint in complaints:
            print(complaint, file=sys.stderr)
        if "seed" in run.settings:
            page = write_sweep(page, run)

    on_gpu: Times = {}
    for results in contents:
        table = results.table
        page = markdown.replace(page, table.heading, DEVICE, f"Device: {results.device}.\n")
        page = markdown.replace(page, table.heading, TABLE, figures_table(table, results.times))
        if table.is_for_gpus:
            on_gpu |= results.times
    programs = contents[TABLES.index(PROGRAMS)]
    page = markdown.replace(page, "Summary", TABLE, summaries.summary_table(contents))
    page = markdown.replace(page, "Where cluda is behind", TABLE, summaries.behind_table(contents))
    headlines = summaries.fields_table(programs.times), summaries.headlines_table(on_gpu)
    readme = markdown.replace(README.read_text(), "Speed", TABLE, *headlines)
    drawing = chart.draw(programs.times, programs.device)

    PAGE.write_text(page)
    README.write_text(readme)
    CHART.write_text(drawing)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench --page", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="what --keep has written")
    files = parser.parse_args().files
    try:
        update([Record.load(file) for file in files])
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
