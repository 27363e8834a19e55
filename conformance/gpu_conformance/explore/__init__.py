"""Generating, confirming and shrinking sequences of steps, which the rules judge."""
