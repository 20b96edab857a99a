"""`Metric`, the decorator that makes one, and the registry."""

import copy
import functools
import inspect
import math
import types
from annotationlib import Format
from collections.abc import Callable
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Protocol,
    Self,
    overload,
)

import polars as pl

from polars_regmetrics.checks import check_choice, check_flag, suggestion
from polars_regmetrics.columns import IntoArray, IntoColumn, is_array
from polars_regmetrics.expressions.build import metric_expression
from polars_regmetrics.formula.prediction import IntoPrediction, Prediction
from polars_regmetrics.formula.recipe import Recipe
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.formula.traits import Direction, IntoDirection, IntoRange, Range, Traits
lazy from polars_regmetrics.engine.arrays import score_arrays

BUILT_IN: dict[str, Metric[...]] = {}
CUSTOM: dict[str, Metric[...]] = {}
"""Users' metrics by name. A later definition replaces an earlier one, as in a notebook."""


class Namespace:
    """A metric that is an attribute of a namespace becomes a method with `actual` filled in."""

    def __init__(self, actual: pl.Expr) -> None:
        self.actual = actual


class Method[**P](Protocol):
    """A metric as a method of `.reg`."""

    def __call__(
        self,
        predicted: IntoPrediction,
        weight: IntoColumn | None = None,
        *args: P.args,
        **options: P.kwargs,
    ) -> pl.Expr: ...


class Metric[**P]:
    """A formula over a `Sample`, callable as `metric(actual, predicted, *, weight=None, ...)`.

    Names and expressions give an expression. Arrays give a float, or None if it is undefined.
    """

    def __init__(
        self, formula: Callable[Concatenate[Sample, P], pl.Expr], traits: Traits | None = None
    ) -> None:
        self.traits = traits or Traits()
        self.formula: Callable[..., pl.Expr] = formula
        self.name = self.__name__ = self.__qualname__ = formula.__name__
        self.__doc__ = formula.__doc__
        self.__module__ = formula.__module__
        # An annotation may name a type that only a type checker imports.
        signature = inspect.signature(formula, annotation_format=Format.FORWARDREF)
        _, *options = signature.parameters.values()
        self.parameters = {p.name: p.replace(kind=p.KEYWORD_ONLY) for p in options}
        if reserved := self.parameters.keys() & {"actual", "predicted", "weight", "sample_weight"}:
            raise TypeError(f"{self.name} cannot have an option named {reserved.pop()!r}")
        self.options = {p.name: p.default for p in options if p.default is not p.empty}

    @property
    def family(self) -> str:
        return self.traits.family

    @property
    def is_custom(self) -> bool:
        return self.family == "custom"

    @property
    def direction(self) -> Direction | None:
        """Which values are better, if any are."""
        direction = self.traits.direction
        return direction(self.options) if callable(direction) else direction

    @property
    def ideal(self) -> float | None:
        """The best value, where values on either side of it are worse."""
        if self.direction == "level":
            return self.options.get("level")
        return 0.0 if self.direction == "zero" else None

    @property
    def best(self) -> float:
        """Its ideal, or else the better end of its range, which may be infinite."""
        if self.ideal is not None:
            return self.ideal
        least, greatest = self.range
        return greatest if self.direction == "maximize" else least

    def loss(self, value: pl.Expr) -> pl.Expr:
        """A value of the metric, turned so that lower is better and, if possible, 0 is best."""
        if self.ideal is not None:
            return (value - self.ideal).abs()
        if self.direction == "maximize":
            return self.best - value if math.isfinite(self.best) else -value
        return value

    @property
    def range(self) -> Range:
        """The least and the greatest value that the metric can take."""
        ends = self.traits.range
        return ends(self.options) if callable(ends) else ends

    @property
    def missing_options(self) -> list[str]:
        """The options that have neither a default nor a value yet."""
        return [name for name in self.parameters if name not in self.options]

    @property
    def recipe(self) -> Recipe:
        if missing := self.missing_options:
            raise TypeError(f"{self.name} needs the option {missing[0]}=...")
        options = {name: self.options[name] for name in self.parameters}
        # A user's formula may read a variable that has changed, so it is never cached.
        if self.is_custom or not all(
            isinstance(v, str | float | int | None) for v in options.values()
        ):
            return _recipe(self, options)
        return _built_in_recipe(self.name, **options)

    def with_options(self, **options: object) -> Metric[...]:
        """The same metric with options set, for the `metrics` of a table or a summary.

        >>> import polars_regmetrics as rm
        >>> rm.mape.with_options(percent=True)
        mape(percent=True, skip_zeros=False)
        """
        if name := min(options.keys() - self.parameters.keys(), default=None):
            hint = suggestion(name, self.parameters) if self.parameters else "it has none"
            raise TypeError(f"{self.name} has no option {name!r}; {hint}")
        configured = copy.copy(self)
        configured.options = self.options | options
        if not configured.missing_options:
            _ = configured.recipe  # a bad value is refused here, not where it is used
        return configured

    def _call(
        self,
        actual: IntoColumn | IntoArray,
        predicted: IntoPrediction | IntoArray,
        *,
        weight: IntoColumn | IntoArray | None = None,
        sample_weight: IntoArray | None = None,
        **options: object,
    ) -> pl.Expr | float | None:
        if sample_weight is not None:  # the name by which scikit-learn passes weights
            if weight is not None:
                raise TypeError("sample_weight is another name for weight; pass only one")
            weight = sample_weight
        given: list[Any] = [actual, predicted, weight]
        parts = predicted.columns() if isinstance(predicted, Prediction) else []
        if any(map(is_array, [*given, *parts, *options.values()])):
            return score_arrays(self, actual, predicted, weight, options)
        return metric_expression((self.with_options(**options) if options else self).recipe, *given)

    if TYPE_CHECKING:
        # Typing allows no keyword-only argument beside a ParamSpec.
        @overload
        def __call__(
            self,
            actual: IntoColumn,
            predicted: IntoPrediction,
            weight: IntoColumn | None = None,
            *args: P.args,
            **options: P.kwargs,
        ) -> pl.Expr: ...
        @overload
        def __call__(
            self,
            actual: IntoArray,
            predicted: IntoArray | Prediction | float,
            weight: IntoArray | None = None,
            *args: P.args,
            **options: P.kwargs,
        ) -> float | None: ...
        def __call__(self, *args: Any, **options: Any) -> Any: ...

    else:
        __call__ = _call

    @property
    def __signature__(self) -> inspect.Signature:
        *shared, _ = inspect.signature(
            self._call, annotation_format=Format.STRING
        ).parameters.values()
        own = [p.replace(default=self.options.get(n, p.empty)) for n, p in self.parameters.items()]
        return inspect.Signature([*shared, *own], return_annotation=pl.Expr | float | None)

    @overload
    def __get__(self, holder: Namespace, owner: type | None = None) -> Method[P]: ...
    @overload
    def __get__(self, holder: object, owner: type | None = None) -> Self: ...
    def __get__(self, holder: object, owner: type | None = None) -> Any:
        return types.MethodType(self, holder.actual) if isinstance(holder, Namespace) else self

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        if self.is_custom:
            return Metric, (self.formula, self.traits), {"options": self.options}
        return _unpickle_built_in, (self.name, self.options)

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{k}={v!r}' for k, v in self.options.items())})"


