"""Multi-node conformance tests for Kubernetes GPU operators."""
