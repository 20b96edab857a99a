"""Numbers as people write them."""

import polars as pl

STORED_POINT = "\ue000"
"""The point of a number that a workbook or JSON stores as one, which no decimal mark affects."""

_MISSING = r"(?i)^\s*(|na|#?n/a|<na>|null|none|\\n|\?|\.[a-z_]?)\s*$"
_MEMBER = r"\s*(?:[+-]?(?:\d+(?:\.\d*)?(?:e[+-]?\d+)?|inf(?:inity)?)|nan|null)\s*"
_LIST = rf"(?i)^\[((?:{_MEMBER}(?:,{_MEMBER})*)?)\]$"
_TRUTHS = frozendict(true="1", false="0", yes="1", no="0")
_CURRENCY = r"[a-z]{0,2}\p{Sc}|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|czk|kr|zł|kč"
# Accountants put a loss in brackets, and some of their programs put the minus last.
_NEGATIVE = r"^\((.*)\)$|^(.*[.,]\d+)-$"
_THOUSANDS = frozendict({".": ",", ",": "."})
_POINT_FOR_SURE = r"^-?\d*\.(\d\d?|\d{4,})$"
_SPACES = [" ", "'", "’"]


def parse(cells: pl.Series, decimal: str) -> pl.Series:
    """Each cell's value under a decimal mark; null if it has none. Few need the slower steps."""
    values = _bare(cells, decimal)
    for read in (_grouped, _decorated):
        if values.null_count() > cells.null_count():
            left = (values.is_null() & cells.is_not_null()).arg_true()
            values = values.scatter(left, read(cells.gather(left), decimal))
    return values


def not_bare(cells: pl.Series) -> pl.Series:
    return cells.filter(_bare(cells, ".").is_null()).drop_nulls()


def are_lists(cells: pl.Series) -> bool:
    """Whether the column holds lists, as JSON writes them."""
    first = next(filter(None, cells.drop_nulls().head(1)), "")
    return first.startswith("[") and cells.str.contains(_LIST).all()


def parse_lists(cells: pl.Series) -> pl.Series:
    """Null for a cell that is no list of numbers."""
    inside = cells.str.extract(_LIST).str.split(",")
    member = pl.element().str.strip_chars()
    return inside.list.eval(member.filter(member != "").cast(pl.Float64, strict=False))


def is_missing(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_MISSING).fill_null(True)


def is_truth(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.to_lowercase().is_in(list(_TRUTHS))


def marks_shown(cells: pl.Series) -> dict[str, pl.Series]:
    """The cells that need the decimal mark "." or ",", and those with a value under "either"."""
    cells = cells.filter(cells.str.contains("[.,]"))
    if cells.is_empty() or (
        cells.str.contains(_POINT_FOR_SURE).any() and not cells.str.contains(",").any()
    ):
        return {".": cells, ",": cells[:0], "either": cells[:0]}  # the usual cases, and quicker
    point, comma = parse(cells, "."), parse(cells, ",")
    comma = comma.set(cells.str.contains(r"^[\s(-]*[$£¥₹].*,\d{3}\b"), None)
    return {
        ".": cells.filter(point.is_not_null() & comma.is_null()),
        ",": cells.filter(comma.is_not_null() & point.is_null()),
        "either": cells.filter(point != comma),
    }


def _bare(cells: pl.Series, decimal: str) -> pl.Series:
    if decimal == ".":
        return cells.cast(pl.Float64, strict=False)
    values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return values.set(cells.str.contains(".", literal=True), None)


def _grouped(cells: pl.Series, decimal: str) -> pl.Series:
    """With marks between groups of three digits, or of two as in India."""
    mark = _THOUSANDS[decimal]
    whole = rf"[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{2,3}})*[{mark}][0-9]{{3}}"
    form = rf"^[+-]?{whole}(?:[{decimal}][0-9]*)?$"
    values = _bare(cells.str.replace_all(mark, "", literal=True), decimal)
    return values.set(~cells.str.contains(form), None)


def _decorated(cells: pl.Series, decimal: str) -> pl.Series:
    # NFKC gives one kind of space and of digit, but would also turn 10² into 102.
    text = (
        cells.set(cells.str.contains(r"\p{No}"), None)
        .str.normalize("NFKC")
        .str.strip_chars()
        .str.to_lowercase()
    )
    text = text.str.replace_many(["−", "∞", STORED_POINT], ["-", "inf", decimal])
    text = text.str.replace(r"^\p{Sc}\s*-$|^-\s+\p{Sc}$", "0")  # the accounting format's zero
    text = text.str.replace(rf"^([(+-]?)\s*(?:{_CURRENCY})\s*|\s*(?:{_CURRENCY})(\)?)$", "${1}${2}")
    text = text.str.replace(_NEGATIVE, "-${1}${2}").replace(_TRUTHS)
    is_percent, text = text.str.ends_with("%"), text.str.strip_suffix("%").str.strip_chars_end()
    text = text.str.replace_many(_SPACES, [_THOUSANDS[decimal]] * len(_SPACES))
    values = _bare(text, decimal).fill_null(_grouped(text, decimal))
    return (values / 100).zip_with(is_percent, values)
