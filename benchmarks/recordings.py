"""Score the untuned arm preset on recordings of real robots, and replay one through the websocket."""

import argparse
from pathlib import Path
from time import perf_counter

import numpy as np

from cmac_service import Model
from cmac_service.cli.own_server import OwnServer
from support import recordings_data as data
from support.recordings_rivals import Score, linear_rls, nmse, random_features, repeat_previous

RIVALS = {
    "Repeat the previous output": repeat_previous,
    "Linear RLS, tuned": linear_rls,
    "RLS on 1,000 random features, tuned": random_features,
}


def replay(model, recording):
    """Predict each row, then learn it. Return the score, and the seconds that each of the two calls took."""
    x, y, _ = recording
    warm, learned = recording.rows(data.WARM_UP), recording.rows(data.LEARNED)
    online, seconds = np.empty_like(y), np.empty((len(x), 2))
    for row in range(len(x)):
        if row == learned:
            frozen = model.predict(x[learned:])
        start = perf_counter()
        online[row] = model.predict(x[row])
        between = perf_counter()
        model.update(x[row], y[row])
        seconds[row] = between - start, perf_counter() - between
    return Score(nmse((online - y)[warm:], y[warm:]), nmse(frozen - y[learned:], y[learned:])), seconds


def print_scores(recordings, quick):
    _print_header("nMSE, online / frozen", *recordings)
    for name, rival in RIVALS.items():
        if not (quick and rival is random_features):
            _print_row(name, *map(rival, recordings.values()))
    for ranges in data.RANGES[: 1 if quick else None]:
        cells = []
        for recording in recordings.values():
            model = Model(recording.spec(ranges))
            cells.append(f"{replay(model, recording)[0]} ({model.status()['weights']:,})")
        _print_row(f"Preset, ranges: {ranges} (weights)", *cells)


def print_stream(recording):
    with OwnServer() as server, server.connect() as client:
        client.create("sarcos", recording.spec())
        with client.stream("sarcos") as stream:
            score, seconds = replay(stream, recording)
    print(f"\nSARCOS through the websocket: online nMSE {score.online:.4f}, frozen nMSE {score.frozen:.4f},")
    print(f"{len(seconds) / seconds.sum():,.0f} samples a second, each predicted and then learned.")
    _print_header("Round trip, µs", "median", "90%", "99%", "99.9%", "worst")
    for verb, times in zip(("predict", "update"), seconds.T, strict=True):
        _print_row(verb, *(f"{1e6 * t:,.0f}" for t in np.percentile(times, [50, 90, 99, 99.9, 100])))


def _print_header(*cells):
    print()
    _print_row(*cells)
    _print_row(*["---"] * len(cells))


def _print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the recordings, at any depth")
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=("scores", "stream", "held-out"),
        default=("scores", "stream"),
        help="held-out: the demo's arms and two more logs, which the fit of the priors left out",
    )
    parser.add_argument("--quick", action="store_true", help="one set of ranges, and no random features")
    args = parser.parse_args()
    folder = args.folder
    if "scores" in args.parts:
        print_scores(
            {"SARCOS": data.sarcos(folder), "iCub": data.icub(folder), "UR10": data.ur10(folder)}, args.quick
        )
    if "held-out" in args.parts:
        arms = {f"Simulated `{arm}`": data.simulated(arm) for arm in ("two", "six", "seven")}
        print_scores(arms | {"KUKA LBR": data.kuka(folder), "TIAGo": data.tiago(folder)}, args.quick)
    if "stream" in args.parts:
        print_stream(data.sarcos(folder))


if __name__ == "__main__":
    main()
