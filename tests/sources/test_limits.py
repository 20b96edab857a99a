"""Input past a stated limit is refused."""

import gzip
import zipfile

import polars as pl
import pytest

import polars_regmetrics as rm
from tests.sources.saving import mae, save


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.csv", lambda: "y,p" + "," * 2_000_000 + "\n1,2\n", "100,000 cells"),
        ("a.csv", lambda: "y,p\n" + "1,2\n" * 99_999 + "1" * 2**25, "line of over 16 MiB"),
        ("a.jsonl", lambda: '{"y": 1, "p": 2}\n' * 999 + '{"x":' + "[" * 10**5, "200 deep"),
        ("a.json", lambda: '{"y":' * 300 + "1" + "}" * 300, "200 deep"),
        ("a.csv.gz", lambda: gzip.compress(b"y,p\n") + gzip.compress(b"\n" * 2**24) * 64, "200 t"),
    ],
)
def test_text(name, make, message):
    with pytest.raises(ValueError, match=f"{message}.*past the limit"):
        mae(save(make(), name))


def test_a_workbook_that_expands():
    with zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2**27))
    with pytest.raises(ValueError, match="200 times"):
        mae("a.xlsx")


def test_segments_by_bins():
    frame = pl.DataFrame({"g": range(5000), "y": 1.0, "p": 0.5})
    with pytest.raises(ValueError, match="5,000 segments and models with 100,000 bins"):
        rm.error_histogram(frame, "y", "p", by="g", bins=100_000)
    with pytest.raises(ValueError, match="fewer cutpoints"):
        rm.cutpoints(frame, "y", "p", by="g", cutpoints=range(10_000))
