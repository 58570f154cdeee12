#!/usr/bin/python3 -B
"""Makes report.md and the plots from the results.txt that scripts/bench left in a folder."""

import argparse
from collections.abc import Iterable
from contextlib import redirect_stdout
from itertools import pairwise, product
from pathlib import Path
from statistics import geometric_mean

from plots import draw_sizes, draw_speed_ups
from results import BUSY, SHMEM_CAP, TITLES, Results, Value, figure, is_ours, size_text

WAITING_NS = 5e6  # the time of BUSY where the target must return first; see calls_mpi.c
LOSS = 0.9  # a speed-up below this is a peer's win
CLIFF = 1.5  # a step between two sizes that is this much out of line
SHAPES = {
    "contiguous": "one block",
    "strided": "every second word of the target",
    "rows": "rows of 24 B, 64 B apart in the target",
    "patch": "rows of 256 B, 640 B apart in the target",
    "both": "every third word of the origin, every second of the target",
    "unlike": "rows of 32 B in the origin, of 48 B in the target",
    "nested": "an array of structs within structs on both sides, 64 B of each 104",
}


def time_text(ns: Value) -> str:
    if isinstance(ns, str):
        return ns
    return f"{figure(ns)} ns" if ns < 1e3 else f"{figure(ns / 1e3)} µs" if ns < 1e6 else f"{figure(ns / 1e6)} ms"


def section(heading: str, text: str = "") -> None:
    print(f"\n{heading}\n\n{text}".rstrip())


def table(titles: str, texts: int, rows: Iterable[Iterable[Value]]) -> None:
    """The first `texts` columns hold text, and the others figures."""
    body = "".join(f"\n| {' | '.join(map(figure, row))} |" for row in rows)
    rule = "---|" * texts + "--:|" * (titles.count("|") + 1 - texts)
    print(f"\n| {titles} |\n|{rule}{body}" if body else "\nNone.")


def contest(results: Results, where: str, name: str) -> list[str]:
    ns, peer = results.fastest_peer("call", where, name)
    return [time_text(results.ours("call", where, name)), time_text(ns), peer]


def print_calls(results: Results, where: str) -> None:
    floor = "floor" in results.listed("call", where)
    section(f"### {where}")
    table(f"Call | librma | Fastest peer | Which | {'Floor | ' * floor}Speed-up", 1,
          ([TITLES[name], *contest(results, where, name), *[time_text(results.value("call", where, "floor", name))] * floor,
            results.speed_up("call", where, name)] for name in results.calls([where])))
    mean, lowest, name = results.summary(where)
    if name:
        print(f"\nGeometric mean: **{figure(mean)}**. Lowest: {figure(lowest)} ({TITLES[name]}).")
    lost = [f"{column} `{name}` ({ns})" for column in results.listed("call", where)
            for name in results.listed("call", where, column)
            if isinstance(ns := results.value("call", where, column, name), str)]
    if lost:
        print(f"\nNo time for: {', '.join(lost)}.")


def print_mpi_summary(results: Results, places: list[str], chart: Path) -> None:
    draw_speed_ups(results, places, chart)
    print(f"\n![Speed-ups]({chart.name})")
    table(" | ".join(["Call", *places]), 1, [
        *([TITLES[name], *(results.speed_up("call", where, name) for where in places)] for name in results.calls(places)),
        ["**Geometric mean**", *(f"**{figure(results.summary(where)[0])}**" for where in places)],
        ["Lowest", *(results.summary(where)[1] for where in places)]])
    if BUSY in results.listed("call", "*", "*"):
        section("### A busy target", "An accumulate of 1 KiB and its flush, 20 times, while the target computes for 100 ms "
                f"on its only core and makes no MPI call. A library that waits for it takes {time_text(WAITING_NS)} for each.")
        table("Place and flavour | librma | Fastest peer | Which | Speed-up | Sooner than waiting", 1,
              ([where, *contest(results, where, BUSY), results.speed_up("call", where, BUSY),
                WAITING_NS / ns if isinstance(ns := results.ours("call", where, BUSY), float) else "-"] for where in places))


