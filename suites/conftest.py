def pytest_addoption(pluginmanager):
    """Not `pytest_plugins`, which pytest refuses when these suites are played beside others."""
    pluginmanager.import_plugin("gpu_conformance.plugin")
