"""Where the table in a text file starts and ends, and what separates its cells."""

import csv
import itertools
import re
import statistics
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from polars_regmetrics.sources.content import Content
from polars_regmetrics.sources.limits import check_cells
from polars_regmetrics.sources.options import Options
from polars_regmetrics.sources.wanted import Wanted, folded

TITLE_LINES = 100
"""The header must be among the first lines, this many."""
# The comma is late because it also turns up inside names and numbers.
_SEPARATORS = "\t;|,"
_ROWS_SEEN = 30
_MOST_NOTES = 10
_TAIL_BYTES = 65_536
_NOTE = re.compile(r"^[#*©(`]|: ")
_QUOTED_WORDS = re.compile(r'"[^"]*"( "[^"]*")+\s*')
_FIGURES = re.compile(r"[\d\s.,:/T+-]*")
_AMOUNT = re.compile(r"\W*\d[\d\W]*")


class Layout(NamedTuple):
    separator: str
    header: list[str]
    start: int
    """The byte at which the rows begin."""
    lines_above: int


def decoded(block: bytes, name: str, options: Options) -> str:
    try:
        if b"\0" in block:
            raise UnicodeError("it holds a NUL character")
        return block.decode("utf-8-sig")
    except UnicodeError as error:
        raise ValueError(
            f"{name} is not UTF-8 text ({error}); name its encoding, as in"
            f" {options.spelt('encoding', 'cp1252')} or {options.spelt('encoding', 'utf-16')}"
        ) from error


def find_layout(content: Content, wanted: Wanted, options: Options) -> Layout:
    """The header is the first line with all the wanted names, under whichever separator."""
    blocks = itertools.islice(content.blocks(0, content.size), 2)
    raw = list(itertools.islice(_lines(blocks), TITLE_LINES + _ROWS_SEEN))
    lines = [decoded(line, content.name, options) for line in raw]
    if not any(line.strip() for line in lines):
        raise ValueError(f"{content.name} is empty")
    separators = options.separator or "".join(s for s in _SEPARATORS if s in "".join(lines))
    check_cells(content.name, max(line.count(s) + 1 for line in lines for s in separators or " "))

    top, separator = _by_shape(lines, options.separator or separators + " ", options.no_header)
    if wanted.names and not options.no_header:
        top, separator = _by_names(lines, separators, wanted, (top, separator))
    header, n_lines = _row(lines, top, separator)
    if options.no_header:
        header, n_lines = [str(place) for place in range(len(header))], 0
    elif _has_row_names(lines[top:], header, separator, wanted):
        header = ["", *header]
    start = sum(map(len, raw[: top + n_lines])) or len(raw[0]) - len(raw[0].removeprefix(BOM_UTF8))
    return Layout(separator, [name.strip() for name in header], start, top + n_lines)


def find_end(content: Content, layout: Layout, options: Options) -> int:
    """The byte at which the footer begins, or by default any notes below the table."""
    start = max(content.size - _TAIL_BYTES, layout.start)
    raw = list(_lines([content.read(start, _TAIL_BYTES)]))[start > layout.start :]
    lines = [line.decode(errors="replace") for line in raw]
    filled = [i for i, line in enumerate(lines) if line.strip(f' \t\r\n"{layout.separator}')]
    n_cut = options.footer
    if n_cut is None:
        n_cut = _count_notes(lines, filled, layout)
        if not n_cut and len(filled) > 1 and _is_cut_off(lines, filled[-2], layout):
            raise ValueError(
                f"{content.name} ends in the middle of a row, at {lines[-1][:60]!r}; fetch the"
                f" whole file, or leave that row out with {options.spelt('footer', 1)}"
            )
    if n_cut > len(filled):
        raise ValueError(f"the footer of {content.name} can be {len(filled)} lines at most")
    return content.size - (sum(map(len, raw[filled[-n_cut] :])) if n_cut else 0)


def _lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    return (line[0] for block in blocks for line in re.finditer(b"[^\n]*\n|[^\n]+", block))


def _row(lines: list[str], top: int, separator: str) -> tuple[list[str], int]:
    """The cells of the row that begins at a line, and how many lines it takes."""
    reader = csv.reader(lines[top:], delimiter=separator, skipinitialspace=True)
    try:
        return next(reader, []), reader.line_num
    except csv.Error:
        return [], 1


def _cells(line: str, separator: str) -> list[str]:
    if '"' not in line and separator != " ":
        return [cell.strip() for cell in line.split(separator)]
    return _row([line.strip(" \r\n")], 0, separator)[0]


def _width(line: str, separator: str) -> int:
    """Without the empty cells at the end, with which spreadsheets pad a title."""
    if line.startswith(("# ", "sep=")):
        return 0
    line = line.rstrip(f" \r\n{separator}")
    return len(_cells(line, separator)) if line else 0


