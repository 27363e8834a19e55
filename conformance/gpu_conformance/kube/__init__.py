"""A thin Kubernetes client over plain JSON: requests, one list+watch, and object helpers."""
