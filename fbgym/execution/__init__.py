"""Playing runs, each in a process of its own, and storing them."""
