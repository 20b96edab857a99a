"""From the frames of a backtest to what the tables take."""
