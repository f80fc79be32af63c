"""The asv suite. `peers` and `studies` have no `__init__.py`, so that asv does not import them."""
