"""A model is a design and a set of questions."""
