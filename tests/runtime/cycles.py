#!/usr/bin/env python3
"""Prints the call cycles between the files of each folder of src and tools, and fails if there is one.

A .c file and its header count as one file. It calls another if its object refers to a function or to data
that the other's object defines, or if its text calls a function that the other's header defines.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
# As clang-format lays it out: the braces of a function's body stand alone in the first column.
FUNCTION = re.compile(r"^static\b[^;{}=]*?(\w+)\([^;{}]*\)\n\{\n(.*?)^\}", re.DOTALL | re.MULTILINE)
NAME = re.compile(r"(?<![\w.])(?<!->)\w+")
CALL = re.compile(NAME.pattern + r"(?=\()")

Names = dict[Path, set[str]]  # by file, without its suffix
Graph = dict[Path, dict[Path, set[str]]]  # for each caller and callee, the names that join them


def read_objects(build: Path, root: Path, defined: Names, used: Names) -> None:
    """Adds the external symbols of the objects that have been built."""
    files = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        source, made = Path(entry["file"]), Path(entry["directory"], words[words.index("-o") + 1])
        if made.exists() and any(source.is_relative_to(root / top) for top in ("src", "tools")):
            files[str(made)] = source.with_suffix("")
    if not files:
        sys.exit(f"cycles.py: {build} has no objects of {root}")
    for line in subprocess.check_output(["nm", "-AgP", *files], text=True).splitlines():
        path, _, symbol = line.rpartition(": ")
        name, kind = symbol.split()[:2]
        (used if kind in "Uwv" else defined)[files[path]].add(name)


def read_sources(root: Path, defined: Names, used: Names) -> None:
    """Adds what objects do not show: the functions that headers define, and the calls of them and in them."""
    for path in [*root.glob("src/**/*.[ch]"), *root.glob("tools/**/*.[ch]")]:
        text, file = COMMENT_OR_LITERAL.sub(" ", path.read_text()), path.with_suffix("")
        functions = dict(FUNCTION.findall(text))
        if path.suffix == ".h":
            defined[file] |= functions.keys()
            used[file].update(NAME.findall(" ".join(functions.values())))
        else:
            used[file] |= set(CALL.findall(text)) - functions.keys()


def reachable(graph: Graph, start: Path) -> set[Path]:
    found: set[Path] = set()
    pending = set(graph[start])
    while pending:
        found |= pending
        pending = {callee for file in pending for callee in graph[file]} - found
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder")
    parser.add_argument("folders", nargs="*", default=[""], help="such as src/team; by default all")
    parser.add_argument("--source", type=Path, help="the build's source tree; by default this one")
    options = parser.parse_args()
    root = (options.source or Path(__file__).parents[2]).resolve()
    defined: Names = defaultdict(set)
    used: Names = defaultdict(set)
    read_objects(options.build, root, defined, used)
    read_sources(root, defined, used)

    graph: Graph = defaultdict(dict)
    for caller, wanted in used.items():
        for callee, offered in defined.items():
            if callee.parent == caller.parent and (names := (wanted & offered) - defined.get(caller, set())):
                graph[caller][callee] = names
    reach = {file: reachable(graph, file) for file in used}
    cycles = {tuple(sorted(other for other in reach[file] if file in reach.get(other, ()))) for file in reach}
    folders = [root / folder for folder in options.folders]
    shown = sorted(files for files in cycles if files and any(map(files[0].is_relative_to, folders)))
    for files in shown:
        print(f"{files[0].parent.relative_to(root)}:", *(file.name for file in files))
        for caller in files:
            for callee in sorted(graph[caller].keys() & files):
                print(f"    {caller.name} -> {callee.name}:", *sorted(graph[caller][callee]))
    sys.exit(bool(shown))


if __name__ == "__main__":
    main()
