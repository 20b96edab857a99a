"""Every public function, on rows with two keys, nulls and weights."""

import datetime
from collections.abc import Callable

import numpy as np
import polarbearings as pb
import polars as pl
import statsmodels.api as sm
from sklearn import metrics as sk

import polars_regmetrics as rm
from benchmarks import peers
from benchmarks.harness import alone, check_same, milliseconds, versus
from benchmarks.peers import SIX
from benchmarks.rapidstats_peer import CUTPOINTS, rapidstats_peer

KEYS = ["g", "g2"]
FEATURES = ["price", "age", "stock", "channel"]
Y, PRED, OLD, W = map(pl.col, ("y", "pred", "old", "w"))


def sales(rows: int, segments: int) -> pl.DataFrame:
    """A text key and a small number make the segments. One actual in twenty is null."""
    rng = np.random.default_rng(11)
    segment, x = rng.integers(0, segments, rows), rng.normal(size=(3, rows))
    actual = rng.gamma(4, 10, rows) * np.exp(x[0] / 4)
    chance = 1 / (1 + np.exp(1 - x[0]))
    frame = pl.DataFrame(
        {
            "g": segment // 4,
            "g2": segment % 4,
            "date": rng.integers(0, 120, rows),
            "y": actual,
            "pred": actual * rng.lognormal(0, 0.2, rows),
            "old": actual * rng.lognormal(0, 0.22, rows),
            "w": rng.lognormal(0, 0.5, rows),
            "event": rng.random(rows) < chance,
            "chance": chance,
            "channel": rng.integers(0, 5, rows),
            **dict(zip(FEATURES, x, strict=False)),
        }
    )
    return frame.with_columns(
        g=pl.format("store number {}", "g"),
        date=pl.lit(datetime.date(2026, 1, 1)) + pl.duration(days="date"),
        y=pl.when(pl.lit(rng.random(rows) > 0.05)).then(Y),
        channel=pl.format("channel {}", "channel"),
        low=PRED * 0.75,
        high=PRED * 1.3,
    )


def timed(size: str, call: str, run: Callable[[], object]) -> None:
    """For work that no other library does."""
    alone(f"{size}: {call}", milliseconds(run), "ms")


def scores(size: str, frame: pl.DataFrame) -> None:
    # No peer leaves out nulls by itself.
    groups, complete = frame.lazy().group_by(KEYS), frame.lazy().drop_nulls("y").group_by(KEYS)
    summary = rm.summary("y", "pred", metrics=SIX, weight="w")
    versus(
        size,
        {
            "`evaluate`": lambda: rm.evaluate(frame, "y", "pred", by=KEYS, metrics=SIX, weight="w"),
            "`.reg`": lambda: groups.agg(peers.ours("w")).collect(),
            "`summary`": lambda: groups.agg(summary).unnest("summary").collect(),
        },
        {"polarbearings": lambda: complete.agg(peers.polarbearings("w")).collect()},
        lambda ours, theirs: check_same(ours.drop_nulls("mae"), theirs),
    )
    options = {"by": KEYS, "weight": "w"}
    timed(
        size,
        "`evaluate(totals=True)`",
        lambda: rm.evaluate(frame, "y", "pred", totals=True, **options),
    )
    timed(size, "`evaluate(ci=...)`", lambda: rm.evaluate(frame, "y", "pred", ci=0.95, **options))


def verdicts(size: str, frame: pl.DataFrame) -> None:
    gain = (PRED - Y).abs() - (OLD - Y).abs()
    by_hand = (
        frame.lazy()
        .group_by(KEYS)
        .agg(gain.mean(), t=gain.mean() / gain.std() * gain.count().sqrt())
    )
    options = {"baseline": "old", "by": KEYS}
    versus(
        size,
        {"`compare` by `mae`": lambda: rm.compare(frame, "y", "pred", metrics="mae", **options)},
        {"a bare t statistic in Polars": by_hand.collect},
        lambda ours, theirs: check_same(ours[*KEYS, "difference"], theirs[*KEYS, "pred"]),
    )
    timed(
        size, "`compare(time=...)`", lambda: rm.compare(frame, "y", "pred", time="date", **options)
    )
    timed(size, "`gate`", lambda: rm.gate(frame, "y", "pred", require={"wape": 9}, **options))


