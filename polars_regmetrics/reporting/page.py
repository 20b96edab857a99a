"""A report as HTML. It has no script, and its charts are part of it."""

import html
import re
from collections.abc import Iterator, Sequence

import polars as pl

from polars_regmetrics.reporting.sections import Section, can_draw
from polars_regmetrics.texts import harmless, shown
lazy from polars_regmetrics import plot
lazy from polars_regmetrics.plot.files import as_svg

GATE_RESULT = frozendict({True: "The gate passed.", False: "The gate failed."})
_LONGEST_CELL = 300
_STYLE = """
.regmetrics { max-width: 52rem; margin: 0 auto; padding: 1rem; color: #1a1a1a; background: #fff;
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: break-word; }
.regmetrics h1 { font-size: 1.6rem; line-height: 1.2; }
.regmetrics h2 { font-size: 1.15rem; margin: 2rem 0 0; break-after: avoid; }
.regmetrics p { margin: .3rem 0 .8rem; break-after: avoid; }
.regmetrics .answer { font-size: 1.1rem; }
.regmetrics .gate { margin: 1rem 0; padding: .5rem 1rem; border-left: 5px solid #0072B2;
  background: #eef6fb; }
.regmetrics .failed { border-color: #D55E00; background: #fdf1e8; }
.regmetrics .wide { overflow-x: auto; break-inside: avoid; margin-bottom: .8rem; }
.regmetrics svg { max-width: 100%; height: auto; }
.regmetrics table { border-collapse: collapse; font-size: .85rem;
  font-variant-numeric: tabular-nums; }
.regmetrics th, .regmetrics td { padding: .25rem .6rem; border-bottom: 1px solid #ddd;
  text-align: left; vertical-align: top; }
.regmetrics .number { text-align: right; }
.regmetrics td span { white-space: nowrap; }
.regmetrics td small { display: block; color: #666; white-space: nowrap; }
.regmetrics .long { min-width: 14rem; }
@media (max-width: 30rem) {
  .regmetrics table { font-size: .7rem; }
  .regmetrics th, .regmetrics td { padding: .2rem; }
  .regmetrics .long { min-width: 6rem; }
}
@media print {
  .regmetrics { max-width: none; padding: 0; font-size: 11pt; }
  .regmetrics .wide { overflow: visible; }
  .regmetrics table { font-size: 8pt; }
  .regmetrics th, .regmetrics td { padding: 2pt 4pt; }
}
"""
_BRACKETED = re.compile(r"([-+\w.]+) (\([-+\w.]+ to [-+\w.]+\))")


def document(title: str, body: str) -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,">'
        f"<title>{_text(title)}</title></head>\n<body>{body}</body></html>\n"
    )


def body(
    title: str,
    answer: Sequence[str],
    gate: tuple[bool, Sequence[str]] | None,
    sections: Sequence[Section],
) -> str:
    parts = [f"<h1>{_text(title)}</h1>", *(f'<p class="answer">{_text(s)}</p>' for s in answer)]
    if gate:
        passed, reasons = gate
        items = "".join(f"<li>{_text(reason)}</li>" for reason in reasons)
        kind, listed = "gate" if passed else "gate failed", f"<ul>{items}</ul>" if items else ""
        parts.append(f'<div class="{kind}"><strong>{GATE_RESULT[passed]}</strong>{listed}</div>')
    for number, section in enumerate(sections):
        if section.draw and section.table is None and not can_draw():
            continue
        parts += [f"<h2>{_text(section.title)}</h2>", f"<p>{_text(section.text)}</p>"]
        parts += (f'<div class="wide">{part}</div>' for part in _figures(section, number))
    if not can_draw():
        parts.append("<p>With the extra polars-regmetrics[plot], this report has charts too.</p>")
    return f'<style>{_STYLE}</style>\n<div class="regmetrics">\n' + "\n".join(parts) + "\n</div>"


def cell_text(value: object) -> str:
    is_large = isinstance(value, int | float) and 10_000 <= abs(value) < 1e15
    text = f"{value:,.0f}" if is_large else shown(value, 4)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"


def _figures(section: Section, number: int) -> Iterator[str]:
    if section.draw and can_draw():
        # Each chart numbers its own parts from the start.
        yield re.sub(r'( id="|="url\(#)', rf"\1chart{number}-", as_svg(section.draw(plot)))
    if section.table is not None:
        yield _table(section.table)


def _table(table: pl.DataFrame) -> str:
    kinds = [' class="number"' if dtype.is_numeric() else "" for dtype in table.dtypes]
    head = "".join(
        f"<th{kind}>{_text(name)}</th>" for kind, name in zip(kinds, table.columns, strict=True)
    )
    rows = ("".join(map(_cell, kinds, row, strict=True)) for row in table.iter_rows())
    return f"<table><tr>{head}</tr>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def _cell(kind: str, value: object) -> str:
    text = _text("" if value is None else cell_text(value))
    if match := _BRACKETED.fullmatch(text):
        return f"<td>{match[1]}<small>{match[2]}</small></td>"
    return (
        f'<td class="long">{text}</td>' if len(text) > 24 else f"<td{kind}><span>{text}</span></td>"
    )


def _text(text: str) -> str:
    return html.escape(harmless(text))
