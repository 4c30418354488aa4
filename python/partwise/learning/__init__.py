"""The machinery that all kernel machines share."""
