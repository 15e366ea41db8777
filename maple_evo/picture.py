"""The picture of a front."""

import io
import itertools
import math

import numpy as np

from maple_evo.archive.contents import Contents


def front_png(contents: Contents) -> bytes:
    """One panel per pair of objectives, with standard errors."""
    from matplotlib.figure import Figure

    means = np.array([entry.means.returns for entry in contents.front])
    errors = np.array([entry.means.stderr for entry in contents.front])
    labels = [
        f"{name} ({'higher' if direction == 'max' else 'lower'} is better)"
        for name, direction in zip(contents.objectives, contents.directions, strict=True)
    ]
    pairs = list(itertools.combinations(range(len(labels)), 2)) or [(0, 0)]
    columns = math.ceil(math.sqrt(len(pairs)))
    rows = math.ceil(len(pairs) / columns)
    figure = Figure(figsize=(2.6 + 3.4 * columns, 1.7 + 2.8 * rows), layout="constrained")
    for panel, (x, y) in enumerate(pairs, start=1):
        axes = figure.add_subplot(rows, columns, panel)
        axes.errorbar(means[:, x], means[:, y], errors[:, y], errors[:, x], "o", ms=4, elinewidth=1)
        axes.set_xlabel(labels[x], parse_math=False)
        axes.set_ylabel(labels[y], parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.suptitle(
        f"{contents.spec['name']}, generation {contents.generation}: {len(means)} teams, "
        f"hypervolume {contents.hypervolume:.4g}\n"
        f"mean and standard error of {contents.front[0].means.episodes} held-out episodes",
        fontsize=10,
        parse_math=False,
    )
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return buffer.getvalue()
