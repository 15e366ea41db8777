"""Results on standard output, in the form that was asked for."""

import contextlib
import json
import sys
from collections.abc import Callable
from typing import Any

from maple_evo.commands.views import ArchiveViews, View
from maple_evo.results import Archive
from maple_evo.tables import Table, plain


def others_to_stderr() -> contextlib.AbstractContextManager[Any]:
    """An environment's own prints are not results."""
    return contextlib.redirect_stdout(sys.stderr)


def show(view: View, data: Callable[[], Any], as_json: bool, table: str = "") -> None:
    """`table` is `csv` or `latex`, for the view's first table alone."""
    if as_json:
        print(json.dumps(data(), allow_nan=False))
    elif table:
        print(getattr(next(part for part in view if isinstance(part, Table)), table)())
    else:
        print("\n".join(part.text() if isinstance(part, Table) else plain(part) for part in view))


def show_front(archive: Archive, as_json: bool, table: str = "") -> None:
    show(ArchiveViews(archive, table == "csv").front(), archive.summary, as_json, table)
    if warning := archive.reference_warning():
        print(f"warning: {plain(warning)}", file=sys.stderr)
