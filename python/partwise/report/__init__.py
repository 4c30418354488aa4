"""Showing what a model learned: Matplotlib figures, a page, and notebook displays."""

from partwise.report import figures as figures
