"""Draw an exhibit. Importing this module needs matplotlib, from the `plot` extra."""

import math
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from cmac_service.analysis.papers.exhibit import Exhibit

_STYLES: dict[str, dict[str, Any]] = {
    "line": {},
    "marked": {"marker": "o", "markersize": 4},
    "hollow": {"marker": "s", "markersize": 8, "fillstyle": "none", "linestyle": ":"},
    "reference": {"color": "0.45", "linestyle": "--", "linewidth": 1},
    "points": {"color": "black", "linestyle": "none", "marker": "o", "markersize": 3},
}


def draw(exhibit: Exhibit, path: Path) -> None:
    """Plot an exhibit's panels."""
    columns = min(2, len(exhibit.panels))
    rows = math.ceil(len(exhibit.panels) / columns)
    figure = Figure(figsize=(3.5 + 4 * columns, 0.8 + 4.2 * rows), layout="constrained")
    figure.suptitle(exhibit.title)
    for number, panel in enumerate(exhibit.panels, start=1):
        axes = figure.add_subplot(rows, columns, number)
        for curve in panel.curves:
            axes.plot(curve.x, curve.y, label=curve.label, **_STYLES[curve.style])
        axes.set(xlabel=panel.x_label, ylabel=panel.y_label, yscale="log" if panel.log_y else "linear")
        axes.set_title(panel.title, fontsize="medium")
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