def calibration(size: str, frame: pl.DataFrame) -> None:
    for label, options in {"": {}, " by keys, weighted": {"by": KEYS, "weight": "w"}}.items():
        versus(
            size,
            {
                f"`calibration`{label}": lambda o=options: rm.calibration(
                    frame, "event", "chance", **o
                )
            },
            {
                "polarbearings": lambda o=options: pb.calibration_curve(
                    frame, "event", "chance", n_bins=10, strategy="quantile", **o
                ).collect()
            },
            # Its bins are those of all rows, and ours each segment's own, which is more work.
            None if options else lambda a, b: check_same(a["actual_mean"], b["prob_true"], 0.03),
        )
    timed(
        size, "`calibration(along=...)`", lambda: rm.calibration(frame, "y", "pred", along="price")
    )


def cutpoints(size: str, frame: pl.DataFrame) -> None:
    event, chance = frame["event"].to_numpy(), frame["chance"].to_numpy()
    versus(
        size,
        {"`cutpoints`": lambda: rm.cutpoints(frame, "event", "chance")["tp"]},
        {
            "polarbearings": lambda: (
                pb.confusion_curve(frame, "event", "chance", endpoints=False)
                .collect()["tp"]
                .reverse()
            ),
            "scikit-learn": lambda: sk.confusion_matrix_at_thresholds(event, chance)[3][::-1],
        },
    )

    def with_polarbearings() -> pl.Series:
        curve = pb.confusion_curve(frame, "event", "chance", thresholds=CUTPOINTS, endpoints=False)
        return curve.collect()["tp"].sort(descending=True)

    with rapidstats_peer("cutpoints", frame.select("event", "chance")) as peer:
        versus(
            size,
            {
                "19 `cutpoints`": lambda: rm.cutpoints(
                    frame, "event", "chance", cutpoints=CUTPOINTS
                )["tp"]
            },
            {"polarbearings": with_polarbearings, **peer},
        )
    timed(
        size,
        "`cutpoints` by keys",
        lambda: rm.cutpoints(frame, "event", "chance", by=KEYS, best="f1"),
    )


def errors(size: str, frame: pl.DataFrame) -> None:
    def by_numpy() -> np.ndarray:
        return np.histogram((frame["pred"] - frame["y"]).drop_nulls().to_numpy(), 50)[0]

    versus(
        size,
        {"`error_histogram`": lambda: rm.error_histogram(frame, "y", "pred", bins=50)["count"]},
        {"NumPy": by_numpy},
    )
    timed(size, "default `error_histogram`", lambda: rm.error_histogram(frame, "y", "pred"))
    timed(
        size,
        "`error_histogram` by keys",
        lambda: rm.error_histogram(frame, "y", "pred", by=KEYS, weight="w", bins=10),
    )
    miss = (PRED - Y).abs()
    versus(
        size,
        {"`worst_rows`": lambda: rm.worst_rows(frame, "y", "pred")["y"]},
        {"`top_k` in Polars": lambda: frame.lazy().top_k(10, by=miss).collect().sort(-miss)["y"]},
    )
    by_hand = frame.lazy().filter(miss.rank("ordinal", descending=True).over(KEYS) <= 3)
    versus(
        size,
        {"`worst_rows` by keys": lambda: rm.worst_rows(frame, "y", "pred", 3, by=KEYS)["y"]},
        {"`rank` in Polars": lambda: by_hand.sort(*KEYS, -miss).collect()["y"]},
    )


