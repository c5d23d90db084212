"""Runs the named suites, or all but the long ones. --write puts their tables in docs/benchmarks.md."""

import argparse
import importlib
import re
import tempfile
from pathlib import Path

from support.daemon import ROOT, Daemon

from bench import Row, duration

PAGE = ROOT / "docs/benchmarks.md"
PATIENT = ["--idle-seconds", 86400]  # a connection may idle for as long as a peer takes
HEADER = ["Work", "Engine", "End to end", "Peer", "Peer's time", "Ratio", "Target", "Note"]


def cells(row):
    ratio = row.ratio
    if ratio is None and row.peer and row.engine:
        ratio = row.peer / row.engine
    shown = "" if ratio is None else f"{float(f'{ratio:.3g}'):g}x"
    missed = ratio is not None and row.target is not None and ratio < row.target
    target = "" if row.target is None else f"{row.target:g}x" + (" **missed**" if missed else "")
    times = [duration(row.engine), duration(row.end_to_end), row.peer_name, duration(row.peer)]
    return [row.work, *times, shown, target, row.note]


def line(row):
    return "| " + " | ".join(cells(row) if isinstance(row, Row) else row) + " |"


def run(name):
    suite = importlib.import_module(f"bench.bench_{name}")
    header = getattr(suite, "HEADER", HEADER)
    lines = [f"## {suite.TITLE}", "", suite.__doc__.strip(), "", line(header), "|---" * len(header) + "|"]
    print("\n".join(lines), flush=True)
    # In build/, since /tmp may be memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder, Daemon(folder, *PATIENT) as daemon:
        for row in suite.rows(daemon):
            lines.append(line(row))
            print(lines[-1], flush=True)
    print()
    return suite.TITLE, "\n".join(lines) + "\n\n"


def write(title, section):
    page = PAGE.read_text().rstrip() + "\n\n"
    page, found = re.subn(rf"^## {re.escape(title)}\n.*?(?=^## |\Z)", lambda _: section, page, flags=re.M | re.S)
    PAGE.write_text((page if found else page + section).rstrip() + "\n")


def main():
    known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=", ".join(known))
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    for name in options.suites or [name for name in known if not name.startswith("long_")]:
        title, section = run(name)
        if options.write:
            write(title, section)


main()
