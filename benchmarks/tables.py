"""Prints a benchmark's table, and can put it in its place in the docs."""

import re
from collections.abc import Sequence
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/results.md"


def emit(name: str, header: Sequence[str], rows: Sequence[Sequence[str]], write: bool) -> None:
    lines = [header, ["---"] * len(header), *rows]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    print(table)
    if write:
        place = rf"(<!-- {name} -->\n\n)(\|.*\n)*"
        PAGE.write_text(re.sub(place, lambda found: found[1] + table, PAGE.read_text()))
