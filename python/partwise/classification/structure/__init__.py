"""The structure kernel as its paper uses it: to classify cut-out images."""
