"""Quick, seeded versions of the simulations in docs/reliability.md."""

import pytest

from benchmarks import coverage, verdicts


@pytest.mark.parametrize("errors", ["normal", "weights", "clusters"])
def test_intervals_cover(errors):
    covered = coverage.ours(coverage.draw(errors, 100, 2000), errors)
    assert all(0.93 <= share <= 0.97 for share in covered.values()), covered


@pytest.mark.parametrize(
    ("errors", "rows", "time"),
    [("normal", 30, None), ("integer", 8, None), ("AR(1), 0.8", 90, "t"), ("14-step", 90, "t")],
)
def test_equal_models_rarely_get_a_verdict(errors, rows, time):
    low_p_values, tables = verdicts.false_alarms(errors, rows, 50, time)
    assert low_p_values <= 0.1
    assert tables <= 0.15


@pytest.mark.parametrize("claims", verdicts.CLAIMS)
@pytest.mark.parametrize("rows", [10, 30, 300])
def test_a_model_that_is_too_low_is_rarely_better(claims, rows):
    assert verdicts.too_low(claims, rows, 1000, 0.8, "better") <= 0.01


def test_real_differences_are_found():
    assert verdicts.relative_power(100, 2000) >= 0.95
    assert verdicts.relative_power(90, 4000, "t") >= 0.8
    assert verdicts.too_low("Poisson", 20_000, 40, 0.7, "worse") >= 0.95


def test_the_gate_passes_equal_models():
    assert verdicts.gate_passes("t(5)", (100, 100), 40) >= 0.85


def test_the_gate_fails_a_model_of_no_claims():
    assert verdicts.gate_passes_on_claims(2000, 0, 20) <= 0.05


@pytest.mark.parametrize("rows", [30, 100])
def test_too_low_a_model_rarely_wins_in_a_table_of_one_segment(rows):
    assert verdicts.too_low_alone(rows, 100) <= 0.08


def test_intervals_cover_rare_and_skewed_claims():
    assert min(coverage.on_claims(1000, 400)) > 0.9


def test_it_passes_them_in_thousands_of_tiny_segments_too():
    assert verdicts.gate_passes("t(5)", (5000, 6), 20) >= 0.9
