"""The record of one run, which `scripts/bench` prints, `--keep` saves and `--page` reads."""

from dataclasses import dataclass

import markdown
from tables import DEVICES, Times

CAPTION = "Microseconds for each call:"


@dataclass
class Record:
    # How the devices that were timed describe themselves.
    hardware: str
    times: Times

    def __str__(self) -> str:
        names = [who for figures in self.times.values() for who in figures]
        columns = list(dict.fromkeys([*(who for who in DEVICES if who in names), *names]))
        lines = [["work", "size", *columns], ["---"] * (2 + len(columns))]
        for (work, bits), figures in self.times.items():
            cells = [markdown.figure(figures[who]) if who in figures else "" for who in columns]
            lines.append([work, f"2^{bits}", *cells])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = "\n".join("| " + " | ".join(map(str.rjust, line, widths)) + " |" for line in lines)
        return f"{self.hardware}\n\n{CAPTION}\n\n{table}"


def parse(text: str) -> Record:
    hardware, caption, table = text.partition(CAPTION)
    if not caption:
        raise ValueError(f'this is not what --keep writes, which has the line "{CAPTION}"')
    times: Times = {}
    for line in markdown.parse(table):
        work = line.pop("work")
        bits = int(line.pop("size").removeprefix("2^"))
        times[work, bits] = {who: float(cell) for who, cell in line.items() if cell}
    return Record(hardware.strip(), times)
