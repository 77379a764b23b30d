"""What the page receives: JSON, then tables as they lie in memory, which cost a copy and no formatting.

    u32 length of the JSON │ the JSON │ each table's numbers, row by row, little-endian

The JSON's `tables` gives each table's name, bytes per number, rows and columns. `static/packets.js` reads it.
"""

from typing import Any

from numpy.typing import NDArray

from cmac_service.api.replies import dumps


def pack(kind: str, fields: dict[str, Any], **tables: NDArray[Any]) -> bytes:
    """One packet. Each table has two dimensions, and floats of 4 or 8 bytes."""
    shapes = [[name, table.itemsize, *table.shape] for name, table in tables.items()]
    head = dumps({"kind": kind, **fields, "tables": shapes})
    return b"".join([len(head).to_bytes(4, "little"), head, *(table.tobytes() for table in tables.values())])
