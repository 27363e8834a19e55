pytest_plugins = ["gpu_conformance.plugin"]
