"""A result as numbers for programs, and as a table for people."""

from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cmac_service.logs.fitting import Result
from cmac_service.logs.scoring import mse, spread
from cmac_service.logs.source import listing

Json = dict[str, Any]

_HEADINGS = {
    "holdout_rmse": "frozen\nRMSE",
    "holdout_nmse": "frozen\nnMSE",
    "rmse": "RMSE",
    "nmse": "nMSE",
    "linear_nmse": "linear\nnMSE",
    "online_nmse": "online\nnMSE",
    "previous_nmse": "repeat\nprevious",
}


def summarise(result: Result) -> Json:
    """Each score is the mean over the outputs that vary. Row ranges count from 0 and exclude their end."""
    samples, online = result.samples, result.online
    scored = samples.y[result.first :]
    error, variance = mse(result.frozen, scored), spread(scored, samples.y)
    prefix = "holdout_" if online else ""
    scores = {f"{prefix}nmse": error / variance, "linear_nmse": mse(result.linear, scored) / variance}
    rows: Json = {"rows": len(samples.y), "incomplete_rows": samples.incomplete}
    if online:
        measured = samples.y[online.rows]
        variance = spread(measured, samples.y)
        scores["online_nmse"] = mse(online.predicted, measured) / variance
        scores["previous_nmse"] = mse(samples.y[online.rows - 1], measured) / variance
        rows["holdout_rows"] = [result.first, len(samples.y)]
        rows["online_rows"] = [[window.start, window.stop] for window in online.windows]
    each = {f"{prefix}rmse": np.sqrt(error)} | scores
    return {
        **{key: float(np.nanmean(values)) for key, values in scores.items()},
        **rows,
        "inputs": samples.inputs,
        "outputs": [
            {"name": name} | {key: None if np.isnan(v[n]) else float(v[n]) for key, v in each.items()}
            for n, name in enumerate(samples.outputs)
        ],
        "arm_joints": samples.joints,
        "cutoff_hz": samples.cutoff,
        "weights": result.model.status()["weights"],
    }


def show(summary: Json, console: Console) -> None:
    def say(text: str) -> None:
        console.print(Text(text), soft_wrap=True)  # Names are never read as markup.

    kind = f" of a {summary['arm_joints']}-joint arm" if summary["arm_joints"] else ""
    say(f"{summary['rows']:,} rows, {len(summary['inputs'])} inputs{kind}, {summary['weights']:,} weights.")
    inputs, joints = summary["inputs"], summary["arm_joints"]
    for number, role in enumerate(("positions", "velocities", "accelerations") if joints else ()):
        block = inputs[number * joints : (number + 1) * joints]
        say(f"  {role}: {listing(block) if joints < 4 else f'{block[0]!r} to {block[-1]!r}'}")
    if others := inputs[3 * joints :]:
        say(f"  {'other inputs' if joints else 'inputs'}: {listing(others, 48)}")
    keys = [key for key in _HEADINGS if key in summary["outputs"][0]]
    table = Table(box=box.SIMPLE)
    table.add_column("output", overflow="fold")
    for key in keys:
        table.add_column(_HEADINGS[key], justify="right", no_wrap=True)
    for output in summary["outputs"]:
        cells = ("constant" if output[key] is None else f"{output[key]:.3g}" for key in keys)
        table.add_row(Text(output["name"]), *cells)
    table.add_section()
    table.add_row("mean", *(f"{summary[key]:.3g}" if key in summary else "" for key in keys), style="bold")
    console.print(table)
    for line in _legend(summary):
        say(line)


def _legend(summary: Json) -> list[str]:
    lines = ["nMSE is the mean squared error over the variance: 0 is exact, 1 is no better than the mean."]
    if "online_rows" not in summary:
        return [*lines, "The model learned nothing from this log; the linear model was fitted to it."]
    first, end = summary["holdout_rows"]
    count = sum(stop - start for start, stop in summary["online_rows"])
    which = (
        "those rows"
        if count == end - first
        else f"{count:,} of those, in {len(summary['online_rows'])} windows"
    )
    lines.append(f"Frozen and linear: learned the first {first:,} rows, scored on the last {end - first:,}.")
    lines.append(f"Online (predict a row, then learn it) and repeat previous: scored on {which}.")
    if summary["holdout_nmse"] > min(1, summary["linear_nmse"]):
        rival = "the mean" if summary["linear_nmse"] > 1 else "a linear model"
        lines.append(
            f"Frozen, the model does worse than {rival}: the last fifth is unlike the rest, or mostly noise."
        )
    return lines
