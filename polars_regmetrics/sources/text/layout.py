"""Where the table in a text file starts, and what separates its cells."""

import csv
import itertools
import re
import statistics
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from polars_regmetrics.sources.content import Content
from polars_regmetrics.sources.limits import check_cells
from polars_regmetrics.sources.options import Options
from polars_regmetrics.sources.wanted import Wanted, folded

TITLE_LINES = 100
"""The header must be among the first lines, this many."""
# The comma is late because it also turns up inside names and numbers.
_SEPARATORS = "\t;|,"
_ROWS_SEEN = 30
_FIGURE = re.compile(r"(?i)\W*(\d[\d\W]*(?:[te][\d\W]+)?|nan|inf(inity)?)\s*")


class Dialect(NamedTuple):
    separator: str
    quote: str = '"'
    """Empty if no cell is quoted."""

    def reader(self, lines: Iterable[str], *, strict: bool = False, padded: bool = True) -> Any:
        """With `padded`, spaces before a cell are skipped, and so a run of them is one."""
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote or None,
            skipinitialspace=padded,
            strict=strict,
        )

    def row(self, lines: Iterable[str]) -> tuple[list[str], int]:
        """The cells of the first row, and how many lines it takes."""
        try:
            return next(reader := self.reader(lines), []), reader.line_num
        except csv.Error:
            return [], 1

    def cells(self, line: str) -> list[str]:
        return [cell.strip() for cell in self.row([line.strip(" \r\n")])[0]]

    def width(self, line: str) -> int:
        """Without the empty cells at the end, with which spreadsheets pad a title."""
        return len(self.cells(line.rstrip(f" \r\n{self.separator}")))


class Layout(NamedTuple):
    dialect: Dialect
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


def lines_in(blocks: Iterable[bytes]) -> Iterator[bytes]:
    return (line[0] for block in blocks for line in re.finditer(b"[^\n]*\n|[^\n]+", block))


def is_figure(cell: str) -> bool:
    """Whether it looks like a number, a date or a time."""
    return bool(_FIGURE.fullmatch(cell))


def find_layout(content: Content, wanted: Wanted, options: Options) -> Layout:
    """The header is the first line as wide as the rows, unless another has more wanted names."""
    blocks = itertools.islice(content.blocks(0, content.size), 2)
    raw = list(itertools.islice(lines_in(blocks), TITLE_LINES + _ROWS_SEEN))
    written = [decoded(line, content.name, options) for line in raw]
    marks = (options.comment or "# ", "sep=")
    lines = ["" if line.startswith(marks) else line for line in written]
    # NumPy writes its header as a comment.
    headers = [line.removeprefix(marks[0]) for line in written]
    if not any(line.strip() for line in headers):
        raise ValueError(f"{content.name} is empty")
    separators = options.separator or "".join(s for s in _SEPARATORS if s in "".join(headers))
    check_cells(content.name, max(line.count(s) + 1 for line in lines for s in separators or " "))

    dialects = [Dialect(s, options.quote) for s in options.separator or separators + " "]
    dialect = _best_fitting(lines if any(map(str.strip, lines)) else headers, dialects)
    usual = statistics.median_low([w for w in map(dialect.width, lines) if w > 1] or [1])
    if options.no_header:
        top, n_lines = _first_row(lines, dialect, usual), 0
        header = [*map(str, range(max(usual, len(dialect.cells(lines[top])))))]
    else:
        top = _header_by_shape(lines, headers, dialect, usual)
        top, dialect = _header_by_names(headers, dialects, wanted, top, dialect)
        header, n_lines = dialect.row([headers[top].lstrip(" "), *written[top + 1 :]])
        header = header[:-1] if dialect.separator == " " and header[-1:] == [""] else header
        if _has_row_names([headers[top], *lines[top + 1 :]], header, dialect, wanted):
            header = ["", *header]
    start = sum(map(len, raw[: top + n_lines])) or len(raw[0]) - len(raw[0].removeprefix(BOM_UTF8))
    return Layout(dialect, [name.strip() for name in header], start, top + n_lines)


