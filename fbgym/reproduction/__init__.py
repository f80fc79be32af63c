"""The experiments of "Factorization Bandits for Interactive Recommendation", and its claims."""
