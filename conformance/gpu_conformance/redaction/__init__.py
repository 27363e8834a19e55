"""Replacing a user's free text, which may hold secrets, by digests before it is stored.

Nothing here guesses what a secret looks like. Text is hidden because of who supplied it.
"""
