#!/usr/bin/python3 -B
"""Reads the results.txt of scripts/bench, whose lines jobs.sh lists.

As a program, `results.py FOLDER WHERE COLUMN NAME...` prints the calls that the column should still run.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean, median

Value = float | str  # a figure, a word for what went wrong, or "-" for none

BUSY = "busy_acc"  # judged apart, since most peers lose it by orders of magnitude
SHMEM_CAP = 10  # on a speed-up in OpenSHMEM's mean, so that the one peer's weak spot cannot carry it
TITLES = dict(line.split(" ", 1) for line in (Path(__file__).parent / "titles.txt").read_text().splitlines())


def is_ours(column: str) -> bool:
    return column in ("c-api", "shmem", "shim") or column.endswith("+shim")


def figure(value: Value) -> str:
    return value if isinstance(value, str) else f"{value:.{0 if value >= 99.5 else 1 if value >= 9.95 else 2}f}"


def size_text(size: float) -> str:
    return f"{size:.0f} B" if size < 1000 else f"{size / 2**10:.3g} KiB" if size < 1024000 else f"{size / 2**20:.4g} MiB"


def family_of(where: str) -> str:
    return next((word for word in where.split("/") if word in ("shmem", "crowd", "collectives")), "mpi")


class Results:
    """The samples, by the words before them on their lines: ("call", WHERE, COLUMN, NAME) and the like."""

    def __init__(self, folder: Path) -> None:
        self.samples: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self.hosts: dict[str, str] = {}
        self.notes: list[str] = []
        for kind, *words in map(str.split, (folder / "results.txt").read_text().splitlines()):
            if kind == "host":
                self.hosts[words[0]] = words[1]
            elif kind in ("note", "library"):
                self.notes.append(" ".join(words if kind == "note" else [f"`{words[0]}`:", *words[1:]]))
            elif words[-1] != "none":
                self.samples[(kind, *words[:-1])].append(words[-1])

    def listed(self, *pattern: str) -> list[str]:
        """The words that follow the pattern, in order of first appearance. "*" stands for any word."""
        keys = (key for key in self.samples if all(want in ("*", word) for want, word in zip(pattern, key)))
        return list(dict.fromkeys(key[len(pattern)] for key in keys))

    def sizes(self, where: str, shape: str) -> list[str]:
        return sorted(self.listed("cell", where, "*", "*", shape), key=int)

    def value(self, *key: str) -> Value:
        """The median of the rounds, unless one of them went wrong."""
        samples = self.samples.get(key, ["-"])
        times = [float(sample) for sample in samples if sample[-1].isdigit()]
        faults = [sample for sample in samples if sample in ("wrong", "failed")]
        return faults[0] if faults else median(times) if times else samples[0]

    def our_column(self, kind: str, where: str) -> str:
        """The shim is what the MPIs compare with; without it, the first of librma's columns."""
        ours = list(filter(is_ours, self.listed(kind, where)))
        return "shim" if "shim" in ours or not ours else ours[0]

    def ours(self, kind: str, where: str, *what: str) -> Value:
        return self.value(kind, where, self.our_column(kind, where), *what)

    def fastest_peer(self, kind: str, where: str, *what: str) -> tuple[Value, str]:
        peers = (column for column in self.listed(kind, where) if not is_ours(column) and column != "floor")
        times = [(ns, peer) for peer in peers if isinstance(ns := self.value(kind, where, peer, *what), float)]
        if not times:
            return "-", "-"
        return min(times)

    def speed_up(self, kind: str, where: str, *what: str) -> Value:
        ours, theirs = self.ours(kind, where, *what), self.fastest_peer(kind, where, *what)[0]
        return ours if isinstance(ours, str) else theirs if isinstance(theirs, str) else theirs / ours

    def places(self, family: str) -> list[str]:
        return [where for where in self.listed("call") if family_of(where) == family]

    def calls(self, places: Iterable[str]) -> list[str]:
        names = (name for where in places for name in self.listed("call", where, "*"))
        return [name for name in dict.fromkeys(names) if name != BUSY]

    def summary(self, where: str) -> tuple[Value, Value, str]:
        """The mean speed-up of the calls, and the lowest with its call. There is no mean if librma failed one."""
        ratios = []
        for name in self.calls([where]):
            if isinstance(ratio := self.speed_up("call", where, name), float):
                ratios.append((ratio, name))
            elif ratio != "-":
                return "-", ratio, name
        cap = SHMEM_CAP if family_of(where) == "shmem" else float("inf")
        if not ratios:
            return "-", "-", ""
        lowest, call = min(ratios)
        return geometric_mean(min(ratio, cap) for ratio, _ in ratios), lowest, call

    def contends(self, where: str, column: str, name: str) -> bool:
        """Only a call's fastest peer counts. One that is quick to measure goes on, in case noise slowed it."""
        ns, best = self.value("call", where, column, name), self.fastest_peer("call", where, name)[0]
        if is_ours(column) or column == "floor" or ns == "-":
            return True
        return isinstance(ns, float) and ns < max(1e6, 10 * float(best))


if __name__ == "__main__":
    so_far = Results(Path(sys.argv[1]))
    print(*(name for name in sys.argv[4:] if so_far.contends(sys.argv[2], sys.argv[3], name)))
