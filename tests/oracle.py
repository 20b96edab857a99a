"""Every metric in exact arithmetic, row by row, sharing no code with the library."""

import math
from decimal import Decimal, localcontext
from fractions import Fraction

NAN, INF = math.nan, math.inf

# Options to test each metric with. A metric that is missing here fails the suite.
CASES = {
    **{
        name: [{}]
        for name in """
            count actual_mean predicted_mean sse ssr sst mse rmse mae bias wape r2 multiple_r
            explained_variance max_error median_ae msle rmsle poisson_deviance gamma_deviance
            d2_absolute_error median_ape log_cosh pearson_r spearman_r ccc brier log_loss roc_auc
            gini relative_bias
        """.split()  # noqa: SIM905
    },
    "mape": [{}, {"percent": True, "skip_zeros": True}],
    "nrmse": [{}, {"by": "range"}, {"by": "sd"}],
    "smape": [{}, {"percent": True}],
    "adj_r2": [{"n_features": 1}],
    "aic": [{"n_features": 1}, {"n_features": 2, "intercept": False, "convention": "statsmodels"}],
    "aicc": [{"n_features": 1, "convention": "r"}],
    "bic": [{"n_features": 1, "convention": "r"}],
    "pinball": [{}, {"quantile": 0.9}],
    "d2_pinball": [{"quantile": 0.25}],
    "tweedie_deviance": [{}, {"power": 1.5}, {"power": 3}, {"power": -1}],
    "d2_tweedie": [{}, {"power": 1}],
    "huber": [{"delta": 0.5}],
    "within": [{"tolerance": 0.5}, {"tolerance": 0.25, "relative": True}],
    "error_quantile": [{"quantile": 0.75}, {"quantile": 0.25, "absolute": False}],
    "skill": [{"baseline": "other"}],
    "mase": [{"scale": "other"}],
    "rmsse": [{"scale": "other"}],
    **{name: [{}, {"cutpoint": 0.25}] for name in ("accuracy", "precision", "recall", "f1")},
    "specificity": [{}],
}
# These have their oracle in `tests/forecasts/`.
OF_DISTRIBUTIONS = {"coverage", "interval_width", "interval_score", "crps", "wql", "crossing_rate"}
CLASSES = {"accuracy", "precision", "recall", "specificity", "f1", "roc_auc", "brier", "log_loss"}
USES_N = {"count", "adj_r2", "aic", "aicc", "bic"}


def ln(x):
    with localcontext(prec=60):
        return Fraction((Decimal(x.numerator) / Decimal(x.denominator)).ln())


def power_of(x, exponent):
    with localcontext(prec=60):
        return Fraction((Decimal(x.numerator) / x.denominator) ** Decimal(exponent)) if x else 0


def relative(error, size):
    return 0 if error == 0 else INF if size == 0 else abs(error / size)


def deviance(y, mu, p):
    if p == 0:
        return (y - mu) ** 2
    if p == 1:
        return 2 * ((y * ln(y / mu) if y else 0) - y + mu)
    if p == 2:
        return 2 * (ln(mu / y) + y / mu - 1)
    a, b = Fraction(1 - p), Fraction(2 - p)
    first = power_of(max(y, Fraction(0)), 2 - p) / (a * b)
    return 2 * (first - y * power_of(mu, 1 - p) / a + power_of(mu, 2 - p) / b)


