"""Pretrained networks as a source of feature maps."""
