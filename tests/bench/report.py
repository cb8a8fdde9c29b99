"""Rows of results, as a table and as JSON."""

import os
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from measure import CORES, MIB


@dataclass
class Row:
    """Lower is better in every row. Its target bounds either our figure or the ratio."""

    case: str
    unit: str
    ours: float
    peer: str | None = None
    theirs: float | None = None
    most_ratio: float | None = None
    most: float | None = None

    @property
    def ratio(self):
        return None if self.theirs is None else self.ours / self.theirs

    @property
    def met(self):
        if self.most_ratio is not None:
            return self.ratio <= self.most_ratio
        return None if self.most is None else self.ours <= self.most

    def as_json(self):
        return asdict(self) | {"ratio": self.ratio, "met": self.met}

    def cells(self):
        target = ""
        if self.most_ratio is not None:
            target = f"ratio <= {self.most_ratio:.7g}"
        elif self.most is not None:
            target = f"<= {show(self.most, self.unit)}"
        return [
            self.case,
            show(self.ours, self.unit),
            self.peer or "",
            show(self.theirs, self.unit),
            show(self.ratio, "ratio"),
            target,
            {True: "met", False: "MISSED", None: ""}[self.met],
        ]


def show(value, unit):
    if value is None:
        return ""
    match unit:
        case "seconds":
            for scale, name in ((1e6, "us"), (1e3, "ms")):
                if abs(value) * scale < 999.5:
                    return f"{value * scale:.3g} {name}"
            return f"{value:.3f} s"
        case "bytes":
            return f"{value / MIB:.0f} MiB"
        case "share":
            return f"{value:.2%}"
        case "objective":
            return f"{value:.9g}"
    return f"{value:.3g}"


def table(title, rows, failures):
    lines = [["case", "ours", "peer", "theirs", "ratio", "target", ""]]
    lines += [row.cells() for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join(["", title, *text, *(f"FAILED {failure}" for failure in failures), ""])


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": model[1] if model else os.uname().machine,
        "cores": CORES,
        "memory_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        "kernel": os.uname().release,
    }