def _best_fitting(lines: list[str], dialects: list[Dialect]) -> Dialect:
    """The one that splits the most lines. Words are parted by spaces in any file."""
    lines = [line for line in lines if line.strip()]
    marks = [dialect for dialect in dialects if dialect.separator != " "]
    if any(all(dialect.separator in line for line in lines[:2]) for dialect in marks):
        dialects = marks
    elif marks and [d for d in dialects if _shows_header(lines, d)] == dialects[len(marks) :]:
        return dialects[-1]

    def lines_split(dialect: Dialect) -> float:
        return sum(dialect.width(line) > 1 for line in lines) / (1 + (dialect.separator == " "))

    return max(dialects, key=lines_split) if dialects[1:] else dialects[0]


def _shows_header(lines: list[str], dialect: Dialect) -> bool:
    """Whether a line of names, about as wide as most lines, stands above one with figures."""
    rows = [dialect.row(lines[i:])[0] for i in range(len(lines))]
    usual = statistics.median_high(map(len, rows))
    return any(
        max(usual - 1, 2) <= len(above) <= usual
        and not any(map(is_figure, " ".join(above).split()))
        and any(map(is_figure, row[1:]))
        for above, row in itertools.pairwise(rows)
    )


def _first_row(lines: list[str], dialect: Dialect, usual: int) -> int:
    """Without a header, only a lone cell of text above a wider table is a title."""
    rows = enumerate(map(dialect.cells, lines))
    tops = (i for i, row in rows if any(row) and (row[1:] or usual == 1 or is_figure(row[0])))
    return next(tops, 0)


def _header_by_shape(lines: list[str], headers: list[str], dialect: Dialect, usual: int) -> int:
    def has_figures(line: str) -> bool:
        return any(map(is_figure, dialect.cells(line)))

    def is_wide(i: int) -> bool:
        width = dialect.width(lines[i])
        return width >= usual or (
            1 < width == usual - 1
            and _has_row_names(lines[i:], dialect.cells(lines[i]), dialect, Wanted())
        )

    first, *others = [*itertools.islice(filter(is_wide, range(len(lines))), 2)] or [0]
    # A title as wide as the table has an empty line below it, and then a line without figures.
    if others == [first + 2] and not dialect.width(lines[first + 1]):
        first = first if has_figures(lines[others[0]]) else others[0]
    # A line with figures is a row if the one above could name its cells.
    above, width = headers[max(first - 1, 0)], len(dialect.cells(lines[first]))
    names_it = len(dialect.cells(above)) == width and dialect.width(above) >= max(width - 1, 2)
    is_row = has_figures(lines[first]) and names_it and not has_figures(above)
    return first - 1 if is_row else first


def _header_by_names(
    lines: list[str], dialects: list[Dialect], wanted: Wanted, top: int, by_shape: Dialect
) -> tuple[int, Dialect]:
    """Where no line has all the names, the one that comes nearest gives the best message."""

    def n_found(candidate: tuple[int, Dialect]) -> int:
        return wanted.found_in(candidate[1].row(lines[candidate[0] :])[0])

    if n_found((top, by_shape)) == len(wanted.names):
        return top, by_shape
    names = [folded(name).replace('"', '""') for name in wanted.names]
    likely = [
        i for i, line in enumerate(lines[:TITLE_LINES]) if any(n in folded(line) for n in names)
    ]
    fitting = [dialect for dialect in dialects if dialect.separator != " " or dialect == by_shape]
    others = [(i, dialect) for i in likely for dialect in fitting if dialect.separator in lines[i]]
    return max([(top, by_shape), *others], key=n_found)


def _has_row_names(lines: list[str], header: list[str], dialect: Dialect, wanted: Wanted) -> bool:
    """R puts a distinct name before each row, which has no name in the header."""
    lines = [line for line in lines if line.strip()] or [""]
    rows = [dialect.cells(line) for line in itertools.takewhile(lines[0].__ne__, lines[1:])]
    if {*map(len, rows)} != {len(header) + 1} or len({row[0] for row in rows}) < len(rows):
        return False
    is_quoted = all(line.startswith('"') for line in lines)
    if any(row[-1] for row in rows):  # an unquoted comma or space may be part of a cell
        return is_quoted or dialect.separator not in ", "
    # The surplus cell may instead be the nothing after a separator that ends each row.
    is_numbered = all(row[0] == str(number) for number, row in enumerate(rows, 1))
    return is_quoted and is_numbered and not wanted.found_in(header[-1:])
