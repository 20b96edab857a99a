"""Which check covers which public name."""

CHECKS = {}

# The names that take no data, so that the factors mean nothing to them.
EXEMPT = {
    "GateResult": "the type of the gate's result",
    "Report": "the type of a report",
    "Metric": "the type of every metric",
    "RegNamespace": "the type of `.reg`",
    "Sample": "the type of a formula's argument",
    "StepwiseFit": "the type of a fit; its methods are names of their own",
    "catalogue": "lists the metrics; `test_the_catalogue_lists_the_checked_metrics`",
    "datasets.flights": "is data; `test_the_flights_score_as_in_numpy`",
    "plot.FORMATS": "a constant",
}


def covers(*names):
    """Run a function of a `Case` in every combination, as the check of these public names."""

    def register(check):
        CHECKS[check] = names
        return check

    return register
