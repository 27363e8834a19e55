"""A cluster that is someone else's, and may be in production. `docs/existing.md` describes it."""
