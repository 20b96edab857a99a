"""Tables that are computed in parts: by hand, and by Dask."""

import polars as pl
import pytest

import polars_regmetrics as rm
from tests.combinations.check_expressions import mean_squared_z
from tests.combinations.check_scores import MODELS, WITH_PARTS, scores_with_parts
from tests.combinations.registry import covers
from tests.combinations.truth import assert_rows, counts, score, scores, segments
from tests.support import close_to

METRICS = ["mae", "r2", "max_error"]


def parts(case):
    """Uneven parts, which lack some segments or have no rows at all."""
    return [case.frame[:3], case.frame[3:55], case.frame[55:]]


@covers("accumulate", "merge", "finalize")
def states(case):
    """The states, too, travel as the case's source: through pandas, files and so on."""
    found = [
        rm.accumulate(case.as_source(part), "y", MODELS, metrics=METRICS, **case.options)
        for part in parts(case)
    ]
    merged = rm.merge([case.as_source(s, f"state-{i}") for i, s in enumerate(found)], overlap="add")
    table = rm.finalize(case.as_source(merged, "merged"), totals=True)
    assert_rows(table, scores(case, METRICS, MODELS, totals=True))
    assert_rows(rm.finalize(merged, by=case.by[1:]), scores(case, METRICS, MODELS, by=case.by[1:]))


@covers("accumulate", "finalize", "metric", "Prediction")
def state_of_models_with_parts(case):
    state = rm.accumulate(
        case.data, "y", WITH_PARTS, metrics=["aic", mean_squared_z], **case.options
    )
    assert_rows(rm.finalize(case.as_source(state, "state")), scores_with_parts(case))


@covers("distributed.evaluate")
def distributed(case):
    """It takes only files, so the source says what wrote them."""
    write = {
        "eager": pl.DataFrame.write_parquet,
        "lazy": lambda part, path: part.lazy().sink_parquet(path),
        "arrow": pl.DataFrame.write_ipc,
        "pandas": lambda part, path: part.to_pandas().to_parquet(path),
        "file": lambda part, path: part.write_parquet(path, row_group_size=25),
    }[case.source]
    suffix = "arrow" if case.source == "arrow" else "parquet"
    for i, part in enumerate(parts(case)):
        write(part, case.folder / f"part-{i}.{suffix}")
    table = rm.distributed.evaluate(case.folder, "y", "pred", metrics=METRICS, **case.options)
    assert_rows(table, scores(case, METRICS))


def with_steps(case):
    """The state by `step`, a time of eight rows each."""
    frame = case.frame.with_columns(step=pl.int_range(pl.len()) // 8)
    options = {"by": [*case.by, "step"], "weight": case.weight, "metrics": ["mae", "r2"]}
    return frame, case.as_source(
        rm.accumulate(case.as_source(frame), "y", "pred", **options), "state"
    )


def steps_of(case, labels, first, last):
    rows = next(rows for _, rows in segments(case, by=[]))[max(8 * first, 0) : 8 * last + 8]
    return [row for row in rows if all(row[key] == value for key, value in labels.items())]


@covers("trailing")
def trailing(case):
    expected = [
        labels
        | {"step": step}
        | counts(rows, "y", "pred")
        | {name: score(name, rows) for name in ("mae", "r2")}
        for labels, _ in segments(case)
        for step in range(10)
        if steps_of(case, labels, step, step) and (rows := steps_of(case, labels, step - 2, step))
    ]
    assert_rows(rm.trailing(with_steps(case)[1], "step", 3), expected)


def recent_and_earlier(case, labels, name, last):
    windows = ((last - 1, last), (0, max(last - 2, -1)))
    return [score(name, steps_of(case, labels, *steps)) for steps in windows]


@covers("drift", "plot.drift")
def drift(case):
    frame, state = with_steps(case)
    if frame.is_empty():
        with pytest.raises(ValueError, match="no rows"):
            rm.drift(state, "step", recent=2)
        return
    table = rm.drift(state, "step", recent=2, metrics=["mae", "r2"])
    last, total = table["window_end"][0], [{}] if case.by else []
    expected = [
        labels | {"metric": name, "value": new, "reference_value": old}
        for labels in [*(labels for labels, _ in segments(case)), *total]
        for name in ("mae", "r2")
        for new, old in [recent_and_earlier(case, labels, name, last)]
    ]
    assert_rows(table, expected)
    chart = rm.plot.drift(rm.trailing(state, "step", 2), table, "mae")
    assert "Trailing mae" in chart.to_json(validate=False)


@covers("explain_change", "plot.explain_change")
def explain_change(case):
    frame, state = with_steps(case)
    last = 0 if frame.is_empty() else rm.drift(state, "step", recent=2)["window_end"][0]
    new, old = recent_and_earlier(case, {}, "mae", last)
    if new is None or old is None:
        with pytest.raises(ValueError, match=r"no rows|undefined"):
            rm.explain_change(state, "step", recent=2)
        return
    table = rm.explain_change(state, "step", recent=2)
    assert table["contribution"].sum() == pytest.approx(new - old)
    for row in table.to_dicts():
        right = recent_and_earlier(case, {key: row[key] for key in case.by}, "mae", last)
        assert [row["value_after"], row["value_before"]] == close_to(right)
    assert "contribution" in rm.plot.explain_change(table).to_json(validate=False)


@covers("finalize")
def intervals_from_a_state(case):
    frame, state = with_steps(case)
    options = {"by": case.by, "ci": 0.8, "time": "step", "totals": True}
    right = rm.evaluate(frame, "y", "pred", metrics=["mae", "r2"], weight=case.weight, **options)
    assert_rows(rm.finalize(state, **options), right.to_dicts())


@covers("distributed.compare")
def distributed_comparison(case):
    for i, part in enumerate(parts(case)):
        part.write_parquet(case.folder / f"part-{i}.parquet")
    options = {"baseline": "other", "metrics": "rmse", **case.options}
    right = rm.compare(case.frame, "y", "pred", **options).drop("lower", "upper")
    assert_rows(rm.distributed.compare(case.folder, "y", "pred", **options), right.to_dicts())
