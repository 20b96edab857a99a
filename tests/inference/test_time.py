"""Periods that depend on their neighbours, alone and with clusters."""

import datetime

import numpy as np
import polars as pl
import pytest
import scipy.fft
import scipy.stats

import polars_regmetrics as rm
from tests.support import assert_same, close_to

SERIES, PERIODS, WAVES = 12, 90, 7
RNG = np.random.default_rng(0)
ERRORS = RNG.normal(size=(SERIES, PERIODS)) + RNG.normal(size=(SERIES, 1)) / 2
ERRORS += np.convolve(RNG.normal(size=PERIODS + 4), np.ones(5) / 3, "valid")
S, T = np.indices(ERRORS.shape).reshape(2, -1)
PANEL = pl.DataFrame({"s": S, "t": T, "y": 10.0, "pred": 10 + ERRORS.ravel()}).with_columns(
    date=datetime.date(2025, 12, 1) + pl.duration(days="t")
)


def bounded(frame=PANEL, metrics="bias", **options):
    return rm.evaluate(frame, "y", "pred", metrics=metrics, ci=0.95, **options)


def half_width(table):
    return ((table["bias_upper"] - table["bias_lower"]) / 2).to_list()


def cosine_variance(series):
    """Of the mean, by the discrete cosine transform."""
    return (scipy.fft.dct(series, norm="ortho")[1 : WAVES + 1] ** 2).mean() / len(series)


def test_time_is_the_equally_weighted_cosine_estimator():
    critical = scipy.stats.t.ppf(0.975, WAVES)
    series = [*ERRORS, ERRORS.mean(axis=0)]
    table = bounded(time="t", by="s", totals=True)
    assert half_width(table) == close_to([critical * cosine_variance(e) ** 0.5 for e in series])
    assert set(table["n_periods"]) == {PERIODS}


def test_clusters_and_time_add_their_variances_less_their_overlap():
    blocks = (np.arange(PERIODS) + 0.5) / PERIODS * (WAVES + 1) // 1
    cells = [(s, blocks == b) for s in range(SERIES) for b in range(WAVES + 1)]
    without = [(ERRORS.sum() - ERRORS[s, b].sum()) / (ERRORS.size - b.sum()) for s, b in cells]
    variance = ERRORS.mean(axis=1).var(ddof=1) / SERIES + cosine_variance(ERRORS.mean(axis=0))
    variance -= np.var(without) * (len(cells) - 1)
    table = bounded(time="t", cluster="s", by="s", totals=True)
    assert half_width(table)[-1] == close_to(scipy.stats.t.ppf(0.975, WAVES) * variance**0.5)
    assert half_width(table)[:-1] == close_to(half_width(bounded(time="t", by="s")))
    assert table["n_clusters", "n_periods"].row(-1) == (SERIES, PERIODS)
    assert_same(bounded(cluster=["date", "s"]), bounded(time="t", cluster="s"))


DATE = pl.col("date")


