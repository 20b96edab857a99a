"""What every metric shares: its sample, its statistics and the rules for dirty data."""
