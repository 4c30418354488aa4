"""Images, labels and the files that hold them."""