@pytest.mark.parametrize("role", ["time", "cluster"])
@pytest.mark.parametrize(
    "time",
    [
        DATE,
        DATE.cast(pl.Datetime).dt.replace_time_zone("Europe/Paris"),
        (pl.col("t") * 10**9).cast(pl.Time),
        DATE.dt.to_string("%d.%m.%Y").cast(pl.Categorical),
        DATE.dt.to_string("%B %d, %Y"),
        DATE.dt.to_string("%a, %d %b %Y"),
        DATE.dt.to_string("%-m/%-d/%Y"),
        DATE.dt.to_string("%d%m%Y"),
        DATE.dt.to_string("%Y%m%d"),
        pl.format("{}.{}", 2000 + pl.col("t") // 12, pl.col("t") % 12 + 1),
        DATE.cast(pl.Datetime).dt.to_string("%m/%d/%Y %I:%M %p"),
        pl.date(2000 + pl.col("t") // 12, pl.col("t") % 12 + 1, 1).dt.to_string("%Y-%m"),
        pl.format("{}Q{}", 2000 + pl.col("t") // 4, pl.col("t") % 4 + 1),
    ],
)
def test_dates_and_times_are_time_however_they_are_given(time, role):
    frame = PANEL.with_columns(when=time).sample(fraction=1, shuffle=True, seed=0)
    metrics, counts = ["bias", "median_ae"], ["n_clusters", "n_periods"]
    found = bounded(frame.lazy(), metrics, **{role: "when"}).collect().drop(counts, strict=False)
    assert_same(found, bounded(PANEL, metrics, time="t").drop("n_periods"))


def test_numbers_as_text_sort_as_numbers_and_are_no_time_unasked():
    text = pl.col("t").cast(pl.String)
    assert_same(bounded(time=text), bounded(time="t"))
    assert_same(bounded(cluster=text), bounded(cluster="t"))
    assert_same(bounded(cluster=DATE.rank("dense")), bounded(cluster="t"))


def test_periods_without_a_row_that_counts_do_not_count():
    future = PANEL.with_columns(pl.col("t") + PERIODS, y=None)
    found = bounded(pl.concat([PANEL, future], how="vertical_relaxed"), time="t")
    assert_same(found.drop("n_missing"), bounded(time="t").drop("n_missing"))


def test_a_null_time_is_the_last_period():
    assert_same(bounded(time=pl.col("t").replace(PERIODS - 1, None)), bounded(time="t"))


def test_a_median_widens_with_time_and_with_clusters():
    def width(**options):
        table = bounded(metrics="median_ae", **options)
        return (table["median_ae_upper"] - table["median_ae_lower"]).item()

    assert width() < width(time="t") <= width(time="t", cluster="s")


@pytest.mark.parametrize(
    ("time", "message"),
    [
        (pl.format("0{}/0{}/2026", pl.col("t") % 9 + 1, pl.col("s") % 3 + 1), "two readings"),
        (pl.format("day {}", "t"), "has 'day 0'; write each time like 2026-01-31"),
        (["t", "date"], "time takes one column"),
        (pl.col("t") > 3, "is Boolean, not dates"),
    ],
)
def test_a_time_without_a_clear_order_is_refused(time, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bounded(time=time)


def test_a_cluster_of_dates_with_one_odd_label_is_refused():
    dates = pl.when(pl.col("t") > 0).then(DATE.cast(pl.String)).otherwise(pl.lit("unknown"))
    with pytest.raises(ValueError, match="has 'unknown'"):
        bounded(cluster=dates)


@pytest.mark.filterwarnings("ignore:Extension type")
@pytest.mark.parametrize("role", ["time", "cluster"])
def test_pandas_periods_are_time(role):
    frame = PANEL.to_pandas()
    frame["date"] = frame["date"].dt.to_period("D")
    assert half_width(bounded(frame, **{role: "date"})) == close_to(half_width(bounded(time="t")))


def test_a_model_that_loses_every_month_of_a_year_is_worse():
    frame = pl.DataFrame({"y": [101, 99, 106, 101, 95, 104, 113, 109, 93, 87, 94, 100]})
    table = rm.compare(frame.with_row_index("t"), "y", 50, baseline=100, time="t", metrics="mae")
    assert table["verdict"].item() == "worse"


def test_a_file_that_is_read_in_batches_gives_the_same_table(tmp_path, monkeypatch):
    monkeypatch.setattr("polars_regmetrics.engine.moments._BATCH_ROWS", 100)
    frame = PANEL.with_columns(y=pl.col("y") + pl.col("s"), w=pl.col("t") + 1.0)
    frame.write_parquet(path := tmp_path / "panel.parquet")
    options = {"time": "t", "cluster": "s", "weight": "w", "metrics": ["r2", "spearman_r"]}
    assert_same(bounded(path, **options), bounded(frame, **options))
