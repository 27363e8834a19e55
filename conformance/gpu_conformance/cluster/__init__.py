"""Clusters to run scenarios on: one interface, several backends."""
