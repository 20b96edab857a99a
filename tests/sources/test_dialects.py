"""Random frames, written in each dialect, give the same values through every door."""

import csv
import gzip
import io
import json
import random
from collections import defaultdict
from datetime import date, timedelta

import openpyxl
import pytest
from distributed import Client

import polars_regmetrics as rm
from polars_regmetrics import distributed
from polars_regmetrics.cli import main
from tests.sources.saving import mae, save

KEYS = ["1.1", "1.10", "007", "7", "NA", "a b", "São", 'a"b', "it's", "x,y", "x;y", "#1", "a\nb"]
HEADER = ["g", "day", "y", "p"]


@pytest.fixture(scope="module")
def client():
    options = {"processes": False, "dashboard_address": "127.0.0.1:0", "protocol": "inproc://"}
    with Client(n_workers=1, **options) as client:
        yield client


def random_rows(rng):
    def amount():
        return rng.choice([None, *[round(rng.uniform(-3000, 9000), rng.randint(0, 3))] * 9])

    keys = rng.sample(KEYS, rng.randint(1, 4))
    days = [date(2026, 1, 1) + timedelta(rng.randrange(400)) for _ in range(rng.randint(1, 40))]
    # This row shows the decimal mark, and which part of a date is the day.
    rows = [[keys[0], date(2026, 1, 31), 0.5, 1.25]]
    rows += [[rng.choice(keys), day, amount(), amount()] for day in days]
    return rng.sample(rows, len(rows))


def as_delimited(rows, rng, name):
    """The file's name, and the options that it needs."""
    separator, decimal, missing = rng.choice(",;\t| "), rng.choice(".,"), rng.choice(["", "NA"])
    form, grouping = rng.choice(["%F", "%d/%m/%Y", "%m/%d/%Y", "%d-%b-%Y"]), rng.choice(["", ","])
    options = {"quote": "'"} if rng.random() < 0.2 else {}
    marks = str.maketrans(".,", ",.") if decimal == "," else {}

    def cell(value):
        if isinstance(value, float):
            return format(value, grouping).translate(marks)
        return value.strftime(form) if isinstance(value, date) else value or missing

    end = rng.choice(["\n", "\r\n"])
    writer = csv.writer(
        text := io.StringIO(),
        delimiter=separator,
        quotechar=options.get("quote", '"'),
        lineterminator=end,
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    text.write(rng.choice(["", "\ufeff", f"Forecasts{end}{end}", f"# made by a script{end}"]))
    writer.writerow(HEADER)
    for row in rows:
        writer.writerow(map(cell, row))
        text.write(end * (rng.random() < 0.05))
    text.write(rng.choice(["", f"{end}Source: ours{end}"]))
    content = text.getvalue().encode()
    if rng.random() < 0.2:
        return save(gzip.compress(content), f"{name}.csv.gz"), options
    return save(content, f"{name}.csv"), options


def as_json_lines(rows, rng, name):
    records = (json.dumps(dict(zip(HEADER, row, strict=True)), default=str) for row in rows)
    return save("\n".join(records) + rng.choice(["", "\n"]), f"{name}.jsonl"), {}


def as_workbook(rows, rng, name):
    book = openpyxl.Workbook()
    for row in (*rng.choice([[], [["Forecasts"], []]]), HEADER, *rows):
        book.active.append(row)
    book.save(f"{name}.xlsx")
    return f"{name}.xlsx", {}


def true_table(rows):
    errors = defaultdict(list)
    for key, _, y, p in rows:
        errors[key].append(None if None in (y, p) else abs(p - y))
    table = {}
    for key, own in errors.items():
        known = [error for error in own if error is not None]
        value = pytest.approx(sum(known) / len(known)) if known else None
        table[key] = [len(known), len(own) - len(known), value]
    return table


@pytest.mark.parametrize("seed", range(60))
def test_every_door_gives_the_values_that_were_written(seed, client, capsys):
    rng = random.Random(seed)
    rows = random_rows(rng)
    path, options = [*[as_delimited] * 4, as_json_lines, as_workbook][seed % 6](rows, rng, "a")
    assert rm.scan(path, text="g", **options).collect().rows() == [*map(tuple, rows)]

    flags = [f"--{name}={value}" for name, value in options.items()]
    words = ["--actual=y", "--predicted=p", "--by=g", "--metrics=mae", "--format=json"]
    assert main(["evaluate", path, *words, *flags]) == 0
    tables = [
        [row.values() for row in json.loads(capsys.readouterr().out)],
        distributed.evaluate(
            path, "y", "p", by="g", metrics="mae", client=client, **options
        ).rows(),
        mae(rm.scan(path, **options), by="g"),
        *([] if options else [mae(path, by="g")]),
    ]
    for table in tables:
        assert {str(key).removesuffix(".0"): figures for key, *figures in table} == true_table(rows)