def print_hosts(results: Results) -> None:
    """What adding the shim does for the users of one MPI."""
    columns = results.listed("call", "*")
    hosts = [host for host in columns if f"{host}+shim" in columns]
    rows, losses = [], []
    for where in results.places("mpi"):
        row = [where]
        for host in hosts:
            ratios = {}
            for name in results.calls([where]):
                alone, shimmed = (results.value("call", where, column, name) for column in (host, f"{host}+shim"))
                if isinstance(alone, float) and isinstance(shimmed, float):
                    ratios[name] = alone / shimmed
            counted = [ratio for name, ratio in ratios.items() if name != "window"]
            row.append(f"{figure(geometric_mean(counted))}, {figure(min(ratios.values()))}" if counted else "-")
            if lost := [f"`{name}` {figure(ratio)}" for name, ratio in ratios.items() if ratio < 1]:
                losses.append([where, host, ", ".join(lost)])
        rows.append(row)
    if hosts:
        section("## On each host", "The figures are the mean and the lowest speed-up of the calls, through the shim on an MPI "
                "over that MPI alone. The mean leaves out making a window. After a `+` stands the call that the target waits in.")
        table(" | ".join(["Place and flavour", *hosts]), 1, rows)
        table("Place and flavour | Host | Calls in which it wins", 3, losses)


def print_families(results: Results, chart: Path) -> None:
    for family, heading, text in (
        ("mpi", "MPI's calls", ("A time is that of one operation and its flush or epoch between two ranks, with librma "
         "through the shim: the median of the rounds. Data is doubles, or a 64-bit integer for fetch-add and "
         "compare-and-swap. A speed-up is the time of the fastest peer for that call over librma's. The floor is plain C "
         "on local memory.")),
        ("crowd", "Four ranks on each core", ("A time is that in which each of eight ranks on two cores takes one step. "
         "The MPIs are set to yield when idle, where they can.")),
        ("shmem", "OpenSHMEM", ("A time is that of one completed operation on `long` data between two PEs: the median of "
         f"the rounds. The peers are Open MPI's OpenSHMEM. In the mean, a speed-up counts as at most {SHMEM_CAP}.")),
    ):
        if places := results.places(family):
            section(f"## {heading}", text)
        if places and family == "mpi":
            print_mpi_summary(results, places, chart)
        for where in places:
            print_calls(results, where)


def print_collectives(results: Results) -> None:
    if places := results.places("collectives"):
        section("## Collectives", "A figure is the fastest MPI's time for one of a series of calls between two ranks over the C "
                "API's, whose time follows in brackets. The size is what each rank gives to each.")
    for where in places:
        kinds, sizes = (list(dict.fromkeys(name.split("_")[i] for name in results.calls([where]))) for i in (0, 1))
        table(" | ".join([where, *(size_text(int(size)) for size in sizes)]), 1,
              ([kind, *(f"{figure(results.speed_up('call', where, name))} ({time_text(results.ours('call', where, name))})"
                        for name in (f"{kind}_{size}" for size in sizes))] for kind in kinds))
        print(f"\nGeometric mean: **{figure(results.summary(where)[0])}**.")


def print_remote_calls(results: Results) -> None:
    rows: list[list[Value]] = []
    for place in ("node", "hosts"):
        call, add = (results.value("probe", "c-api", f"remote_{place}_{way}") for way in ("call", "fetch_add"))
        if isinstance(call, float) and isinstance(add, float):
            rows.append([place, time_text(call), time_text(add), call / add])
    if rows:
        section("## Remote calls", "A time is that of one round trip to a window on private memory.")
        table("Place | Empty call | Fetch-add | Ratio", 1, rows)


def cells(results: Results, where: str) -> list[tuple[str, str, str]]:
    """Each op, shape and size of the sweep."""
    series = product(results.listed("cell", where, "*"), results.listed("cell", where, "*", "*"))
    return [(op, shape, size) for op, shape in series for size in results.sizes(where, shape)]


def cliffs(results: Results, where: str, column: str) -> Iterable[list[str]]:
    """Steps at which the larger size costs more for each byte, beyond what caches do to the floor, or less in all."""
    for small, large in pairwise(cells(results, where)):
        a, b, floor_a, floor_b = (results.value("cell", where, who, *cell) for who in (column, "floor") for cell in (small, large))
        allowed = int(large[2]) / int(small[2])
        if isinstance(floor_a, float) and isinstance(floor_b, float):
            allowed = max(allowed, floor_b / floor_a)
        if small[:2] == large[:2] and isinstance(a, float) and isinstance(b, float) and not 1 / CLIFF <= b / a <= CLIFF * allowed:
            yield [where, column, *small[:2], size_text(int(small[2])), time_text(a), size_text(int(large[2])), time_text(b)]


