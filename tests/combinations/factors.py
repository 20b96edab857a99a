"""The factors, and a small set of cases in which every two of their values meet."""

import collections
import itertools

FACTORS = {
    "keys": ["no_key", "one_key", "two_keys", "null_key"],
    "weights": ["unweighted", "weighted"],
    "types": ["numbers", "text", "categories", "dates"],
    "dtypes": ["floats", "unsigned", "narrow", "decimals"],
    "source": ["eager", "lazy", "arrow", "pandas", "file"],
    "size": ["empty", "one_row", "many_rows"],
}


def pairs_tested_by(values):
    """The pairs that one case puts to the test. Too few rows would hide a fault of the others."""
    pairs = set(itertools.combinations(values, 2))
    size = values[-1]
    return pairs if size == "many_rows" else {pair for pair in pairs if size in pair}


def covering_array():
    """Take the case that tests the most open pairs, and of equals the least used values."""
    tested = {values: pairs_tested_by(values) for values in itertools.product(*FACTORS.values())}
    untested, uses = set().union(*tested.values()), collections.Counter()

    def merit(values):
        return len(tested[values] & untested), -sum(uses[value] for value in values)

    while untested:
        best = max(tested, key=merit)
        untested -= tested[best]
        uses.update(best)
        yield dict(zip(FACTORS, best, strict=True))


COMBINATIONS = list(covering_array())
