"""Comparisons: making one, showing its results, and keeping them."""
