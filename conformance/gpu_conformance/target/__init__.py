"""The operator under test: its target file, chart, image and routes of installation."""