def forecasts(size: str, frame: pl.DataFrame) -> None:
    model = rm.Interval("low", "high", level=0.8)
    shares = {
        f"{end} {kind}": compare(pl.col(end)).mean()
        for end in ("low", "high")
        for kind, compare in (("below", Y.lt), ("observed", Y.le))
    }
    by_hand = frame.lazy().group_by(KEYS).agg(**shares).sort(KEYS)
    versus(
        size,
        {
            "`coverage_curve`": lambda: rm.coverage_curve(frame, "y", model, by=KEYS)[
                "below", "observed"
            ]
        },
        {"the shares in Polars": by_hand.collect},
    )
    models = ["pred", "old", "low", "high"]
    errors = frame.lazy().group_by(KEYS).agg((pl.col(models) - Y).abs().mean()).unpivot(index=KEYS)
    ranks = errors.with_columns(rank=pl.col("value").rank().over(KEYS)).group_by("variable")
    versus(
        size,
        {"`leaderboard`": lambda: rm.leaderboard(frame, "y", models, over=KEYS)["mean_rank"]},
        {
            "mean ranks in Polars": lambda: (
                ranks.agg(pl.mean("value", "rank")).sort("value").collect()["rank"]
            )
        },
    )
    train = frame.with_columns(step=pl.int_range(pl.len()))
    scale = (Y - Y.shift(7)).abs().mean().over(KEYS, order_by="step")
    versus(
        size,
        {
            "`add_scales`": lambda: rm.add_scales(
                frame, train, "y", series=KEYS, time="step", season=7
            )["mae_scale"].fill_null(0)
        },
        {"one scale in Polars": lambda: train.lazy().select(scale).collect()["y"].fill_null(0)},
    )


def states(size: str, frame: pl.DataFrame) -> None:
    def state_of(rows: pl.DataFrame) -> pl.DataFrame:
        return rm.accumulate(rows, "y", "pred", by=[*KEYS, "date"], weight="w")

    state, parts = state_of(frame), [state_of(part) for part in frame.iter_slices(len(frame) // 10)]
    timed(size, "`accumulate`", lambda: state_of(frame))
    timed(size, "`merge` of ten", lambda: rm.merge(parts))
    timed(size, "`finalize`", lambda: rm.finalize(state, by=KEYS))
    timed(size, "`finalize(ci=...)`", lambda: rm.finalize(state, ci=0.95, time="date"))
    timed(size, "`trailing`", lambda: rm.trailing(state, "date", "28d"))
    timed(size, "`drift`", lambda: rm.drift(state, "date", recent="7d"))


def searches(size: str, frame: pl.DataFrame) -> None:
    def one_fit() -> float:
        rows = frame.select("y", "w", *FEATURES).drop_nulls().to_dummies("channel", drop_first=True)
        x = sm.add_constant(rows.drop("y", "w").to_numpy())
        return sm.WLS(rows["y"].to_numpy(), x, rows["w"].to_numpy()).fit().ssr

    versus(
        size,
        {"`stepwise`": lambda: rm.stepwise(frame, "y", FEATURES, weight="w").path["sse"][0]},
        {"one fit of statsmodels": one_fit},
    )
    timed(size, "logistic `stepwise`", lambda: rm.stepwise(frame, "event", FEATURES))
    fit = rm.stepwise(frame, "y", FEATURES, by=KEYS)
    timed(size, "`stepwise` by keys", lambda: rm.stepwise(frame, "y", FEATURES, by=KEYS))
    timed(size, "`predict`", lambda: fit.predict(frame))
    timed(size, "`weak_segments`", lambda: rm.weak_segments(frame, "y", "pred", FEATURES))
    options = {"baseline": "old", "by": KEYS, "features": FEATURES}
    timed(size, "`report`", lambda: rm.report(frame, "y", "pred", **options).to_markdown())


def charts(size: str, frame: pl.DataFrame) -> None:
    table = rm.evaluate(frame, "y", ["pred", "old"], by=KEYS)
    timed(size, "`plot.segments`", lambda: rm.plot.segments(table).to_dict(validate=False))
    curve = rm.cutpoints(frame, "event", "chance")
    timed(size, "`plot.cutpoints`", lambda: rm.plot.cutpoints(curve).to_dict(validate=False))


PARTS = (scores, verdicts, calibration, cutpoints, errors, forecasts, states, searches, charts)
SIZES = {
    "1,000 rows": (1000, 8),
    "1M rows": (1_000_000, 1000),
    "10M rows": (10_000_000, 1000),
}


def run() -> None:
    for size, shape in SIZES.items():
        frame = sales(*shape)
        for part in PARTS:
            part(size, frame)
    # Ten rows in a segment leave nothing to select from, or to follow along time.
    frame = sales(10_000_000, 1_000_000)
    for part in (scores, verdicts, errors, forecasts):
        part("10M rows in 1M segments", frame)
