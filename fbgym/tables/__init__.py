"""A user's file or DataFrame, read into `Interactions` or a `ClickLog`."""
