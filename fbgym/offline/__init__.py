"""Off-policy evaluation: recording a policy's log, and estimating other policies from it."""
