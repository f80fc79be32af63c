"""Running agents and scoring them."""