def print_sweep_summary(results: Results, places: list[str]) -> None:
    section("## Sizes and shapes", "A time is that of one operation and its flush, while the target waits in a collective "
            "call. The same memory is used again and again, so small sizes stay in the caches. `acc` sums doubles. A "
            "speed-up is the time of the fastest MPI in that row over librma's. `slow` was not tried, since a smaller size "
            "took too long; `wrong` is wrong data; `failed` is a crash or a hang.")
    table("Shape | Data", 2, ([shape, SHAPES[shape]] for shape in results.listed("cell", "*", "*", "*")))
    means: list[list[Value]] = []
    losses: list[list[Value]] = []
    for where in places:
        ratios = {cell: ratio for cell in cells(results, where) if isinstance(ratio := results.speed_up("cell", where, *cell), float)}
        if ratios:
            means.append([where, results.our_column("cell", where), str(len(ratios)), geometric_mean(ratios.values()), min(ratios.values())])
        for cell in (cell for cell in ratios if ratios[cell] < LOSS):
            ns, peer = results.fastest_peer("cell", where, *cell)
            losses.append([where, *cell[:2], peer, size_text(int(cell[2])), time_text(ns), time_text(results.ours("cell", where, *cell)), ratios[cell]])
    if means:
        table("Place and flavour | Through | Rows | Geometric mean speed-up | Lowest", 2, means)
        section("## Where an MPI wins", f"These rows have a speed-up below {LOSS}.")
        table("Place and flavour | Op | Shape | MPI | Size | Its time | librma's | Speed-up", 4, losses)
    section("## Cliffs", f"At these steps librma's time grows {CLIFF} times more than both the size and the floor's time, "
            "or falls by that factor.")
    table("Place and flavour | Through | Op | Shape | From | Time | To | Time", 4,
          (row for where in places for column in filter(is_ours, results.listed("cell", where)) for row in cliffs(results, where, column)))


def print_sweep(results: Results, where: str, folder: Path, suffix: str) -> None:
    section(f"## Sizes and shapes: {where}")
    shapes, columns = results.listed("cell", where, "*", "*"), results.listed("cell", where)
    for kind, caption, rows in (
        ("contiguous", "Contiguous transfers", [("contiguous", rate) for rate in (False, True) if "contiguous" in shapes]),
        ("shapes", "Other shapes", [(shape, True) for shape in shapes if shape != "contiguous"]),
    ):
        if rows:
            file = folder / f"{where.replace('/', '-')}-{kind}.{suffix}"
            draw_sizes(results, where, rows, file)
            print(f"\n![{caption}]({file.name})")
    for op in results.listed("cell", where, "*"):
        section(f"### {op}")
        table(" | ".join(["Shape", "Size", *columns, "Speed-up"]), 1,
              ([cell[1], size_text(int(cell[2])), *(time_text(results.value("cell", where, column, *cell)) for column in columns),
                results.speed_up("cell", where, *cell)] for cell in cells(results, where) if cell[0] == op))


def probes(results: Results, column: str) -> dict[str, float]:
    return {name: float(results.value("probe", column, name)) for name in results.listed("probe", column)}


def print_probes(results: Results) -> None:
    found = {column: probes(results, column) for column in results.listed("probe")}
    threads: list[list[Value]] = [[column, name[:-2], got[name], got[name[:-1] + "2"], got[name[:-1] + "2"] / got[name]]
                                  for column, got in found.items() for name in got if name.endswith("_1")]
    if threads:
        section("## Two threads against one", "The figures are millions of calls a second on one mapped window, with a flush "
                "after every 64. A call has 8 bytes, or 128 for `acc_array`. Each thread has its own core and its own "
                "offset, and in the C API its own stream.")
        table("Through | Op | One thread | Two threads | Ratio", 2, threads)
    if idle := [[column, f"{got['idle_cpu']:.3f}%", f"{got['idle_wakes']:.1f}", f"{got['idle_lost']:.3f}%"]
                for column, got in found.items() if "idle_cpu" in got]:
        section("## Computing beside an idle window", "The figures are shares of the wall time of a target that computes on "
                "its only core. The other threads are the progress thread and those of the launcher's client and the host "
                "MPI. The time off the core also counts the machine's other processes.")
        table("Through | CPU time of other threads | Their wake-ups a second | Time off the core", 1, idle)
    if "instructions_fetch_add" in (got := found.get("c-api", {})):
        section("## Instructions", "Callgrind counts them from the call's entry to its return, on another rank's mapped memory.")
        table("Call | Instructions", 1, [["`rma_put` of 8 bytes", f"{got['instructions_put']:g}"],
                                         ["`rma_fetch_op`, 64-bit sum", f"{got['instructions_fetch_add']:g}"]])


