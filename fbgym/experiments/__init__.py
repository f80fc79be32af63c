"""Comparing, tuning and auditing, and the statistics of the results."""
