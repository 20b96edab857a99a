"""The search for weak segments."""
