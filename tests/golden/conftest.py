# The user's suite is played by `test_golden_files.py`, with the plugin that it needs.
collect_ignore = ["site"]
