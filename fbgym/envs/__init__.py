"""Sources of rounds, and the Gymnasium classes that walk through them."""
