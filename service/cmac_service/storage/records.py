"""The bytes of a journal file. All numbers are little-endian.

    file   = b"CMACJRNL", version: u32, generation: u64, check: u32, then any number of records
    record = kind: u32, length: u32, CRC-32 of the content: u32, check: u32, content

Each `check` is the CRC-32 of the fields before it, continued from the previous `check`. So a record is valid
only in its own place in its own file, and a damaged length is never taken for a torn tail.
"""

import struct
import zlib
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from cmac_client.errors import BadFile, NewerFormat

MAGIC = b"CMACJRNL"
VERSION = 3  # The one that is written. Every earlier one is read.

_OPENING = struct.Struct("<8sIQ")
_HEADING = struct.Struct("<III")
_CHECK = struct.Struct("<I")
_SECTOR = 512  # Bytes: the least that a disk writes whole.


class Kind(IntEnum):
    """What a record holds. `replay.py` has each content's format."""

    UPDATE_V1 = 1
    SAMPLES_V1 = 2
    MODE_V1 = 3
    SEAL = 4  # The next generation's snapshot was taken here, and its journal goes on from here.
    UPDATE = 5
    SAMPLES_V2 = 6
    SAMPLES = 7
    LOOP = 8  # It teaches the weights nothing.


class TornTail(Exception):
    """The file ends in a write that a kill or a power cut interrupted."""


class Record(NamedTuple):
    """Made by `Record.of`. Its content must not change afterwards."""

    kind: int
    content: bytes | memoryview
    crc: int

    @classmethod
    def of(cls, kind: int, content: bytes | memoryview = b"") -> Self:
        """The one step whose time grows with the content. It releases the GIL."""
        content = memoryview(content).cast("B")
        return cls(kind, content, zlib.crc32(content))


class Encoder:
    """Gathers one file's bytes until they are taken. It copies no content."""

    def __init__(self, generation: int) -> None:
        self.pending_bytes = 0
        self._pending: list[bytes | memoryview] = []
        self._check = 0
        self._add_checked(_OPENING.pack(MAGIC, VERSION, generation))

    def add(self, record: Record) -> int:
        """Add one record, and return its size in bytes."""
        self._add_checked(_HEADING.pack(record.kind, len(record.content), record.crc))
        self._pending.append(record.content)
        size = _HEADING.size + _CHECK.size + len(record.content)
        self.pending_bytes += size
        return size

    def take(self) -> list[bytes | memoryview]:
        """The pieces gathered since the last call."""
        taken, self._pending, self.pending_bytes = self._pending, [], 0
        return taken

    def _add_checked(self, fields: bytes) -> None:
        self._check = zlib.crc32(fields, self._check)
        self._pending.append(fields + _CHECK.pack(self._check))


def read_records(path: Path, generation: int) -> Iterator[tuple[int, bytes]]:
    """Each record's kind and content. Raises `TornTail` or `BadFile` after the last good one."""
    size = path.stat().st_size
    with path.open("rb") as file:
        fields, check = _read_checked(file, _OPENING.size, 0)
        magic, version, found = _OPENING.unpack(fields)
        if magic == MAGIC and version > VERSION:
            raise NewerFormat(
                f"{path.name} has format version {version}, and this release reads up to version "
                f"{VERSION}; upgrade cmac-service"
            )
        if (magic, found) != (MAGIC, generation) or version < 1:
            raise BadFile("it is not the journal of this snapshot")
        while file.tell() < size:
            fields, check = _read_checked(file, _HEADING.size, check)
            kind, length, crc = _HEADING.unpack(fields)
            if length > size - file.tell():
                raise TornTail
            content = file.read(length)
            if zlib.crc32(content) != crc:
                raise _bad_checksum(file, length)
            yield kind, content


def _read_checked(file: BinaryIO, size: int, previous: int) -> tuple[bytes, int]:
    data = file.read(size + _CHECK.size)
    if len(data) < size + _CHECK.size:
        raise TornTail
    check = zlib.crc32(data[:size], previous)
    if data[size:] != _CHECK.pack(check):
        raise _bad_checksum(file, len(data))
    return data[:size], check


def _bad_checksum(file: BinaryIO, size: int) -> Exception:
    """For the `size` bytes just read.

    A power cut can leave a file's new length without its content, which then reads as zeros to the end. A
    good record may end in zeros too, so the last one is torn only if they fill its part of the last sector.
    """
    end = file.tell()
    is_last = not file.read(1)
    file.seek(max(end - size, (end - 1) // _SECTOR * _SECTOR) if is_last else end - _CHECK.size)
    while block := file.read(2**20):
        if block.strip(b"\0"):
            return BadFile(f"the checksum of the bytes before {end} does not match")
    return TornTail()
