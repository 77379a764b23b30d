"""Run one trial with PD alone, with the rivals, and with a model that learns on a server."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from arm_demo.outcome import Outcome, Record
from arm_demo.pacing import Paced
from arm_demo.rivals import FeedbackOnly
from arm_demo.simulation import Feedforward
from arm_demo.trial import Trial
from arm_demo.tuning import PD, ModelFactory, tuners
from cmac_client import Client
from cmac_client.errors import ConnectionLost, UnknownModel


class Demo:
    def __init__(self, trial: Trial, console: Console) -> None:
        self._trial, self._console = trial, console

    def run(
        self,
        connect: Callable[[], Client],
        *,
        realtime: bool = False,
        watch: bool = False,
        compare_with: ModelFactory | None = None,
    ) -> Outcome:
        """`connect` waits for the server. `compare_with` makes the LMS rival's model, and adds all rivals."""
        trial, rate_hz = self._trial, self._trial.conditions.rate_hz
        alone = self._record("PD alone", FeedbackOnly())
        if any(map(trial.saturates, alone.traces)):
            self._console.print(
                "note: even with PD alone the motors reach their limits; try less load or delay"
            )
        with self._waiting("Waiting for the server (its first start compiles for some seconds)"):
            client = connect()
        with client, _borrowed_model(client, trial.robot.spec(rate_hz)) as name:
            if watch:
                self._console.print(f"Dashboard: {client.url}/#{name}")
            counts = None
            if realtime:
                learning, counts = self._learn_in_real_time(client, name)
            else:
                with client.stream(name) as stream:
                    learning = self._record(
                        "Learning", Paced(stream, rate_hz) if watch else stream, echo=True
                    )
            status = client.status(name)
        rivals = self._rivals(compare_with) if compare_with else {}
        return Outcome(trial, alone, learning, rivals, status, counts)

    def _learn_in_real_time(self, client: Client, name: str) -> tuple[Record, dict[str, int]]:
        rate_hz = self._trial.conditions.rate_hz
        with client.realtime(name, joints=self._trial.robot.joints, rate_hz=rate_hz) as model:
            paced = Paced(model, rate_hz)
            record = self._record("Learning in real time", paced, echo=True)
            status = model.status()
        counts = {key: getattr(status, key) for key in ("ticks", "misses", "drops", "reconnects")}
        return record, {**counts, "late": paced.late}

    def _rivals(self, new_model: ModelFactory) -> dict[str, Record]:
        records = {}
        for name, tune in tuners(new_model).items():
            if name != PD:
                with self._waiting(f"Tuning the rival: {name}"):
                    controller, settings = tune(self._trial)
                records[name] = self._record(name, controller)
                records[name].settings = settings
        return records

    def _record(self, title: str, controller: Feedforward, *, echo: bool = False) -> Record:
        """With `echo`, a log file gets a line for each cycle in place of the terminal's bar."""
        record, cycles = Record(), self._trial.cycles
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
            for cycle, trace in enumerate(self._trial.traces(controller), 1):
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
def _borrowed_model(client: Client, spec: dict[str, Any]) -> Iterator[str]:
    """A model under a name that nobody else uses, deleted afterwards."""
    name = f"demo-{secrets.token_hex(6)}"
    client.create(name, spec)
    try:
        yield name
    finally:
        with suppress(ConnectionLost, UnknownModel):  # These would hide the error that ended the run.
            client.delete(name)
