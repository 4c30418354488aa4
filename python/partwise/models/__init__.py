"""What a model holds, and the files that it is kept in."""
