"""Threads that do their jobs whether or not anyone still waits for them."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from cmac_client.errors import UnknownModel

T = TypeVar("T")


def on_own_thread(name: str, job: Callable[[], T]) -> Future[T]:
    """For a job that takes long, or waits for memory. In a pool it would hold up others, and the exit."""
    outcome, run = _deferred(job)
    threading.Thread(target=run, name=name, daemon=True).start()
    return outcome


def _deferred(job: Callable[[], T]) -> tuple[Future[T], Callable[[], None]]:
    """A future that cannot be cancelled, and the call that runs the job and settles it."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(job())
        except Exception as error:
            outcome.set_exception(error)

    return outcome, run


class Worker:
    """One thread, which does its jobs in order. It starts with the first job."""

    def __init__(self, role: str, model_name: str) -> None:
        self._thread, self._model_name = ThreadPoolExecutor(1, f"{role} {model_name}"), model_name

    def submit(self, job: Callable[[], T]) -> Future[T]:
        """The future cannot be cancelled: a caller that gives up must not take back a write."""
        outcome, run = _deferred(job)
        try:
            self._thread.submit(run)
        except RuntimeError:
            raise UnknownModel(f"the model {self._model_name!r} was closed") from None
        return outcome

    def close(self) -> None:
        """Finish the jobs, and refuse any more."""
        self._thread.shutdown()
