"""Prints a benchmark's table, and can put it in its place in the docs."""

import re
from collections.abc import Sequence
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/results.md"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def emit(name: str, header: Sequence[str], rows: Sequence[Sequence[str]], write: bool) -> None:
    text = table(header, rows)
    print(text)
    if write:
        place = rf"(<!-- {name} -->\n\n)(\|.*\n)*"
        PAGE.write_text(re.sub(place, lambda found: found[1] + text, PAGE.read_text()))
