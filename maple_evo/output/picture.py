"""The picture of a front."""

import io
import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

from maple_evo.archive.contents import Contents

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def front_png(contents: Contents) -> bytes:
    from matplotlib.figure import Figure

    figure, buffer = Figure(), io.BytesIO()
    draw_front(contents, figure)
    figure.savefig(buffer, format="png", dpi=130)
    return buffer.getvalue()


def draw_front(contents: Contents, figure: "Figure") -> None:
    """One panel per pair of objectives, with standard errors."""
    means = np.array([entry.means.returns for entry in contents.front])
    errors = np.array([entry.means.stderr for entry in contents.front])
    failing = np.array([entry.means.failures > 0 for entry in contents.front])
    cut_off = ", some cut off" if any(entry.means.cut_off for entry in contents.front) else ""
    episodes = min(entry.means.episodes for entry in contents.front)
    about = "about " if contents.hypervolume_is_estimate else ""
    labels = [
        f"{name} ({'higher' if direction == 'max' else 'lower'} is better)"
        for name, direction in zip(contents.objectives, contents.directions, strict=True)
    ]
    pairs = list(itertools.combinations(range(len(labels)), 2)) or [(0, 0)]
    columns = math.ceil(math.sqrt(len(pairs)))
    rows = math.ceil(len(pairs) / columns)
    figure.set_size_inches(2.6 + 3.4 * columns, 1.7 + 2.8 * rows)
    figure.set_layout_engine("constrained")
    for panel, (x, y) in enumerate(pairs, start=1):
        axes = figure.add_subplot(rows, columns, panel)
        axes.errorbar(means[:, x], means[:, y], errors[:, y], errors[:, x], "o", ms=4, elinewidth=1)
        if failing.any():
            axes.plot(*means[failing][:, [x, y]].T, "x", c="tab:red", ms=9, label="has failures")
            axes.legend(frameon=False)
        axes.set_xlabel(labels[x], parse_math=False)
        axes.set_ylabel(labels[y], parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.suptitle(
        f"{contents.spec['name']}\ngeneration {contents.generation}: {len(means)} teams, "
        f"hypervolume {about}{contents.hypervolume:.4g}\n"
        f"mean and standard error of {episodes} held-out episodes{cut_off}",
        fontsize=10,
        parse_math=False,
    )
