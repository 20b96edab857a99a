"""Searching for the rules under which a score is highest.

Every pair of features is tried in coarse bins. The best rule is then refined one condition at a
time in fine bins, and what it explains is taken out of the score before the next is sought.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from polars_regmetrics.finder.features import NULL, Feature

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]
type Codes = NDArray[np.uint8]
type Rule = dict[int, tuple[int, ...]]
"""For each feature in it, the codes that it admits."""

_COARSE_BINS = 16
_MOST_LEVELS_IN_A_RULE = 5
_MOST_PAIRS = 2000
_MOST_TRIES = 120
# A rule's merit is its squared t. Chance adds about so much for each end or level that is chosen.
_COST_OF_A_CHOICE = 7
# With very many rows, a condition must also add this share to the merit.
_LEAST_GAIN = 0.02
# The rows that a wider rule gains must have this share of the excess, with at least this t.
_LEAST_EXCESS, _CLEAR_T = 0.2, 2.5


def rows_in(rule: Rule, codes: Sequence[Codes]) -> Mask:
    inside = np.ones(len(codes[0]), dtype=bool)
    for feature, admitted in rule.items():
        own = codes[feature]
        if admitted[-1] - admitted[0] == len(admitted) - 1:
            inside &= (own >= admitted[0]) & (own <= admitted[-1])
        else:
            inside &= np.isin(np.arange(256), admitted)[own]
    return inside


class Search:
    """With `against_zero`, a rule's mean score must be above 0 as well as above the others'.

    If the score `has_sides`, as a bias does, its mean must instead be farther from 0 than theirs.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        codes: Sequence[Codes],
        score: Floats,
        depth: int,
        min_share: float,
        *,
        against_zero: bool,
        has_sides: bool,
    ) -> None:
        self._features, self._codes, self._depth = features, codes, depth
        self._n, self._least = len(score), max(min_share * len(score), 3)
        # A few wild rows must not draw the search to wherever they happen to lie.
        score = score.clip(*np.quantile(score, [0.001, 0.999]))
        self._score = score / (score.std() or abs(score.mean()) or 1)
        self._against_zero, self._has_sides = against_zero and not has_sides, has_sides
        self._overall = self._score.mean()
        self._centre()
        self._coarse = [_Coarse(feature, own) for feature, own in zip(features, codes, strict=True)]

    def rules(self) -> Iterator[tuple[Rule, float]]:
        """The best first, each with the sign of its excess. None is a variation of another."""
        starts: list[tuple[int, ...]] = [(f,) for f in range(len(self._features))]
        if self._depth > 1:
            starts += itertools.islice(self._pairs(), _MOST_PAIRS)
        enough = 2 * math.log(10 * len(starts))
        merits = dict.fromkeys(starts, math.inf)
        fresh: dict[tuple[int, ...], Rule] = {}
        found: list[tuple[Rule, Mask, float]] = []
        # A start seldom gains from an earlier finding, so only the leader is tried again.
        n_tries = 0
        while n_tries < _MOST_TRIES:
            start = max(merits, key=merits.__getitem__)
            if merits[start] <= enough:
                break
            if start not in fresh:
                merits[start], fresh[start] = self._best_coarse(start)
                continue
            rule, n_tries = self._widened(self._refined(fresh[start])), n_tries + 1
            inside = rows_in(rule, self._codes)
            excess = self._score[inside].mean()
            if rule and not self._is_variation(rule, inside, abs(excess), found):
                found.append((rule, inside, abs(excess)))
                yield rule, np.sign(excess)
            self._score[inside] -= excess
            self._centre()
            fresh.clear()
            if not rule:
                merits[start] = 0

    def _centre(self) -> None:
        mean = self._score.mean()
        self._score -= max(mean, 0) if self._against_zero else mean

    def _pairs(self) -> Iterator[tuple[int, int]]:
        """Those of the features that tell the most alone come first."""
        alone = [self._best_coarse((f,))[0] for f in range(len(self._features))]
        order = sorted(range(len(alone)), key=lambda f: -alone[f])
        return ((a, b) for place, b in enumerate(order) for a in order[:place])

    def _merit(self, sums: Floats, counts: Floats) -> Floats:
        fits = (counts >= self._least) & (counts <= self._n - self._least)
        if self._has_sides:
            inside, outside = sums / np.maximum(counts, 1), -sums / np.maximum(self._n - counts, 1)
            fits &= np.abs(self._overall + inside) > np.abs(self._overall + outside)
        else:
            fits &= sums > 0
        return np.where(fits, sums**2 / np.maximum(counts * (1 - counts / self._n), 1), 0.0)

    def _best_coarse(self, start: tuple[int, ...]) -> tuple[float, Rule]:
        own = [self._coarse[f] for f in start]
        shape = [coarse.members.shape[1] for coarse in own]
        cell = (
            own[0].bins if len(own) == 1 else own[0].bins.astype(np.intp) * shape[1] + own[1].bins
        )
        totals = []
        for weights in (self._score, None):
            cells = np.bincount(cell, weights, math.prod(shape)).reshape(shape)
            cells = own[0].members @ cells
            totals.append(cells if len(own) == 1 else cells @ own[1].members.T)
        merit = self._merit(*totals)
        best = np.unravel_index(merit.argmax(), merit.shape)
        rule = {f: coarse.codes(int(i)) for f, coarse, i in zip(start, own, best, strict=True)}
        return merit.max() - _COST_OF_A_CHOICE * (len(start) - 1), rule

    def _refined(self, rule: Rule) -> Rule:
        """Replace, drop or add one condition at a time, for as long as that pays."""
        for _ in range(2 * self._depth):
            before = rule
            for feature in list(rule):
                rule = self._with_best({f: c for f, c in rule.items() if f != feature}, [feature])
            if rule == before and len(rule) < self._depth:
                rule = self._with_best(
                    rule, [f for f in range(len(self._features)) if f not in rule]
                )
            if rule == before:
                break
        return dict(sorted(rule.items()))

    def _widened(self, rule: Rule) -> Rule:
        """Drop a condition that only picks the worst part of a segment that is weak throughout."""
        if len(rule) < 2:
            return rule
        inside = rows_in(rule, self._codes)
        excess, wider = self._score[inside].mean(), []
        for feature in rule:
            without = {f: codes for f, codes in rule.items() if f != feature}
            gained = self._score[rows_in(without, self._codes) & ~inside] / excess
            is_clear = gained.sum() > _CLEAR_T * math.sqrt((gained**2).sum())
            if is_clear and gained.mean() > _LEAST_EXCESS:
                wider.append((gained.mean(), without))
        return self._widened(max(wider, key=lambda found: found[0])[1]) if wider else rule

    def _with_best(self, rule: Rule, features: Sequence[int]) -> Rule:
        """The rule with the best condition on one of these features, if that is worth its cost."""
        rows = np.flatnonzero(rows_in(rule, self._codes))
        score = self._score[rows]
        best, merit = rule, float(self._merit(np.array(score.sum()), np.array(float(len(rows)))))
        for f in features:
            codes = self._codes[f][rows]
            totals = (np.bincount(codes, weights, 256).astype(float) for weights in (score, None))
            admitted, sums, counts, n_choices = _conditions(self._features[f], *totals)
            merits = self._merit(sums, counts)
            # Where errors are larger they also vary more, and so does the merit.
            cost = _COST_OF_A_CHOICE * max(score.var(), 1) * n_choices if rule else n_choices * 2.0
            merits = merits * (1 - _LEAST_GAIN) ** n_choices - cost
            if merits.max() > merit:
                best, merit = rule | {f: admitted(int(merits.argmax()))}, merits.max()
        return best

    def _is_variation(
        self, rule: Rule, inside: Mask, excess: float, found: list[tuple[Rule, Mask, float]]
    ) -> bool:
        """It borders on a rule of the same features, or lies mostly in one and is not far worse."""
        for earlier, rows, own_excess in found:
            if earlier.keys() == rule.keys() and all(
                self._touch(f, rule[f], earlier[f]) for f in rule
            ):
                return True
            if rows[inside].mean() > 0.5 and excess < own_excess:
                return True
        return False

    def _touch(self, feature: int, a: tuple[int, ...], b: tuple[int, ...]) -> bool:
        if self._features[feature].levels or (NULL,) in (a, b):
            return not set(a).isdisjoint(b)
        gap = max(a[0], b[0]) - min(a[-1], b[-1])
        return gap <= 1 + self._features[feature].n_codes // _COARSE_BINS


