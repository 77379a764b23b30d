"""Work out from a text file's first lines where its table starts and how it is written."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from cmac_client.errors import BadFile
from cmac_service.logs.reading.cells import decimal_marks, is_number, is_word
from cmac_service.logs.source import numbered

SPACES = " "  # As a separator: any run of spaces and tabs.
COMMENT = ("#", "%", "//")
_SEPARATORS = ("\t", ";", ",", "|", SPACES)
_SPACED_CELL = re.compile(r'"[^"]*"|\S+(?: [\[(]\S*[\])])?')  # "time [s]" is one cell.
_UNIT = re.compile(r"(?i)|-|[\[(].*[\])]|([mnuµk]?(s|sec|m|rad|a|v|n[·* ]?m?|g)|deg|°c?|%|hz|rpm)(/s.{0,2})?")

Row = list[str]


@dataclass
class TableFormat:
    separator: str
    decimal: str
    start: int
    """Lines before the first row."""
    names: list[str]
    units: dict[int, str]
    numeric: list[int]
    """The columns that hold numbers in the first rows."""


def find_layout(label: str, lines: list[str], decimal: str | None) -> TableFormat:
    """`lines` are the file's first few hundred; `decimal` overrides what they suggest."""
    filled = [number for number, line in enumerate(lines) if line.strip(" \t\n,;|")]
    table = [n for n in filled if not lines[n].lstrip().startswith(COMMENT)]
    late = [lines[n] for n in table[len(table) // 2 :]][-50:]  # Past any title and header.
    separator = max(_SEPARATORS, key=lambda mark: _numeric_share([split(line, mark) for line in late]))
    sample = [row for line in late if any(map(is_number, row := split(line, separator)))]
    if not sample:
        first = f"; it begins {lines[filled[0]].strip()[:60]!r}" if filled else "; it is empty"
        raise BadFile(f"{label} has no rows of numbers{first}")
    width = Counter(map(len, sample)).most_common(1)[0][0]
    sample = [row for row in sample if len(row) == width]
    numeric = [
        c
        for c in range(width)
        if sum(is_number(row[c]) for row in sample) > sum(is_word(row[c]) for row in sample)
    ]

    def is_record(number: int) -> bool:
        row = split(lines[number], separator)
        cells = [row[c] for c in numeric if c < len(row)]
        numbers = sum(map(is_number, cells))
        return 2 * len(row) > width and numbers > sum(map(is_word, cells)) and not _counts_columns(row)

    records = list(islice(filter(is_record, table), 2))  # A header may stand after a stray first one.
    if not records:
        raise BadFile(f"{label} has no rows of numbers with a common layout")
    header = _find_header(
        lines, [n for n in filled if n < records[-1] and n not in records], separator, sample
    )
    start = records[0] if header is None else header[0] + 1
    if header is None:
        _check_no_header(label, lines, [n for n in table if n < start], separator, width)
    names, units = ([] if header is None else header[1]), {}
    for number in (n for n in filled if start <= n < records[0]):
        row = _header_cells(lines[number], separator)
        if _are_units(row):
            units, start = {c: unit.strip("[]()") for c, unit in enumerate(row) if unit}, number + 1
    fallback = numbered("column", max(width, len(names)))
    names = [name or other for name, other in zip(names + [""] * len(fallback), fallback, strict=False)]
    last = sorted(islice(filter(is_record, reversed(table)), 200))
    cells = [cell for n in last for cell in split(lines[n], separator)]
    return TableFormat(separator, decimal or _decimal(label, cells, separator), start, names, units, numeric)


def split(line: str, separator: str) -> Row:
    if separator == SPACES:
        return [cell.strip('"') for cell in _SPACED_CELL.findall(line)]
    cells = next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _numeric_share(rows: list[Row]) -> tuple[float, int]:
    """The right separator leaves the most cells that are numbers."""
    numbers = sum(is_number(cell) for row in rows for cell in row)
    words = sum(is_word(cell) for row in rows for cell in row)
    return numbers / max(1, numbers + words), numbers


def _counts_columns(row: Row) -> bool:
    """The header 0,1,2,… of a table saved without names."""
    cells = row[1:] if row[:1] == [""] else row
    return len(cells) > 3 and cells == [str(number) for number in range(len(cells))]


def _are_units(row: Row) -> bool:
    stated = [cell for cell in row if cell]
    return all(map(_UNIT.fullmatch, row)) and (len(set(stated)) < len(stated) or max(map(len, row)) > 1)


def _header_cells(line: str, separator: str) -> Row:
    row = split(re.sub(r"^ *(#+|%+(?=\s)|//) ?", "", line), separator)
    while row and not row[-1]:
        row.pop()
    return [re.sub(r"[\x00-\x1f\x7f]", " ", cell) for cell in row] or [""]


def _find_header(
    lines: list[str], above: list[int], separator: str, sample: list[Row]
) -> tuple[int, Row] | None:
    """Of the lines of words above the records, the last with the most different names."""
    width = len(sample[0])
    used = width if any(row[-1] for row in sample) else width - 1
    best, most = None, 0
    for number in above:
        readings = [_header_cells(lines[number], mark) for mark in (separator, ",", "\t")]
        readings.append(re.split(r"\s{2,}", lines[number].strip("#% \n")))
        if separator != SPACES and separator in lines[number]:
            # Separators at the ends of lines come and go, and a spreadsheet omits a row's last empty cells.
            fitting = readings[:1] if len(split(lines[number], separator)) >= used else []
        else:
            fitting = [row for row in readings if len(row) == width]
        for row in fitting[:1]:
            names = len({cell for cell in row if is_word(cell) or _counts_columns(row)})
            if (
                2 * names >= width
                and names >= max(most, min(2, width))
                and not (best and (_are_units(row) or row == best[1]))
            ):
                best, most = (number, row), names
    return best


def _check_no_header(label: str, lines: list[str], above: list[int], separator: str, width: int) -> None:
    """A line of names that does not fit the rows would shift every name, or hide split decimal commas."""
    row = _header_cells(lines[above[-1]], separator) if above and separator != SPACES else []
    if len(row) > 1 and width <= 2 * len(set(row)) and len(row) < width and all(map(is_word, row)):
        commas = "; if the commas are decimal too, save it with semicolons" if separator == "," else ""
        raise BadFile(
            f"{label}, line {above[-1] + 1}: {len(row)} names, but the rows have {width} cells{commas}"
        )


def _decimal(label: str, cells: list[str], separator: str) -> str:
    marks = decimal_marks(cells)
    if len(marks) == 1:
        return marks.pop()
    comma = next((cell for cell in cells if "," in cell and is_number(cell) and ":" not in cell), None)
    if comma is None:
        return "."
    if marks:
        raise BadFile(f"{label} has both decimal points and decimal commas, as in {comma!r}; use one of them")
    if separator == ";":
        return ","
    raise BadFile(f"{label}: the comma in {comma!r} may mark decimals or thousands; give --decimal , or .")
