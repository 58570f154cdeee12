#!/usr/bin/env python3
"""Writes race-free programs, and each again with one synchronisation removed; and judges the checker on them.

generate.py write mpi|rma SEED PROGRAMS RANKS >programs.c
generate.py judge mpi|rma SEED PROGRAMS RANKS <reports

The C file runs the race-free programs, or with an argument the others. The judge wants exactly the pairs of
lines that a model finds unordered. That model keeps sets of events, and shares no method with the checker.
"""

import random
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace

CELLS = 24  # doubles in each rank's part; the flags follow them
WRITES = {"PUT", "ADD", "ADD_FLOAT", "FETCH_ADD"}
TYPES = {"ADD": "double", "FETCH_ADD": "double", "PEEK": "double", "ADD_FLOAT": "float"}


@dataclass(frozen=True, eq=False)
class Event:
    """One line of a program: a macro of generated.h."""

    name: str
    rank: int = 0
    other: int = 0  # the target, the receiver or a mask of ranks
    first: int = 0  # an access's cell, or the home of a flag
    count: int = 0
    stride: int = 1

    def cells(self) -> set[int]:
        return {self.first + i * self.stride for i in range(self.count)}


def conflict(a: Event, b: Event) -> bool:
    atomic = a.name in TYPES and TYPES[a.name] == TYPES.get(b.name)
    return a.other == b.other and bool(a.cells() & b.cells()) and bool({a.name, b.name} & WRITES) and not atomic


class Model:
    """For each rank, the accesses that it knows to be complete."""

    def __init__(self, ranks: int) -> None:
        self.known: list[set[Event]] = [set() for _ in range(ranks)]
        self.accesses: list[Event] = []
        self.left: dict[tuple[str, int], set[Event]] = {}

    def unordered(self, access: Event) -> list[Event]:
        return [old for old in self.accesses if conflict(old, access) and old not in self.known[access.rank]]

    def complete(self, rank: int, target: int | None, names: set[str] | None = None) -> None:
        self.known[rank] |= {
            a for a in self.accesses if a.rank == rank and target in (None, a.other) and (not names or a.name in names)
        }

    def tell(self, senders: list[int], receivers: list[int]) -> None:
        news = set().union(*(self.known[rank] for rank in senders))
        for rank in receivers:
            self.known[rank] |= news

    def step(self, e: Event) -> None:
        everyone = list(range(len(self.known)))
        if e.count:
            self.accesses.append(e)
        elif e.name in ("FLUSH", "UNLOCK", "COMPLETE"):
            self.complete(e.rank, e.other)
        elif e.name == "FLUSH_LOCAL":
            self.complete(e.rank, e.other, {"GET", "PEEK", "FETCH_ADD"})
        elif e.name == "FLUSH_ALL":
            self.complete(e.rank, None)
        elif e.name in ("FENCE", "LAST_FENCE", "UNLOCK_ALL"):
            for rank in everyone:
                self.complete(rank, None)

        if e.name in ("FENCE", "LAST_FENCE", "BARRIER", "ALLREDUCE"):
            self.tell(everyone, everyone)
        elif e.name == "BROADCAST":
            self.tell([e.rank], everyone)
        elif e.name == "REDUCE":
            self.tell(everyone, [e.rank])
        elif e.name in ("MESSAGE", "ANY_MESSAGE"):
            self.tell([e.rank], [e.other])
        elif e.name == "NOTIFY":  # and then the sender flushes
            self.complete(e.rank, e.other, WRITES | {"PEEK"})
            self.tell([e.rank], [e.other])
            self.complete(e.rank, e.other)
        elif e.name == "FLAG":  # both flush its home, the reader between its polls
            self.complete(e.other, e.first)
            self.tell([e.rank], [e.other])
            self.complete(e.rank, e.first)
        elif e.name in ("POST", "COMPLETE", "UNLOCK_EXCLUSIVE"):
            self.complete(e.rank, e.other if e.name == "UNLOCK_EXCLUSIVE" else -1)
            key = (e.name, e.rank if e.name == "POST" else e.other)
            self.left[key] = self.left.get(key, set()) | self.known[e.rank]
        elif e.name in ("START", "WAIT", "LOCK_SHARED"):
            source = {"START": "POST", "WAIT": "COMPLETE", "LOCK_SHARED": "UNLOCK_EXCLUSIVE"}[e.name]
            self.known[e.rank] |= self.left.get((source, e.other), set())


def races(events: list[Event], ranks: int) -> list[tuple[Event, Event]]:
    model, found = Model(ranks), []
    for event in events:
        if event.count:
            found += [(old, event) for old in model.unordered(event)]
        model.step(event)
    return found


