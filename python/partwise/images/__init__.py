"""From a file, a video or an array to pixels."""
