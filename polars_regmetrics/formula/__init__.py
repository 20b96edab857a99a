"""What a metric is: a formula over a `Sample`, under the three rules for dirty data."""
