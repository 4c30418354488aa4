"""Threads, clusters, the disk cache, atomic files and progress bars."""
