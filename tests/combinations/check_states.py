"""Tables that are computed in parts: by hand, and by Dask."""

import polars as pl

import polars_regmetrics as rm
from tests.combinations.check_expressions import mean_squared_z
from tests.combinations.check_scores import MODELS, WITH_PARTS, scores_with_parts
from tests.combinations.registry import covers
from tests.combinations.truth import assert_rows, scores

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
    merged = rm.merge([case.as_source(state, f"state-{i}") for i, state in enumerate(found)])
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
