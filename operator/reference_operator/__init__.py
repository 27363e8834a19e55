"""A small, level-triggered GPU operator that speaks NVIDIA's API. It installs no kernel driver."""
