"""Showing what a model learned: Matplotlib figures, a page, and notebook displays."""
