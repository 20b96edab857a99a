"""How much a metric could differ in another sample: units, intervals and tests."""
