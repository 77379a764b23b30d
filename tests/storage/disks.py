"""Disks that fill up or lose power. An image is a folder as a dict from names to bytes or images."""

import os
import resource
import stat
from contextlib import contextmanager


@contextmanager
def full_disk(room=0, pid=0):
    """A limit on file size stands in for a full disk, and needs no privilege."""
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


class Disk:
    """Its `fsync` takes the place of the system's, and notes what would survive a power cut."""

    def __init__(self):
        self.synced = {}  # Inode -> a file's bytes, or a folder's names.
        self.held = []  # Open descriptors, so that no inode's number is used again.

    def fsync(self, descriptor):
        status = os.fstat(descriptor)
        self.held.append(os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY))
        if stat.S_ISDIR(status.st_mode):
            content = {entry.name: (entry.inode(), entry.is_dir()) for entry in os.scandir(descriptor)}
        else:
            content = os.pread(self.held[-1], status.st_size, 0)
        self.synced[status.st_ino] = content

    def after_power_cut(self, folder):
        return self._image(folder.stat().st_ino)

    def close(self):
        while self.held:
            os.close(self.held.pop())

    def _image(self, inode):
        return {
            name: self._image(child) if is_folder else self.synced.get(child, b"")
            for name, (child, is_folder) in self.synced.get(inode, {}).items()
        }


def after_kill(folder):
    return {path.name: after_kill(path) if path.is_dir() else path.read_bytes() for path in folder.iterdir()}


def unpack(image, target):
    target.mkdir()
    for name, content in image.items():
        if isinstance(content, dict):
            unpack(content, target / name)
        else:
            (target / name).write_bytes(content)
    return target
