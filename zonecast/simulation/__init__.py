"""Simulated buildings, for training and the demo."""
