"""Whether a model in production has become worse, from its states."""
