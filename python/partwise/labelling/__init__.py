"""`partwise label`: a local page on which the user marks objects while a detector learns."""
