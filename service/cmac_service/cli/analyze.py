"""`cmac-service analyze`: what a spec costs, how well it generalizes, and which layers would do better."""

import argparse
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cmac_client.errors import BadFile, BadInput

if TYPE_CHECKING:
    from cmac_service.analysis.advice import Advice, TermAdvice
    from cmac_service.analysis.tiling import Choice


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    """Declare the command's arguments."""
    parser.add_argument("spec", type=Path, metavar="SPEC", help="a JSON or TOML spec file")
    training = parser.add_mutually_exclusive_group()
    training.add_argument(
        "--spacing",
        action="append",
        metavar="[INPUT=]STEP",
        help="the distance between training samples, in their units, for all inputs or one; may repeat",
    )
    training.add_argument(
        "--points",
        type=Path,
        metavar="FILE",
        help="training points: a line for each, a number for each input",
    )
    parser.add_argument("--no-timing", action="store_true", help="skip the trial run that measures the speed")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")


def run(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    import orjson

    from cmac_service.analysis.advice import advise
    from cmac_service.spec import load_spec

    spec = load_spec(args.spec)
    spacing = args.spacing and _spacing(args.spacing, [column.name for column in spec.inputs])
    advice = advise(spec, spacing, points=args.points and _read_points(args.points), timed=not args.no_timing)
    if args.json:
        print(orjson.dumps(asdict(advice), option=orjson.OPT_INDENT_2).decode())
    else:
        _print(advice, judged=bool(args.spacing or args.points))
    return 0


def _spacing(words: list[str], inputs: list[str]) -> dict[str, float]:
    shared: dict[str, float] = {}
    named: dict[str, float] = {}
    for word in words:
        name, equals, step = word.rpartition("=")
        try:
            (named if equals else shared).update(dict.fromkeys([name] if equals else inputs, float(step)))
        except ValueError:
            raise BadInput(f"--spacing takes a number, or INPUT=number, got {word!r}") from None
    return shared | named


def _read_points(path: Path) -> Any:
    import numpy as np

    try:
        with warnings.catch_warnings(action="error"):  # NumPy only warns of an empty file.
            return np.loadtxt(path.read_text(encoding="utf-8-sig").replace(",", " ").splitlines(), ndmin=2)
    except (ValueError, UserWarning) as error:
        raise BadFile(f"{path} must hold a line of numbers for each training point: {error}") from None


def _print(advice: "Advice", judged: bool) -> None:
    from rich.console import Console
    from rich.filesize import decimal
    from rich.table import Table

    console, summary = Console(markup=False, emoji=False, highlight=False), Table.grid(padding=(0, 2))
    summary.add_row("learner", advice.learner)
    summary.add_row(
        "weights", f"{_count(advice.weights)}, of which {advice.active_weights:,} are active at once"
    )
    if advice.weights > advice.capacity:
        summary.add_row("capacity", f"{advice.capacity:,}; past it, the least useful cells are recycled")
    summary.add_row("memory", f"{decimal(advice.memory_bytes)} when full")
    if time := advice.time:
        measured = f"measured here: {time.measured_us:,.1f} µs at {time.measured_at_weights:,} weights"
        summary.add_row("a sample", f"about {time.expected_us:,.0f} µs when full ({measured})")
    console.print(summary)
    if not advice.terms:  # An arm's own network has none to choose.
        return
    table = Table(
        "term", "inputs", "layers", "weights", *(["worst case", "constant target"] if judged else [])
    )
    for number, term in enumerate(advice.terms):
        errors = [f"{term.error.worst_case:.4f}", f"{term.error.constant:.4f}"] if term.error else []
        table.add_row(str(number), _names(term.inputs), str(term.layers), _count(term.weights), *errors)
    console.print(table)
    if not judged:
        console.print("For the generalization error, give --spacing or --points.")
        return
    console.print("Errors: each term alone, against linear interpolation, for targets within ±1.")
    for number, term in enumerate(advice.terms):
        for note in _notes(term):
            console.print(f"Term {number}: {note}")


def _notes(term: "TermAdvice") -> list[str]:
    notes = [f"not judged: {term.unjudged}."] if term.unjudged else []
    if 0 < len(term.along) < len(term.inputs):
        notes.append(f"judged along {_names(list(term.along))} only.")
    if term.equation_9 is not None:
        notes.append(f"away from the edges, plain LMS misses a constant by {term.equation_9:.4f} (eq. 9).")
    if term.error and term.error.smooths:
        notes.append("samples outnumber weights, so the worst case is detail that the term averages away.")
    if term.better:
        notes.append(_suggestion(term.better))
    return notes


def _suggestion(better: "Choice") -> str:
    return (
        f"layers = {better.layers} would give {better.worst_case:.4f} and {better.constant:.4f}, "
        f"with {_count(better.weights)} weights."
    )


def _names(names: list[str]) -> str:
    return ", ".join(names if len(names) <= 3 else [*names[:2], f"{len(names) - 2} more"]) or "none"


def _count(weights: float) -> str:
    return f"{weights:,.0f}" if weights < 1e12 else f"{weights:.2g}"
