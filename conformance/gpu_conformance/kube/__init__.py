"""A thin Kubernetes client over plain JSON. The official one is too slow for every event."""
