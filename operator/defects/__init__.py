"""Planted defects. Each function overrides a small part of the reference operator."""
