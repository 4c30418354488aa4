"""Training a detector from boxes alone. train.py holds the order of the steps."""
