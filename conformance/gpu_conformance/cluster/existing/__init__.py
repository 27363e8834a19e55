"""A cluster that is someone else's, and may be in production. `docs/how-to/existing.md` describes it."""
