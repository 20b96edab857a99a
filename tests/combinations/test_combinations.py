"""Run every check in every case, and prove that no pair and no public name is left out."""

import inspect
import itertools

import numpy as np
import pytest
from distributed import Client

import polars_regmetrics as rm
from tests.combinations.data import Case
from tests.combinations.factors import COMBINATIONS, FACTORS
from tests.combinations.registry import CHECKS, EXEMPT
from tests.oracle import CASES, OF_DISTRIBUTIONS
from tests.support import close_to


@pytest.fixture(scope="module")
def _cluster():
    """The current Dask client, with its worker in this process."""
    with Client(
        processes=False,
        n_workers=1,
        threads_per_worker=1,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ):
        yield


@pytest.mark.parametrize("values", COMBINATIONS, ids=lambda values: "-".join(values.values()))
@pytest.mark.parametrize("check", CHECKS)
def test_combination(check, values, tmp_path, request):
    if CHECKS[check][0].startswith("distributed."):
        request.getfixturevalue("_cluster")
    check(Case(**values, folder=tmp_path))


@pytest.mark.parametrize(("first", "second"), list(itertools.combinations(FACTORS, 2)))
def test_every_pair_of_values_meets(first, second):
    """Unless the pair is about the size, only cases with many rows count."""
    cases = [c for c in COMBINATIONS if "size" in (first, second) or c["size"] == "many_rows"]
    met = {(case[first], case[second]) for case in cases}
    assert met == set(itertools.product(FACTORS[first], FACTORS[second]))


def members(owner):
    """A module's `__all__`, or else what a module or a class defines without an underscore."""
    names = [name for name in vars(owner) if not name.startswith("_")]
    if inspect.isclass(owner):
        return names
    defined = [name for name in names if inspect.getmodule(getattr(owner, name)) is owner]
    return getattr(owner, "__all__", [name for name in defined if callable(getattr(owner, name))])


def public_names():
    for name in {*rm.__all__, "plot"}:
        value = getattr(rm, name)
        if not inspect.ismodule(value):
            yield name
        if inspect.ismodule(value) or value is rm.StepwiseFit:
            yield from (f"{name}.{member}" for member in members(value))


def test_every_public_name_has_a_check_or_a_reason():
    checked = {name for names in CHECKS.values() for name in names}
    assert checked | set(EXEMPT) == set(public_names())
    assert not checked & set(EXEMPT)


def test_the_catalogue_lists_the_checked_metrics():
    assert sorted(rm.catalogue()["name"]) == sorted([*CASES, *OF_DISTRIBUTIONS])


def test_the_flights_score_as_in_numpy():
    flights = rm.datasets.flights()
    errors = flights["boosted"].to_numpy() - flights["air_time"].to_numpy()
    table = rm.evaluate(flights, "air_time", "boosted", metrics="mae")
    assert table["mae"].item() == close_to(np.nanmean(np.abs(errors)))
