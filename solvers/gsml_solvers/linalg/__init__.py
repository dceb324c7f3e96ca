"""Dense linear algebra that the methods share."""
