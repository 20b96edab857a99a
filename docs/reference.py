"""Write reference.md from the registry: `python docs/reference.py`."""

import inspect
from pathlib import Path

import polars_regmetrics as rm

PAGE = Path(__file__).with_suffix(".md")
TITLES = {
    "error": "Errors",
    "relative": "Relative errors",
    "fit": "Fit",
    "criteria": "Information criteria",
    "correlation": "Correlation",
    "deviance": "Quantile losses and deviances",
    "yardstick": "Against a baseline or a scale",
    "distribution": "Intervals and distributions",
    "probability": "Probability models",
    "descriptive": "Descriptive",
}
# Each metric's name in scikit-learn and in yardstick.
ELSEWHERE = {
    "mse": ("mean_squared_error", "rmse^2"),
    "rmse": ("root_mean_squared_error", "rmse"),
    "mae": ("mean_absolute_error", "mae"),
    "bias": ("", "-msd"),
    "max_error": ("max_error", ""),
    "median_ae": ("median_absolute_error", ""),
    "huber": ("", "huber_loss"),
    "mape": ("mean_absolute_percentage_error", "mape / 100"),
    "smape": ("", "smape / 100"),
    "msle": ("mean_squared_log_error", ""),
    "rmsle": ("root_mean_squared_log_error", ""),
    "r2": ("r2_score", "rsq_trad"),
    "explained_variance": ("explained_variance_score", ""),
    "pearson_r": ("", "±sqrt(rsq)"),
    "ccc": ("", "ccc(bias = TRUE)"),
    "pinball": ("mean_pinball_loss", ""),
    "poisson_deviance": ("mean_poisson_deviance", ""),
    "gamma_deviance": ("mean_gamma_deviance", ""),
    "tweedie_deviance": ("mean_tweedie_deviance", ""),
    "d2_absolute_error": ("d2_absolute_error_score", ""),
    "d2_pinball": ("d2_pinball_score", ""),
    "d2_tweedie": ("d2_tweedie_score", ""),
    "mase": ("", "mase(mae_train = scale)"),
    "brier": ("brier_score_loss", "brier_class"),
    "log_loss": ("log_loss", "mn_log_loss"),
    "roc_auc": ("roc_auc_score", "roc_auc"),
    "accuracy": ("accuracy_score", "accuracy"),
    "precision": ("precision_score", "precision"),
    "recall": ("recall_score", "recall"),
    "specificity": ("recall_score(pos_label=0)", "spec"),
    "f1": ("f1_score", "f_meas"),
}
BETTER = {
    "minimize": "lower is better",
    "maximize": "higher is better",
    "zero": "best at 0",
    "level": "best at the interval's nominal level",
}
INTRODUCTION = """\
# Metric reference

Each metric takes `actual`, `predicted`, `weight=None` and the options shown. In the formulas, `e`
is predicted − actual, `ȳ` is the mean actual, and sums and means are weighted.
[Rules and accuracy](rules.md) apply to every metric. `rm.catalogue()` gives this list as a frame.

Each entry ends with the metric's range, which values are better, and these terms:

- *Merges*: the metric can be computed on parts of the data and combined, so its memory does not
  grow with the rows and it works with [`accumulate`](states.md). `d2_tweedie` merges only with
  `power=0`.
- *Sorts*: the metric needs all the rows in memory at once, as a median or a rank does.
- *No interval*: no confidence interval is available for it.

The equivalents in R's yardstick 1.3.2 hold with weights too, with two exceptions. Its `brier_class`
weights rows by exp(weight), and its `ccc` applies a small-sample correction to weighted moments.
yardstick takes a factor's first level as the event, whereas this library takes 1 or true.
"""


def entry(row: dict) -> str:
    text = inspect.cleandoc(getattr(rm, row["name"]).__doc__).partition(">>>")[0].strip()
    facts = [f"From {row['min']:g} to {row['max']:g}", BETTER.get(row["direction"])]
    facts += ["merges" if row["merges"] else "sorts", None if row["interval"] else "no interval"]
    others = zip(("scikit-learn", "yardstick"), ELSEWHERE.get(row["name"], ()), strict=False)
    names = "".join(f" In {library}: `{name}`." for library, name in others if name)
    options = f"`{', '.join(row['options'])}`\n\n" if row["options"] else ""
    return f"### {row['name']}\n\n{options}{text}\n\n{'; '.join(filter(None, facts))}.{names}\n"


def page() -> str:
    parts = [INTRODUCTION]
    for (family,), rows in rm.catalogue().group_by("family", maintain_order=True):
        parts += [f"## {TITLES[family]}\n", *map(entry, rows.iter_rows(named=True))]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
