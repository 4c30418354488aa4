"""Classifying whole images."""
