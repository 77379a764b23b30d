"""Records that name their joints, as `JointState` messages do: any order, and several senders on a topic."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from cmac_service.logs.cells import to_numbers
from cmac_service.logs.roles import role_of
from cmac_service.logs.source import Floats, Indices, Observer, Source

FIELDS = ("position", "velocity", "effort")
_NAME = re.compile(r"(?i)(.*[./])?((joint_?)?names?[_\[]?0\]?|joint(_?name)?)")
_INDEX = r"[_\[]?\d*\]?$"
_WORD = r"[^\d\s+.\-{0}][^{0}]*"  # A cell that starts unlike a number; {0} is the separator.


class Block(NamedTuple):
    """Records that list the same joints in the same order."""

    joints: tuple[str, ...]
    lines: Indices
    columns: dict[str, Floats]


def by_sender(label: str, record: str, blocks: Iterable[Block]) -> list[tuple[list[str], Source]]:
    """The joints and the table of each sender, the largest first. Each has a clock of its own."""
    senders: list[list[Block]] = []
    for block in blocks:
        same = [s for s in senders if any(set(block.joints) & set(other.joints) for other in s)]
        senders += [] if same else [[]]
        (same or senders)[-1].append(block)
    found = [_merged(label, record, sender) for sender in senders]
    found.sort(key=lambda pair: -len(pair[0]))
    for joints, source in found[1:]:
        source.label += f" ({joints[0]})"
    return found


def _merged(label: str, record: str, blocks: list[Block]) -> tuple[list[str], Source]:
    names = list(dict.fromkeys(name for block in blocks for name in block.columns))
    lines = np.concatenate([block.lines for block in blocks])
    order = np.argsort(lines, kind="stable")

    def read(numbers: Sequence[int], lenient: Collection[int] = ()) -> list[Floats]:
        def part(block: Block, name: str) -> Floats:
            return block.columns[name] if name in block.columns else np.full(len(block.lines), np.nan)

        return [np.concatenate([part(block, names[n]) for block in blocks])[order] for n in numbers]

    joints = list(dict.fromkeys(joint for block in blocks for joint in block.joints))
    return joints, Source(label, names, read, record=record, lines=lines[order])


class Header(NamedTuple):
    """Of text whose rows hold some cells, then the joints' names, then each field for every joint."""

    lines: int
    separator: str
    names: list[str]
    lead: int
    """Cells before the joints' names."""
    fields: dict[str, list[str]]


def find_header(head: list[str]) -> Header | None:
    """As `rostopic echo -p` writes, `ros2 topic echo --csv` with no header, or a row for each joint."""
    if bare := re.fullmatch(rf"\d+,\d+,[^,]*,((?:{_WORD.format(',')},)+)([-\d.e,na]+)\s*", "".join(head[:1])):
        count, cells = bare[1].count(","), len(bare[2].strip(",").split(","))
        if cells in (count, 2 * count, 3 * count) and count > 1:
            kinds = ("name", *FIELDS[: cells // count])
            listed = [f"{stem}{n}" for stem in kinds for n in range(count)]
            head = [",".join(["stamp.sec", "stamp.nanosec", "frame_id", *listed])]
    for number, line in enumerate(head[:20]):
        separator = max(",;\t", key=line.count)
        names = [cell.strip(' "\n') for cell in line.rstrip(f"{separator}\n").split(separator)]
        for lead in (n for n, name in enumerate(names) if _NAME.fullmatch(name)):
            stems: dict[str, list[str]] = {}
            for name in names[lead:]:
                stems.setdefault(re.split(r"[./]", re.sub(_INDEX, "", name))[-1], []).append(name)
            (_, listed), *fields = stems.items()
            if any(role_of(f)[0] is not None for f, _ in fields) and {len(c) for _, c in fields} == {
                len(listed)
            }:
                return Header(0 if bare else number + 1, separator, names, lead, dict(fields))
    return None


def read_joint_rows(
    label: str, header: Header, pieces: Iterator[tuple[int, str]], observer: Observer
) -> list[Source]:
    """Columns are `joint.field`. For the largest senders the header's names choose them too."""
    blocks: list[Block] = []
    faulty: list[int] = []
    for first, text in pieces:
        blocks += _blocks(header, first, text, faulty)
    if faulty:
        observer.note(
            f"{label}: left out {len(faulty)} lines that lack cells, the first at line {min(faulty)}"
        )
    senders = by_sender(label, "line", blocks)
    for joints, source in senders:
        for field, names in header.fields.items() if len(joints) == len(senders[0][0]) else ():
            for n, joint in enumerate(joints):
                alias = re.sub(r"0(?=\]?$)", str(n), names[0])
                source.aliases[source.names.index(f"{joint}.{field}")] = alias
    return [source for _, source in senders]


def _blocks(header: Header, first: int, text: str, faulty: list[int]) -> Iterator[Block]:
    mark, lead = header.separator, header.lead
    line = pl.col("line")
    rows = pl.DataFrame({"line": text.replace('"', "").split("\n")}).with_row_index("number", first)
    rows = rows.filter(line.str.contains(r"\d") & ~line.str.starts_with(header.names[0])).with_columns(
        joints=line.str.extract(rf"^(?:[^{mark}]*{mark}){{{lead}}}((?: *{_WORD.format(mark)}{mark})+)"),
        cells=line.str.strip_chars_end(f"{mark} ").str.split(mark),
    )
    for (listed, width), part in rows.group_by("joints", pl.col("cells").list.len(), maintain_order=True):
        joints = tuple(name.strip() for name in (listed or "").split(mark)[:-1])
        count, start = len(joints), lead + len(joints)
        if (
            not joints
            or width == start
            or (width - start) % count
            or width > start + count * len(header.fields)
        ):
            faulty += part["number"].to_list()
            continue
        places = dict(zip(header.names, range(start), strict=False))
        for f, field in enumerate(header.fields):
            places |= {f"{joint}.{field}": start + f * count + n for n, joint in enumerate(joints)}
        cells = {name: part["cells"].list.get(n, null_on_oob=True) for name, n in places.items()}
        decimal = "," if mark != "," and "," in text else "."
        columns = {name: to_numbers(values, decimal)[0] for name, values in cells.items()}
        yield Block(joints, part["number"].to_numpy().astype(np.intp), columns)
