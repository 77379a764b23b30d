"""A disk that stops answering is reported, and keeps no caller waiting. The robot can still be stopped."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from cmac_client import Client
from cmac_client.errors import StorageError
from support.oracles.closed_form import paper_spec
from support.plants.torque_arms import rods
from support.rigs.servers import Server, patched
from support.rigs.torque_trials import Rig
from support.rigs.waiting import eventually

HANGING = """
    import os, time
    from cmac_service.hosting import hosted
    from cmac_service.storage import hangs, store

    def hanging(name, call):
        def wait_and_call(*arguments, **keywords):
            flag = os.path.join(os.path.dirname(__file__), name)
            while os.path.exists(flag) and not str(arguments[0]).startswith("/proc"):
                time.sleep(0.01)
            return call(*arguments, **keywords)
        return wait_and_call

    hosted.STORE_MODE_S, hangs.HANG_S, store.REPLACE_S = 0.5, 0.5, 0.1
    for name in ("fsync", "link", "listdir"):
        setattr(os, name, hanging(name, getattr(os, name)))
"""


def start(folder, *flags):
    return Server(folder / "data", *flags, launcher=patched(folder / "launcher.py", HANGING))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with start(tmp_path_factory.mktemp("hanging")) as running:
        yield running


@pytest.fixture
def name(client, create):
    """A model with the checkpoint `good` of one sample, and two samples since."""
    name = create(paper_spec(1))
    client.update(name, [0.5], [1])
    client.save(name, "good")
    client.update(name, [[0.5], [0.5]], [[9], [9]])
    return name


def health(server):
    return httpx.get(f"{server.url}/healthz", trust_env=False).json()


@contextmanager
def hanging(server, call):
    (flag := server.data.parent / call).touch()
    try:
        yield
    finally:
        flag.unlink()
        eventually(lambda: health(server)["status"] == "ok", pause=0.02)


def test_health_the_alert_and_the_status_say_so_until_it_answers_again(server, client, name):
    with hanging(server, "fsync"):
        client.update(name, [0.5], [1])
        eventually(lambda: health(server)["status"] == "degraded", pause=0.02)
        assert [(it["kind"], it["model"]) for it in health(server)["problems"]] == [("storage", name)]
        assert "\ncmac_problems 1.0\n" in httpx.get(f"{server.url}/metrics", trust_env=False).text
        assert "has not answered" in client.status(name)["storage"]["failure"]
    assert client.save(name)["samples"] == 4


def test_a_rollback_takes_effect_at_once_and_is_stored_later(server, client, name):
    with hanging(server, "fsync"):
        for _ in range(2):
            with pytest.raises(StorageError, match="is in effect"):
                client.restore(name, "good")
        assert client.predict(name, [0.5]) == pytest.approx(1, abs=0.01)
        client.update(name, [0.5], [1])
        assert "good" in [snapshot["name"] for snapshot in client.snapshots(name)]
        with pytest.raises(StorageError, match="not been written yet"):
            client.restore(name, "undo")
    client.delete(name)
    assert client.recover(name)["samples"] == 2
    assert client.restore(name, "undo")["samples"] == 3


@pytest.mark.parametrize("call", ["link", "listdir"])
def test_a_rollback_that_cannot_read_its_file_is_refused_and_never_happens_later(server, client, name, call):
    with hanging(server, call), pytest.raises(StorageError, match="nothing was done"):
        client.restore(name, "good")
    assert client.save(name)["samples"] == 3
    assert client.restore(name, "good")["samples"] == 1


def test_calls_that_must_write_are_refused_and_leave_no_trace(server, client, name, tmp_path):
    client.download(name, file := tmp_path / "file")
    with hanging(server, "fsync"):
        with pytest.raises(StorageError, match="goes on"):
            client.save(name, "first")
        for call, *arguments in [
            (client.save, name, "second"),
            (client.reset, name),
            (client.delete, name),
            (client.delete_snapshot, name, "good"),
            (client.download, name, file),
            (client.upload, name, file, "third"),
            (client.create, "other", paper_spec(1)),
        ]:
            with pytest.raises(StorageError, match="nothing was done"):
                call(*arguments)
        assert client.create(name, paper_spec(1))["samples"] == 3
    client.save(name, "last")
    assert {it["name"] for it in client.snapshots(name) if it["kind"] == "checkpoint"} == {
        "good",
        "first",
        "last",
    }
    assert [(model["name"], model["samples"]) for model in client.models()] == [(name, 3)]


def test_relearn_says_that_it_is_not_stored(server, client, create):
    name = create(Rig(rods()).model().spec.model_dump(mode="json"))
    with hanging(server, "fsync"), pytest.raises(StorageError, match="relearns, but a restart"):
        client.relearn(name)
    client.relearn(name)


def test_many_callers_that_wait_for_it_do_not_silence_the_alert(server, client, name):
    with hanging(server, "listdir"), ThreadPoolExecutor(80) as threads:
        for listing in [threads.submit(client.snapshots, name) for _ in range(80)]:
            assert isinstance(listing.exception(60), StorageError)
        assert "\ncmac_problems 1.0\n" in httpx.get(f"{server.url}/metrics", trust_env=False).text


def test_it_holds_up_neither_shadow_nor_the_exit(tmp_path):
    with start(tmp_path, "--grace", "1") as server, Client(server.url, "") as client:
        client.create("m", paper_spec(1))
        (tmp_path / "fsync").touch()
        with pytest.raises(StorageError, match="is now in the mode 'shadow'"):
            client.shadow("m")
        assert client.status("m")["mode"] == "shadow"
        assert server.stop() == 3
        assert "could not save all of 'm'" in server.log()
