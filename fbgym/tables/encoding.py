"""The former place of `read_item_features`."""

from fbgym.tables.own_features import read_item_features

__all__ = ["read_item_features"]
