"""From an evidence folder to what people and programs read."""
