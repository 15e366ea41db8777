"""A team replay's rows by episode."""

import numpy as np

from maple_evo.rl_inner.arrays import on_host
from maple_evo.rl_inner.data.team_replay import Rows, TeamReplay


class Episodes:
    """On the host, and numbered from the oldest. They hold while nothing is added to the replay."""

    def __init__(self, replay: TeamReplay) -> None:
        self.is_last, self.order = on_host(replay.is_last), on_host(replay.rows.oldest_first())
        self._stops = np.flatnonzero(self.is_last[self.order]) + 1
        self.starts = np.append(0, self._stops[:-1])  # in `order`
        count = len(self._stops)
        self.last_rows = self.order[self._stops - 1]
        self.whole = np.arange(min(1, count - 1), count)  # the oldest may have lost its start
        self.moves = replay.slots * len(replay) / count  # in an episode, on average

    def rows_of(self, episodes: Rows) -> tuple[Rows, Rows]:
        """-> their rows, and each row's place in `episodes`"""
        rows = [self.order[self.starts[episode] : self._stops[episode]] for episode in episodes]
        return np.concatenate(rows), np.repeat(np.arange(len(rows)), list(map(len, rows)))
