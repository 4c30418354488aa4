"""What the detector and the structure classifier share: parts, and the kernel over them."""
