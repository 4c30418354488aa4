"""The kernels that a classifier can sum. `base.py` says what each must provide."""