def _by_shape(lines: list[str], separators: str, no_header: bool) -> tuple[int, str]:
    """The first line that is as wide as the rows, under the separator that fits the most lines."""
    widths = {separator: [_width(line, separator) for line in lines] for separator in separators}

    def lines_fitted(separator: str) -> float:
        # Words are parted by spaces in any file.
        return sum(width > 1 for width in widths[separator]) / (2 if separator == " " else 1)

    top = [line for line in lines if line.strip()][:2]
    if any(all(mark in line for line in top) for mark in separators.strip(" ")):
        separators = separators.strip(" ")
    is_from_r = " " in separators and _QUOTED_WORDS.fullmatch(top[0])
    separator = " " if is_from_r else max(separators, key=lines_fitted)
    own = widths[separator]
    usual = statistics.median_low([width for width in own if width > 1] or [1])
    if no_header:
        usual = min(usual, 2)

    def is_header_from_r(i: int) -> bool:
        return _has_row_names(lines[i:], _cells(lines[i], separator), separator, Wanted())

    tops = (
        i for i, w in enumerate(own) if w >= usual or (1 < w == usual - 1 and is_header_from_r(i))
    )
    first, *others = [*itertools.islice(tops, 2)] or [0]
    # A title as wide as the table has an empty line below it, and then a line without figures.
    if not no_header and others[:1] == [first + 2] and not own[first + 1]:
        first = first if any(map(_is_figure, _cells(lines[others[0]], separator))) else others[0]
    return first, separator


def _is_figure(cell: str) -> bool:
    return bool(cell.strip() and _FIGURES.fullmatch(cell))


def _by_names(
    lines: list[str], separators: str, wanted: Wanted, by_shape: tuple[int, str]
) -> tuple[int, str]:
    """Where no line has all the names, the one that comes nearest gives the best message."""
    names = [folded(name).replace('"', '""') for name in wanted.names]
    likely = [
        i for i, line in enumerate(lines[:TITLE_LINES]) if any(n in folded(line) for n in names)
    ]
    candidates = [(top, s) for top in likely for s in separators if s in lines[top]]
    candidates += [by_shape, *((top, by_shape[1]) for top in likely if by_shape[1] == " ")]
    best = max(candidates, key=lambda candidate: wanted.found_in(_row(lines, *candidate)[0]))
    return best if wanted.found_in(_row(lines, *best)[0]) else by_shape


def _has_row_names(lines: list[str], header: list[str], separator: str, wanted: Wanted) -> bool:
    """R puts a distinct name before each row, which has no name in the header."""
    lines = [line for line in lines if line.strip()]
    rows = [_cells(line, separator) for line in itertools.takewhile(lines[0].__ne__, lines[1:])]
    if {*map(len, rows)} != {len(header) + 1} or len({row[0] for row in rows}) < len(rows):
        return False
    is_quoted = all(line.startswith('"') for line in lines)
    if any(row[-1] for row in rows):  # an unquoted comma or space may be part of a cell
        return is_quoted or separator not in ", "
    # The surplus cell may instead be the nothing after a separator that ends each row.
    is_numbered = all(row[0] == str(number) for number, row in enumerate(rows, 1))
    return is_quoted and is_numbered and not wanted.found_in(header[-1:])


def _count_notes(lines: list[str], filled: list[int], layout: Layout) -> int:
    """A note is prose in the first cell. A line that could be a row with gaps is kept."""

    def is_prose(line: str) -> bool:
        first, *others = _cells(line, layout.separator) or [""]
        is_alone = not any(map(_is_figure, others) if _NOTE.search(first) else others)
        is_full_row = len(others) + 1 >= len(layout.header) and re.search(r"\d", "".join(others))
        is_amount = _is_figure(first) or _AMOUNT.fullmatch(first)
        return is_alone and not is_full_row and not is_amount and line.count('"') % 2 == 0

    below = list(itertools.takewhile(lambda i: is_prose(lines[i]), reversed(filled)))[::-1]
    rows = filled[: len(filled) - len(below)]
    if not rows or len(layout.header) < 2 or len(below) > _MOST_NOTES:
        return 0
    keys = [lines[i].lstrip('" ') for i in rows] if below else []
    for place, i in enumerate(below):
        first, *others = _cells(lines[i], layout.separator)
        is_set_off = i - 1 not in filled and (len(rows) < 2 or rows[-1] - rows[-2] == 1)
        is_sentence = not others and first.count(" ") >= (1 if lines[i].endswith("\n") else 2)
        is_marked = _NOTE.search(first) and not any(map(_NOTE.search, keys[-_ROWS_SEEN:]))
        if (is_set_off or is_sentence or is_marked) and not any(k.startswith(first) for k in keys):
            return len(below) - place
    return 0


def _is_cut_off(lines: list[str], previous: int, layout: Layout) -> bool:
    """Whether the last line has no end, and fewer cells than the header and the row before."""
    last, before = (len(_cells(lines[i], layout.separator)) for i in (-1, previous))
    is_open = bool(lines[-1].strip()) and not lines[-1].endswith("\n")
    return is_open and last < len(layout.header) <= before and lines[-1].count('"') % 2 == 0