class Writer:
    """Makes a program from phases with one kind of epoch each. It keeps only the accesses that do not race."""

    def __init__(self, chance: random.Random, api: str, ranks: int) -> None:
        self.chance, self.api, self.ranks = chance, api, ranks
        self.model = Model(ranks)
        self.events: list[Event] = []
        self.removals: list[dict[Event, Event | None]] = []
        for _ in range(chance.randint(1, 3)):
            chance.choice([self.passive, self.passive, self.passive, self.fences, self.posts, self.locks])()
            self.add(Event("BARRIER"))

    def add(self, event: Event, removable: bool = False) -> Event:
        self.model.step(event)
        self.events.append(event)
        if removable:
            self.removals.append({event: None})
        return event

    def rank(self) -> int:
        return self.chance.randrange(self.ranks)

    def access(self, rank: int, target: int, tries: int = 3) -> None:
        for _ in range(tries):
            name = self.chance.choice(["PUT", "PUT", "GET", "GET", "ADD", "ADD_FLOAT", "FETCH_ADD", "PEEK"])
            count = self.chance.randint(1 if name in ("PUT", "GET") else 2, 6)
            stride = 1 if name == "ADD_FLOAT" else self.chance.randint(1, 3)
            event = Event(name, rank, target, self.chance.randrange(CELLS - (count - 1) * stride), count, stride)
            if not self.model.unordered(event):
                self.add(event)

    def passive(self) -> None:
        messages = ["MESSAGE", "ANY_MESSAGE"] if self.api == "mpi" else ["NOTIFY"]
        self.add(Event("LOCK_ALL"))
        rank = self.rank()
        for _ in range(self.chance.randint(3, 8)):
            target = self.chance.choice([0, self.rank()])
            self.access(rank, target)
            self.access(self.rank(), self.rank(), 1)
            # After a fetch, earlier updates of its bytes are complete too, which the model leaves out.
            mine = [a for a in self.model.accesses if a.rank == rank and a not in self.model.known[rank]]
            local = ["FLUSH_LOCAL"] * all(a.name not in ("PEEK", "FETCH_ADD") for a in mine)
            self.add(Event(self.chance.choice(["FLUSH", "FLUSH", "FLUSH_ALL", *local]), rank, target), True)
            other = self.rank()
            if other != rank:
                name = self.chance.choice([*messages, *messages, "FLAG", "FLAG", "BARRIER", "ALLREDUCE", "BROADCAST", "REDUCE"])
                self.add(Event(name, other if name == "REDUCE" else rank, other, self.rank()), True)
            rank = other
        self.add(Event("UNLOCK_ALL"))

    def fences(self) -> None:
        for number in range(self.chance.randint(2, 4)):
            self.add(Event("FENCE"), number > 0)
            for _ in range(3):
                self.access(self.rank(), self.rank(), 2)
        self.add(Event("LAST_FENCE"))

    def posts(self) -> None:
        target, origins = self.rank(), self.chance.sample(range(self.ranks), self.ranks)
        cut = self.chance.randint(1, self.ranks - 1)
        posts, waits = [], []
        for group in origins[:cut], origins[cut:]:
            posts.append(self.add(Event("POST", target, sum(1 << rank for rank in group))))
            for rank in group:
                self.add(Event("START", rank, target))
                self.access(rank, target)
                self.add(Event("COMPLETE", rank, target))
            waits.append(self.add(Event("WAIT", target, target)))
        self.removals.append({posts[0]: replace(posts[0], other=2**self.ranks - 1), waits[0]: None, posts[1]: None})

    def locks(self) -> None:
        """With one exclusive epoch, every order of the locks gives the same races."""
        target, (writer, *readers) = self.rank(), self.chance.sample(range(self.ranks), self.ranks)
        lock = self.add(Event("LOCK_EXCLUSIVE", writer, target))
        self.access(writer, target)
        unlock = self.add(Event("UNLOCK_EXCLUSIVE", writer, target))
        self.removals.append({lock: replace(lock, name="LOCK_SHARED"), unlock: replace(unlock, name="UNLOCK")})
        for rank in readers:
            self.add(Event("LOCK_SHARED", rank, target))
            self.access(rank, target)
            self.add(Event("UNLOCK", rank, target))


def programs(api: str, seed: int, ranks: int) -> Iterator[tuple[list[Event], list[Event]]]:
    chance = random.Random(seed)
    while True:
        writer = Writer(chance, api, ranks)
        for removal in chance.sample(writer.removals, len(writer.removals)):
            racy = [kept for event in writer.events if (kept := removal.get(event, event))]
            if races(racy, ranks):
                yield writer.events, racy
                break


def source(api: str, seed: int, count: int, ranks: int) -> tuple[list[str], set[frozenset[int]]]:
    """The lines of the C file, and the pairs of their numbers that race."""
    lines = [f"#define CELLS {CELLS}", f"#define FOR_{api.upper()}", '#include "generated.h"']
    pairs: set[frozenset[int]] = set()
    for number, versions in zip(range(count), programs(api, seed, ranks)):
        for name, events in zip(("clean", "racy"), versions):
            lines.append(f"static void {name}_{number}(void) {{")
            line_of = {event: len(lines) + 1 + i for i, event in enumerate(events)}
            lines += [f"{e.name}({e.rank}, {e.other}, {e.first}, {e.count}, {e.stride}, {i});" for i, e in enumerate(events)]
            lines.append("}")
            pairs |= {frozenset((line_of[a], line_of[b])) for a, b in races(events, ranks)}
    lines.append("int main(int argc, char **argv) { begin();")
    lines += [f"run(argc > 1 ? racy_{number} : clean_{number});" for number in range(count)]
    return [*lines, "return end(); }"], pairs


def main() -> int:
    action, api = sys.argv[1:3]
    seed, count, ranks = map(int, sys.argv[3:])
    lines, wanted = source(api, seed, count, ranks)
    if action == "write":
        print("\n".join(lines))
        return 0
    reports = [line for line in sys.stdin if line.startswith("librma: check:")]
    found = [frozenset(map(int, re.findall(r"\.c:(\d+)", line))) for line in reports]
    for verdict, pairs in ("missed", wanted - set(found)), ("invented", set(found) - wanted):
        for pair in pairs:
            print(verdict, [f"{number}: {lines[number - 1]}" for number in sorted(pair)])
    print(f"{len(wanted)} races in {count} programs, and {len(found)} reports")
    return set(found) != wanted or len(found) != len(wanted)


if __name__ == "__main__":
    sys.exit(main())
