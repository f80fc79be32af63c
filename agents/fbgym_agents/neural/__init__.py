"""The network and the training loop that the neural agents share. They need PyTorch."""
