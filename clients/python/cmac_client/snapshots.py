"""A client's calls for snapshots and model files."""

import json
import os
from pathlib import Path
from urllib.parse import urlencode

from cmac_client.endpoint import model_path
from cmac_client.rest import Json, Rest

FilePath = str | os.PathLike[str]


class SnapshotCalls:
    """The part of `Client` that saves, restores, downloads and uploads."""

    _rest: Rest

    def save(self, model: str, name: str | None = None, *, overwrite: bool | str = True) -> Json:
        """Save the model now; with a `name`, as a checkpoint that is kept. Returns its entry in `snapshots`.

        With `overwrite=False`, a name that is taken raises `Conflict`. With an entry's `id`, only that
        content is replaced.
        """
        body = {"name": name} | ({} if overwrite is True else {"overwrite": overwrite})
        return self._rest.model("POST", model, "snapshots", body=None if name is None else body)

    def snapshots(self, name: str) -> list[Json]:
        """Each one's `name`, `kind`, `id`, `samples`, `time` (s since 1970) and `bytes`, oldest first."""
        return list(self._rest.model("GET", name, "snapshots")["snapshots"])

    def restore(self, name: str, snapshot: str, *, id: str | None = None) -> Json:
        """Roll the model back, exactly, and return its status.

        With the `id` that `snapshots` listed, a snapshot that has changed since raises `Conflict`.
        """
        body = None if id is None else {"id": id}
        return self._rest.model("POST", name, "snapshots", snapshot, "restore", body=body)

    def delete_snapshot(self, name: str, snapshot: str) -> None:
        """Delete a checkpoint for good."""
        self._rest.model("DELETE", name, "snapshots", snapshot)

    def download(self, name: str, path: FilePath, snapshot: str = "latest") -> None:
        """Write a file that `Model.load` reads. "latest" is the model as it is now."""
        content = self._rest.send("GET", model_path(name, "snapshots", snapshot))
        partial = Path(f"{os.fspath(path)}.partial")
        partial.write_bytes(content)
        partial.replace(path)

    def upload(
        self,
        model: str,
        path: FilePath,
        name: str = "uploaded",
        *,
        restore: bool = False,
        mode: str | None = None,
    ) -> None:
        """Store a file as the checkpoint `name`. With `restore`, also switch the model to it.

        If the model does not exist, it is made from the file, in the file's mode or with `mode="shadow"`
        in shadow mode. A model that exists keeps its mode.
        """
        route = model_path(model, "snapshots", name) + (
            "" if mode is None else f"?{urlencode({'mode': mode})}"
        )
        stored = self._rest.send("PUT", route, Path(path).read_bytes(), "application/octet-stream")
        if restore:
            self.restore(model, name, id=json.loads(stored).get("id"))