class _Decorator(Protocol):
    def __call__[**P](self, formula: Callable[Concatenate[Sample, P], pl.Expr], /) -> Metric[P]: ...


@overload
def metric[**P](formula: Callable[Concatenate[Sample, P], pl.Expr], /) -> Metric[P]: ...
@overload
def metric(
    *,
    direction: IntoDirection = None,
    range: IntoRange = ...,
    in_sample: bool = False,
) -> _Decorator: ...
def metric(
    formula: Any = None,
    /,
    *,
    direction: IntoDirection = None,
    range: IntoRange = (-math.inf, math.inf),
    in_sample: bool = False,
) -> Any:
    """Make a metric from a formula over a `Sample`.

    The formula's further arguments become the metric's options. `direction` says which values
    are better: "minimize", "maximize", "zero", or "level" for those nearest its option `level`.
    `range` bounds its intervals. Either may be a function of the options. `in_sample` marks a
    metric that, like AIC, is for the rows that a model was fitted on: it gets no interval, and
    compares models only on equal rows.

    >>> import polars_regmetrics as rm
    >>> @rm.metric(direction="minimize", range=(0, 1))
    ... def overshoot_rate(s):
    ...     return s.mean(s.error > 0)
    >>> df = pl.DataFrame({"y": [3, 1, 2, None], "pred": [4, 0, 2, 8]})
    >>> df.select(overshoot_rate("y", "pred")).item()
    0.3333333333333333
    """
    if direction is not None and not callable(direction):
        check_choice("direction", direction, Direction)
    if not callable(range) and not range[0] < range[1]:
        raise ValueError(f"range must be (least, greatest), not {range!r}")
    check_flag("in_sample", in_sample)
    register = _registering(CUSTOM, Traits(direction=direction, range=range, in_sample=in_sample))
    return register if formula is None else register(formula)


def built_in(family: str, **traits: Any) -> _Decorator:
    """`metric` for the library's own formulas, which may declare any of the `Traits`."""
    return _registering(BUILT_IN, Traits(family, **traits))


def _registering(registry: dict[str, Metric[...]], traits: Traits) -> _Decorator:
    def register[**P](formula: Callable[Concatenate[Sample, P], pl.Expr]) -> Metric[P]:
        registry[formula.__name__] = made = Metric(formula, traits)
        return made

    return register


def known_metrics() -> dict[str, Metric[...]]:
    """All metrics by name. A built-in one keeps its name even if a user's has the same."""
    return CUSTOM | BUILT_IN


def find(name: str) -> Metric[...]:
    """A level may follow a name in percent, as in the column `coverage_80`."""
    known = known_metrics()
    base, _, percent = name.rpartition("_")
    takes_level = base in BUILT_IN and "level" in BUILT_IN[base].parameters
    if name not in known and takes_level and percent.replace(".", "", 1).isdigit():
        return BUILT_IN[base].with_options(level=float(percent) / 100)
    if name not in known:
        raise ValueError(
            f"unknown metric {name!r}; {suggestion(name, known)} (catalogue() lists them all)"
        )
    return known[name]


def _unpickle_built_in(name: str, options: dict[str, Any]) -> Metric[...]:
    return BUILT_IN[name].with_options(**options)


def _recipe(metric: Metric[...], options: dict[str, Any]) -> Recipe:
    strict = metric.traits.strict
    return Recipe(
        metric.name,
        functools.partial(metric.formula, **options),
        strict=strict(options) if callable(strict) else strict,
        dtype=metric.traits.dtype,
        quantile=options["quantile"] if metric.traits.judges_quantile else None,
    )


@functools.lru_cache(maxsize=512, typed=True)
def _built_in_recipe(name: str, /, **options: object) -> Recipe:
    return _recipe(BUILT_IN[name], options)
