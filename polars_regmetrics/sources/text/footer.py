"""Where the table in a text file ends."""

import itertools
import re

from polars_regmetrics.sources.content import Content
from polars_regmetrics.sources.options import Options
from polars_regmetrics.sources.text.layout import Layout, is_figure, lines_in

_MOST_NOTES = 10
_TAIL_BYTES = 65_536
_NOTE = re.compile(r"^[#*©(`]|:( |$)")


def is_filled(line: str, layout: Layout, options: Options) -> bool:
    """Whether `footer` counts the line. It is neither blank nor a comment."""
    is_comment = options.comment and line.startswith(options.comment)
    return bool(line.strip(f' \t\r\n"{layout.dialect.separator}')) and not is_comment


def find_end(content: Content, layout: Layout, options: Options) -> int:
    """The byte at which the footer begins, or by default any notes below the table."""
    start = max(content.size - _TAIL_BYTES, layout.start)
    raw = list(lines_in([content.read(start, _TAIL_BYTES)]))[start > layout.start :]
    lines = [line.decode(errors="replace") for line in raw]
    filled = [i for i, line in enumerate(lines) if is_filled(line, layout, options)]
    n_cut = options.footer
    if n_cut is None:
        n_cut = _count_notes(lines, filled, layout)
        if not n_cut and filled[1:] and _is_cut_off(lines[filled[-2]], lines[filled[-1]], layout):
            raise ValueError(
                f"{content.name} ends in the middle of a row, at {lines[-1][:60]!r}; fetch the"
                f" whole file, or leave that row out with {options.spelt('footer', 1)}"
            )
    if n_cut > len(filled):
        raise ValueError(f"the footer of {content.name} can be {len(filled)} lines at most")
    return content.size - (sum(map(len, raw[filled[-n_cut] :])) if n_cut else 0)


def _count_notes(lines: list[str], filled: list[int], layout: Layout) -> int:
    """A note is prose in the first cell. A line that could be a row with gaps is kept."""
    cells = layout.dialect.cells

    def is_prose(i: int) -> bool:
        first, *others = cells(lines[i]) or [""]
        is_alone = not any(map(is_figure, others) if _NOTE.search(first) else others)
        is_full_row = len(others) + 1 >= len(layout.header) and re.search(r"\d", "".join(others))
        return is_alone and not is_full_row and not is_figure(first) and not lines[i].count('"') % 2

    below = list(itertools.takewhile(is_prose, reversed(filled)))[::-1]
    rows = filled[: len(filled) - len(below)]
    if not below or not rows or len(layout.header) < 2 or len(below) > _MOST_NOTES:
        return 0
    keys = [lines[i].lstrip('" ') for i in rows]
    for place, i in enumerate(below):
        first, *others = cells(lines[i])
        is_set_off = i - 1 not in filled and (len(rows) < 2 or rows[-1] - rows[-2] == 1)
        is_sentence = not others and first.count(" ") >= (1 if lines[i].endswith("\n") else 2)
        is_marked = _NOTE.search(first) and not any(map(_NOTE.search, keys))
        if (is_set_off or is_sentence or is_marked) and not any(k.startswith(first) for k in keys):
            return len(below) - place
    return 0


def _is_cut_off(before: str, last: str, layout: Layout) -> bool:
    """Whether the last line has no end, and fewer cells than the header and the row before."""
    n_before, n_last = (len(layout.dialect.cells(line)) for line in (before, last))
    is_short = n_last < len(layout.header) <= n_before
    return is_short and not last.endswith("\n") and not last.count('"') % 2
