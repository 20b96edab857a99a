"""Variable selection for linear, logistic and Poisson models."""
