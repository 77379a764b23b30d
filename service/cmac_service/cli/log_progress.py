"""Notes and progress on stderr, which leaves stdout to the result."""

from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from cmac_service.logs.source import Observer


class ConsoleObserver(Observer):
    """A moving bar on a terminal; elsewhere one line for each stage."""

    def __init__(self) -> None:
        super().__init__()
        self._console = Console(stderr=True, soft_wrap=True)
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.completed:,}"),
        )
        hidden = not self._console.is_terminal
        self._bar = Progress(
            *columns, TimeElapsedColumn(), console=self._console, transient=True, disable=hidden
        )
        self._stage = "Opening"
        self._task = self._bar.add_task(self._stage, total=None)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.stop()

    def note(self, text: str) -> None:
        super().note(text)
        self._console.print(Text.assemble(("note: ", "yellow"), text))

    def progress(self, stage: str, done: int, total: int | None = None) -> None:
        if stage != self._stage:
            self._bar.remove_task(self._task)
            self._stage, self._task = stage, self._bar.add_task(stage, total=total)
            if self._bar.disable:
                self._console.print(Text(f"{stage}..."))
        self._bar.update(self._task, completed=done)
