"""Runs a config, alone or as one of many ranks."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from maple_evo.pool.launch import lead_or_serve
from maple_evo.pool.schedule import Ranks
from maple_evo.stopping import stop_requests

if TYPE_CHECKING:
    from maple_evo.config.loading import Source


def train(source: "Source", overrides: Sequence[str], quiet: bool) -> tuple[Path, bool]:
    """-> the archive's path, and whether this process is rank 0."""

    def lead(ranks: Ranks) -> Path:
        # Only rank 0 reads the config and needs the methods, so only it pays for importing them.
        from maple_evo.config.loading import load_config
        from maple_evo.engine import Engine

        with closing(ranks.local):
            return Engine(ranks, *load_config(source, overrides), quiet).run(stop)

    with stop_requests() as stop, threadpool_limits(1):
        return lead_or_serve(lead)
