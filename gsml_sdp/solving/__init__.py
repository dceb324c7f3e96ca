"""The ways from a model to its certified answer."""
