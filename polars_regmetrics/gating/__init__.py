"""The release gate: the policy that turns comparisons into a pass or a failure."""
