"""Profiles, the bundle that `certify` writes, and what `verify` holds against it."""