def print_ping_pongs(results: Results) -> None:
    rows: list[list[Value]] = []
    for column in results.listed("probe"):
        got = probes(results, column)
        for _, place, flavour, _ in (name.split("_") for name in got if name.endswith("_notified")):
            notified, flag, send = (got[f"pingpong_{place}_{flavour}_{way}"] for way in ("notified", "flag", "send"))
            rows.append([column, f"{place}/{flavour}", time_text(notified), time_text(flag), flag / notified,
                         time_text(send), send / notified])
    if rows:
        section("## Notified ping-pong", "A time is one way for 8 bytes, as the median of 15 trials in which the three ways "
                "take turns. The flag's way is a put, a flush, an accumulate and a flush. The sends are the host's own.")
        table("Through | Where | Notified | Flag | Speed-up | `MPI_Send` | Speed-up", 2, rows)


def print_p2p(results: Results, shim: str, mpi: str) -> None:
    def compare(name: str) -> list[str]:
        alone, shimmed = (results.value("probe", column, name) for column in (mpi, shim))
        counted = name.endswith("_instructions")
        if isinstance(alone, str) or isinstance(shimmed, str):
            return [*map(figure if counted else time_text, (alone, shimmed)), "-"]
        if counted:
            return [str(round(alone)), str(round(shimmed)), str(round(shimmed) - round(alone))]
        return [time_text(alone), time_text(shimmed), f"{shimmed / alone - 1:+.1%}"]

    measured = results.listed("probe", shim)
    calls = {name.lower(): f"`MPI_{name}`" for name in ("Wait", "Test", "Waitall", "Irecv", "Isend")}
    calls["pending"] = "`MPI_Test`, not complete"
    if any(name.startswith("p2p") for name in measured):
        section(f"## Point-to-point calls: {shim} on {mpi}", "One program runs on one node, with and without the shim. The "
                "idle window is on `malloc` memory and has been used once; without the shim it is the MPI's own.")
    for suffix, first, text in (
        ("", "Completed by", "A time is the round trip of 4 bytes by `MPI_Irecv` and `MPI_Isend`, as the best of 20 trials."),
        ("_instructions", "Call", ("Callgrind counts the instructions of a call and the loop around it, on messages that a "
         "rank sends to itself. A wait or test has one request, which is complete unless the row says otherwise.")),
    ):
        if rows := [[title, *compare(f"p2p_none_{name}{suffix}"), *compare(f"p2p_idle_{name}{suffix}")]
                    for name, title in calls.items() if f"p2p_none_{name}{suffix}" in measured]:
            print(f"\n{text}")
            table(f"{first} | No window: {mpi} | With the shim | Added | Idle window: {mpi} | With the shim | Added", 1, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("format", nargs="?", choices=["svg", "png"], default="svg")
    options = parser.parse_args()
    if not (options.folder / "results.txt").is_file():
        parser.error(f"{options.folder} has no results.txt")
    results = Results(options.folder)
    with (options.folder / "report.md").open("w", encoding="utf-8") as report, redirect_stdout(report):
        print("# librma's speed\n", *(f"- {note}" for note in dict.fromkeys(results.notes)), sep="\n")
        print_families(results, options.folder / f"speed-ups.{options.format}")
        print_hosts(results)
        print_collectives(results)
        print_remote_calls(results)
        if swept := results.listed("cell"):
            print_sweep_summary(results, swept)
        print_probes(results)
        print_ping_pongs(results)
        for shim, mpi in results.hosts.items():
            print_p2p(results, shim, mpi)
        for where in swept:
            print_sweep(results, where, options.folder, options.format)


if __name__ == "__main__":
    main()
