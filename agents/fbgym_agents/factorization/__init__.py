"""The matrix factorization model of Koren, Bell and Volinsky (2009)."""
