"""Models of NVIDIA's operands, with their upstream behaviour, defects included."""
