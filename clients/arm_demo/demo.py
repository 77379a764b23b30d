"""Run one trial without learning, with the rivals, and with a model that learns on a server."""

import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, Literal

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from arm_demo.axis import Axis
from arm_demo.cogging import Cogging, run_model, run_rival
from arm_demo.learner import Learner
from arm_demo.outcome import Outcome, Push, Record
from arm_demo.pacing import Paced
from arm_demo.rivals import FeedbackOnly
from arm_demo.simulation import Feedforward, Trace
from arm_demo.trial import Trial
from arm_demo.tuning import PD, ModelFactory, tune_lead, tuners
from cmac_client import Client
from cmac_client.errors import ConnectionLost, UnknownModel


class Demo:
    """With `geometry`, the model gets the arm's links and is told the payload's mass."""

    def __init__(self, trial: Trial, console: Console, geometry: bool) -> None:
        self._trial, self._console, self._geometry = trial, console, geometry
        self._informed = replace(trial, conditions=replace(trial.conditions, informed=True))

    def run(
        self,
        connect: Callable[[], Client],
        *,
        realtime: bool = False,
        watch: bool = False,
        compare_with: ModelFactory | None = None,
        axis: Axis | None = None,
    ) -> Outcome:
        """`connect` waits for the server. `compare_with` makes the LMS rival's model, and adds all rivals.

        An `axis` is run after the arm, on the same server.
        """
        trial = self._trial
        alone = self._record("Without learning", trial, FeedbackOnly())
        if any(map(trial.saturates, alone.traces)):
            self._console.print(
                "note: even with PD alone the motors reach their limits; try less load or delay"
            )
        spec = trial.robot.spec(trial.conditions.rate_hz, geometry=self._geometry, command=trial.command)
        with self._waiting("Waiting for the server (its first start compiles for under a minute)"):
            client = connect()
        with client:
            with _borrowed_model(client, "demo", spec, "shadow") as name:
                if watch:
                    self._console.print(f"Dashboard: {client.url}/#{name}")
                self._show_baseline(client, name, watch)
                learning, learner, counts = (
                    self._learn_in_real_time(client, name) if realtime else self._learn(client, name, watch)
                )
                status = client.status(name)
            cogging = self._run_axis(client, axis) if axis else None
        rivals = self._rivals(compare_with) if compare_with else {}
        push = Push(learner.outside, learner.contact) if trial.push_nm else None
        return Outcome(trial, alone, learning, rivals, status, counts, self._geometry, push, cogging)

    def _show_baseline(self, client: Client, name: str, paced: bool) -> None:
        """One cycle in shadow mode, so that the server knows the error with the output off.

        It is kept out of learning, so that the first cycle of the result starts from nothing.
        """
        trial = replace(self._informed, cycles=1, payload_kg=0, push_nm=0)
        with client.stream(name) as stream:
            idle = SimpleNamespace(step=partial(stream.step, learn=False))
            self._record("Output off", trial, Paced(idle, trial.conditions.rate_hz) if paced else idle)
        client.resume(name, force=True)

    def _learn(self, client: Client, name: str, paced: bool) -> tuple[Record, Learner, None]:
        # Whoever watches the dashboard sees the arm recover from the push.
        trial = replace(self._informed, unscored=int(paced and self._trial.push_nm > 0))
        with client.stream(name) as stream:
            model = Paced(stream, trial.conditions.rate_hz) if paced else stream
            learner = Learner(model, lambda: stream, partial(client.relearn, name), trial, self._geometry)
            return self._record("Learning", trial, learner, echo=True), learner, None

    def _learn_in_real_time(self, client: Client, name: str) -> tuple[Record, Learner, dict[str, int]]:
        trial, rate_hz = self._informed, self._trial.conditions.rate_hz
        with (
            client.realtime(name, joints=trial.robot.joints, rate_hz=rate_hz) as model,
            ThreadPoolExecutor(1) as aside,  # The loop must not wait for a call over HTTP.
        ):
            paced, relearn = Paced(model, rate_hz), partial(aside.submit, client.relearn, name)
            learner = Learner(paced, model.status, relearn, trial, self._geometry)
            record = self._record("Learning in real time", trial, learner, echo=True)
            status = model.status()
        counts = {key: getattr(status, key) for key in ("ticks", "misses", "drops", "reconnects")}
        return record, learner, {**counts, "late": paced.late}

    def _run_axis(self, client: Client, axis: Axis) -> Cogging:
        with (
            self._waiting("A linear motor with cogging, beside iterative learning control"),
            _borrowed_model(client, "motor-demo", axis.spec(), "learning") as name,
            client.stream(name) as stream,
        ):
            return Cogging(axis, run_model(axis, stream), run_rival(axis))

    def _rivals(self, new_model: ModelFactory) -> dict[str, Record]:
        records = {}
        rivals = {"lead and integral": tune_lead} if self._trial.command == "position" else tuners(new_model)
        for name, tune in rivals.items():
            if name != PD:
                with self._waiting(f"Tuning the rival: {name}"):
                    controller, settings = tune(replace(self._trial, push_nm=0))
                records[name] = self._record(name, self._trial, controller)
                records[name].settings = settings
        return records

    def _record(self, title: str, trial: Trial, controller: Feedforward, *, echo: bool = False) -> Record:
        """With `echo`, a log file gets a line for each cycle in place of the terminal's bar."""
        record, cycles = Record(), trial.cycles + bool(trial.push_nm)
        columns = TextColumn(title), BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")
        # Redrawn only between cycles: a drawing thread would take the GIL from the loop.
        with Progress(
            *columns,
            console=self._console,
            transient=True,
            auto_refresh=False,
            disable=not self._console.is_terminal,
        ) as progress:
            task = progress.add_task("", total=cycles)
            for cycle, trace in enumerate(map(Trace.as_measured, trial.traces(controller)), 1):
                record.add(trace)
                error = f"{trace.rms_mrad:.3g} mrad"
                progress.update(task, advance=1, description=error, refresh=True)
                if echo and progress.disable:
                    self._console.print(f"{title}: cycle {cycle} of {cycles}, {error}")
        return record

    @contextmanager
    def _waiting(self, title: str) -> Iterator[None]:
        if self._console.is_terminal:
            with self._console.status(title):
                yield
        else:
            self._console.print(title)
            yield


@contextmanager
def _borrowed_model(
    client: Client, prefix: str, spec: dict[str, Any], mode: Literal["learning", "shadow"]
) -> Iterator[str]:
    """A model under a name that nobody else uses, deleted afterwards. A dashboard follows each `demo`."""
    name = f"{prefix}-{secrets.token_hex(6)}"
    client.create(name, spec, mode=mode)
    try:
        yield name
    finally:
        with suppress(ConnectionLost, UnknownModel):  # These would hide the error that ended the run.
            client.delete(name)
