"""A client's calls for snapshots and model files."""

import os
from pathlib import Path

from cmac_client.endpoint import model_path
from cmac_client.rest import Json, Rest

FilePath = str | os.PathLike[str]


class SnapshotCalls:
    """The part of `Client` that saves, restores, downloads and uploads."""

    _rest: Rest

    def save(self, model: str, name: str | None = None) -> Json:
        """Save the model now; with a `name`, as a checkpoint that is kept."""
        return self._rest.model("POST", model, "snapshots", body=None if name is None else {"name": name})

    def snapshots(self, name: str) -> list[Json]:
        return list(self._rest.model("GET", name, "snapshots")["snapshots"])

    def restore(self, name: str, snapshot: str) -> Json:
        """Roll the model back, exactly."""
        return self._rest.model("POST", name, "snapshots", snapshot, "restore")

    def delete_snapshot(self, name: str, snapshot: str) -> None:
        self._rest.model("DELETE", name, "snapshots", snapshot)

    def download(self, name: str, path: FilePath, snapshot: str = "latest") -> None:
        """Write a file that `Model.load` reads. "latest" is the model as it is now."""
        content = self._rest.send("GET", model_path(name, "snapshots", snapshot))
        partial = Path(f"{os.fspath(path)}.partial")
        partial.write_bytes(content)
        partial.replace(path)

    def upload(self, model: str, path: FilePath, name: str = "uploaded", *, restore: bool = False) -> None:
        """Store a file as the checkpoint `name`, and make the model from it if it does not exist."""
        route = model_path(model, "snapshots", name)
        self._rest.send("PUT", route, Path(path).read_bytes(), "application/octet-stream")
        if restore:
            self.restore(model, name)
