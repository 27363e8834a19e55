"""The stand-in for NVIDIA's driver, on which its unmodified node agents run with no GPU."""
