"""A cluster that is someone else's, and may be in production."""