class Exact:
    def __init__(self, y, p, w, other):
        self.y, self.p, self.w, self.other = y, p, w, other
        self.n = len(y)
        self.e = [b - a for a, b in zip(y, p, strict=True)]

    def total(self, values):
        return sum(w * v for w, v in zip(self.w, values, strict=True))

    def mean(self, values, where=None):
        kept = [(w, v) for w, v, k in zip(self.w, values, where or self.w, strict=True) if k]
        return sum(w * v for w, v in kept) / sum(w for w, _ in kept) if kept else None

    def cov(self, a, b):
        mean_a, mean_b = self.mean(a), self.mean(b)
        return self.mean([(x - mean_a) * (z - mean_b) for x, z in zip(a, b, strict=True)])

    def corr(self, a, b):
        spread = self.cov(a, a) * self.cov(b, b)
        return self.cov(a, b) / math.sqrt(spread) if spread else None

    def quantile(self, values, share):
        target = Fraction(str(share)) * sum(self.w)
        pairs = list(zip(values, self.w, strict=True))
        reached = {v: sum(w for x, w in pairs if x <= v) for v in values}
        low = min(v for v in values if reached[v] >= target)
        return (low + min((v for v in values if reached[v] > target), default=low)) / 2

    def ranks(self, values):
        return [self.total([(x < v) + Fraction(x == v, 2) for x in values]) for v in values]

    def removed(self, loss, reference):
        return 1 - loss / reference if len(set(self.y)) > 1 and reference else None

    def count(self):
        return self.n

    def actual_mean(self):
        return self.mean(self.y)

    def predicted_mean(self):
        return self.mean(self.p)

    def sse(self):
        return self.total([e * e for e in self.e])

    def ssr(self):
        return self.total([(p - self.mean(self.y)) ** 2 for p in self.p])

    def sst(self):
        return self.cov(self.y, self.y) * sum(self.w)

    def mse(self):
        return self.sse() / sum(self.w)

    def rmse(self):
        return math.sqrt(self.mse())

    def mae(self):
        return self.mean(map(abs, self.e))

    def bias(self):
        return self.mean(self.e)

    def mape(self, percent=False, skip_zeros=False):
        value = self.mean(
            map(relative, self.e, self.y, strict=True), self.y if skip_zeros else None
        )
        return value and value * (100 if percent else 1)

    def wape(self):
        return relative(self.mae(), self.mean(map(abs, self.y)))

    def smape(self, percent=False):
        sizes = [abs(y) + abs(p) for y, p in zip(self.y, self.p, strict=True)]
        return self.mean(map(relative, self.e, sizes, strict=True)) * (200 if percent else 2)

    def median_ape(self):
        return self.quantile(list(map(relative, self.e, self.y, strict=True)), 0.5)

    def r2(self):
        return self.removed(self.sse(), self.sst())

    def multiple_r(self):
        return None if self.r2() is None or self.r2() < 0 else math.sqrt(self.r2())

    def explained_variance(self):
        return self.removed(self.cov(self.e, self.e), self.cov(self.y, self.y))

    def adj_r2(self, n_features):
        if self.r2() is None or self.n <= n_features + 1:
            return None
        return 1 - (1 - self.r2()) * (self.n - 1) / (self.n - n_features - 1)

    def fit(self, n_features, intercept=True, convention="rss"):
        n, k = self.n, n_features + intercept + (convention == "r")
        if self.sse() == 0:
            return -INF, k
        if convention == "rss":
            return n * math.log(self.sse() / n), k
        return n * math.log(2 * math.pi * self.sse() / n) + n - sum(map(math.log, self.w)), k

    def aic(self, **options):
        d, k = self.fit(**options)
        return d + 2 * k

    def aicc(self, **options):
        d, k = self.fit(**options)
        return d + 2 * k + 2 * k * (k + 1) / (self.n - k - 1) if self.n > k + 1 else None

    def bic(self, **options):
        d, k = self.fit(**options)
        return d + k * math.log(self.n)

    def max_error(self):
        return max(map(abs, self.e))

    def median_ae(self):
        return self.error_quantile(0.5)

    def error_quantile(self, quantile, absolute=True):
        return self.quantile([abs(e) if absolute else e for e in self.e], quantile)

    def within(self, tolerance, relative=False):
        limits = [Fraction(tolerance) * (abs(y) if relative else 1) for y in self.y]
        return self.mean([abs(e) <= limit for e, limit in zip(self.e, limits, strict=True)])

    def huber(self, delta):
        d = Fraction(delta)
        return self.mean([e * e / 2 if abs(e) <= d else d * (abs(e) - d / 2) for e in self.e])

    def log_cosh(self):
        with localcontext(prec=60):
            sizes = [abs(Decimal(e.numerator) / e.denominator) for e in self.e]
            return self.mean([Fraction(x + ((1 + (-2 * x).exp()) / 2).ln()) for x in sizes])

    def msle(self):
        if min(self.y + self.p) <= -1:
            return NAN
        return self.mean([ln((1 + p) / (1 + y)) ** 2 for y, p in zip(self.y, self.p, strict=True)])

    def rmsle(self):
        return math.sqrt(self.msle())

    def pinball(self, quantile=0.5, errors=None):
        q = Fraction(str(quantile))
        return self.mean([max(-q * e, (1 - q) * e) for e in errors or self.e])

    def d2_pinball(self, quantile):
        best = self.quantile(self.y, quantile)
        null = self.pinball(quantile, [best - y for y in self.y])
        return self.removed(self.pinball(quantile), null)

    def d2_absolute_error(self):
        return self.d2_pinball(0.5)

    def tweedie_deviance(self, power=0):
        bad_actual = (power >= 1 and min(self.y) < 0) or (power >= 2 and min(self.y) == 0)
        if bad_actual or (power != 0 and min(self.p) <= 0):
            return NAN
        return self.mean([deviance(y, p, power) for y, p in zip(self.y, self.p, strict=True)])

    def poisson_deviance(self):
        return self.tweedie_deviance(1)

    def gamma_deviance(self):
        return self.tweedie_deviance(2)

    def d2_tweedie(self, power=0):
        loss = self.tweedie_deviance(power)
        if math.isnan(loss) or len(set(self.y)) == 1:
            return NAN if math.isnan(loss) else None
        return 1 - loss / self.mean([deviance(y, self.mean(self.y), power) for y in self.y])

    def pearson_r(self):
        return self.corr(self.y, self.p)

    def spearman_r(self):
        return self.corr(self.ranks(self.y), self.ranks(self.p))

    def ccc(self):
        spread = self.cov(self.y, self.y) + self.cov(self.p, self.p) + self.bias() ** 2
        return 2 * self.cov(self.y, self.p) / spread if len(set(self.y)) > 1 else None

    def gini(self):
        """The area between the Lorenz curve and the diagonal, as a sum over pairs of rows."""

        def area(order):
            rows = list(zip(self.y, order, self.w, strict=True))
            return sum(v * w * (y - z) for y, p, v in rows for z, q, w in rows if p > q)

        return area(self.p) / area(self.y) if len(set(self.y)) > 1 else None

    def nrmse(self, by="mean"):
        sizes = {
            "mean": abs(self.mean(self.y)),
            "range": max(self.y) - min(self.y),
            "sd": math.sqrt(self.cov(self.y, self.y)),
        }
        return self.rmse() / sizes[by] if sizes[by] else None

    def relative_bias(self):
        return self.total(self.e) / self.total(self.y) if self.total(self.y) else None

    def skill(self, baseline):
        reference = self.total([(b - y) ** 2 for b, y in zip(self.other, self.y, strict=True)])
        return 1 - self.sse() / reference if reference else -INF if self.sse() else None

    def mase(self, scale):
        return (
            NAN
            if min(self.other) < 0
            else self.mean(map(relative, self.e, self.other, strict=True))
        )

    def rmsse(self, scale):
        squares = [x**2 for x in map(relative, self.e, self.other, strict=True)]
        return NAN if min(self.other) < 0 else math.sqrt(self.mean(squares))

    def brier(self):
        return self.mse() if all(0 <= p <= 1 for p in self.p) else NAN

    def log_loss(self):
        if not all(0 <= p <= 1 for p in self.p):
            return NAN
        given = [p if y else 1 - p for y, p in zip(self.y, self.p, strict=True)]
        return self.mean([-ln(p) if p else INF for p in given])

    def roc_auc(self):
        rows = list(zip(self.y, self.p, self.w, strict=True))
        pairs = [(v * w, p - q) for y, p, v in rows if y for z, q, w in rows if not z]
        won = sum(w * ((gap > 0) + Fraction(gap == 0, 2)) for w, gap in pairs)
        return won / sum(w for w, _ in pairs) if pairs else None

    def share(self, cutpoint, hits, among):
        """Both name cells of the confusion matrix, with repeats."""
        names = {(1, True): "tp", (0, True): "fp", (1, False): "fn", (0, False): "tn"}
        cells = [names[y, p >= cutpoint] for y, p in zip(self.y, self.p, strict=True)]
        top, bottom = (self.total([part.split().count(c) for c in cells]) for part in (hits, among))
        return top / bottom if bottom else None

    def accuracy(self, cutpoint=0.5):
        return self.share(cutpoint, "tp tn", "tp fp fn tn")

    def precision(self, cutpoint=0.5):
        return self.share(cutpoint, "tp", "tp fp")

    def recall(self, cutpoint=0.5):
        return self.share(cutpoint, "tp", "tp fn")

    def specificity(self, cutpoint=0.5):
        return self.share(cutpoint, "tn", "tn fp")

    def f1(self, cutpoint=0.5):
        return self.share(cutpoint, "tp tp", "tp tp fp fn")


def expected(name, frame, weight=None, **options):
    """The metric of the columns `y` and `pred`, under the three rules."""
    reads_other = "other" in options.values()
    ones = [1] * frame.height
    columns = [frame["y"], frame["pred"], frame[weight] if weight else ones]
    columns.append(frame["other"] if reads_other else ones)
    rows = [row for row in zip(*columns, strict=True) if None not in row and row[2] != 0]
    if name == "count" or not rows:
        return len(rows) if name == "count" else None
    unread = {"actual_mean": 1, "sst": 1, "predicted_mean": 0}.get(name)
    rows = [[0 if i == unread else value for i, value in enumerate(row)] for row in rows]
    if any(math.isnan(value) for row in rows for value in row) or min(r[2] for r in rows) < 0:
        return NAN
    if name in CLASSES and any(row[0] not in (0, 1) for row in rows):
        return NAN
    exact = Exact(*([Fraction(value) for value in column] for column in zip(*rows, strict=True)))
    value = getattr(exact, name)(**options)
    return None if value is None else float(value)
