"""All that is one vendor's. Each is loaded by its entry point, and nothing imports it."""
