"""Another tool's fronts, from CSV."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path

from maple_evo.errors import InputError


def read_fronts(path: Path, objectives: Sequence[str]) -> dict[str, list[list[float]]]:
    """A row per team, a column per objective, and a column `seed` if there are several fronts.

    -> the returns, by seed
    """
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = [
                [cell.strip() for cell in row] for row in csv.reader(file, skipinitialspace=True)
            ]
    except OSError as error:
        raise InputError(f"cannot read the fronts in {path}: {error.strerror}") from None
    except (UnicodeError, csv.Error):
        raise InputError(f"{path} is not CSV in UTF-8") from None
    rows = [(number, row) for number, row in enumerate(lines, start=1) if any(row)]
    if len(rows) < 2:
        raise InputError(f"{path} should have a line of column names, and then a line per team")
    header, fronts = [name.lower() for name in rows[0][1]], dict[str, list[list[float]]]()
    for name in objectives:
        if header.count(name.lower()) != 1:
            raise InputError(f"{path} needs one column {name!r}; it has {rows[0][1]}")
    for number, row in rows[1:]:
        if len(row) < len(header) or any(row[len(header) :]):
            raise InputError(f"{path}, line {number}: {len(row)} values for {len(header)} columns")
        cells = dict(zip(header, row, strict=False))
        team = [
            _number(cells[name.lower()], f"{path}, line {number}: {name}") for name in objectives
        ]
        fronts.setdefault(cells.get("seed", "1"), []).append(team)
    return fronts


def _number(text: str, where: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"{where} should be a number, not {text!r}")
