"""Yahoo's Today Module log R6A, and a simulated log of the same shape."""