class _Coarse:
    """A feature's coarse `bins`, and in each row of `members` the bins of one condition."""

    def __init__(self, feature: Feature, codes: Codes) -> None:
        n = feature.n_codes
        n_bins = min(n, 4 * _COARSE_BINS if feature.levels else _COARSE_BINS)
        self._bin_of = np.full(256, n_bins + 1, dtype=np.uint8)
        self._bin_of[NULL] = n_bins
        if feature.levels:
            self._bin_of[:n_bins] = np.arange(n_bins)
            spans = [(i, i) for i in range(n_bins + 1)]
        else:
            self._bin_of[:n] = np.arange(n) * n_bins // n
            spans = [*itertools.combinations_with_replacement(range(n_bins), 2), (n_bins, n_bins)]
        first, last = np.array(spans).T[:, :, None]
        self.members = ((first <= np.arange(n_bins + 2)) & (np.arange(n_bins + 2) <= last)) * 1.0
        self.bins = self._bin_of[codes]

    def codes(self, condition: int) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self.members[condition][self._bin_of]).tolist())


def _conditions(
    feature: Feature, sums: Floats, counts: Floats
) -> tuple[Callable[[int], tuple[int, ...]], Floats, Floats, Floats]:
    """From the totals of each code, those of each condition, and how many choices it takes.

    The conditions are null, and each range of bins or the few worst levels. The first result gives
    a condition's codes.
    """
    n = feature.n_codes
    if feature.levels:
        order = np.argsort(-sums[:n] / (counts[:n] + 10), kind="stable")[:_MOST_LEVELS_IN_A_RULE]
        # After the worst levels together comes each level alone.
        order = np.concatenate([order, np.arange(n)])
        k = len(order) - n
        first = np.concatenate([np.zeros(k, dtype=np.intp), np.arange(k, k + n)])
        last = np.arange(k + n)
        n_choices = last - first + 1
    else:
        order = np.arange(n)
        first, last = np.triu_indices(n)
        n_choices = np.maximum((first > 0) * 1 + (last < n - 1), 1)
    totals = []
    for of_codes in (sums, counts):
        running = np.concatenate([[0], np.cumsum(of_codes[order])])
        totals.append(np.append(running[last + 1] - running[first], of_codes[NULL]))

    def codes(i: int) -> tuple[int, ...]:
        return (NULL,) if i == len(first) else tuple(sorted(order[first[i] : last[i] + 1].tolist()))

    return codes, totals[0], totals[1], np.append(n_choices, 1)
