"""The kind backend: real kubelets, each in a Docker container."""
