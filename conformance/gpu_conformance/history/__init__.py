"""What happened in a scenario: its entries, the states they add up to, and their file format."""
