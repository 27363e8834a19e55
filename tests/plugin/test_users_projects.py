"""The plugin in a project that has tests, fixtures and options of its own."""

import pytest

from support_released import program, verdicts_in

SCENARIO = """
from gpu_conformance.suite import claims, requirements, topology

@requirements("SCHED-001")
@topology("two-gpus")
def test_installs({fixtures}):
    operator.install()
    expect.eventually("SCHED-001", claims.counts_are_right(), within="startup")
"""
FIXTURE = """
import pytest

@pytest.fixture
def {name}():
    return "mine"
"""
OPTION = """
def pytest_addoption(parser):
    parser.addoption("--chart"{more})
"""
PLUGIN = ("-p", "gpu_conformance.plugin")


def pytest_in(folder, *arguments):
    return program("pytest", "-p", "no:cacheprovider", *arguments, cwd=folder)


@pytest.mark.parametrize(
    ("body", "workers", "status"), [("pass", 0, 0), ("1 / 0", 0, 1), ("pass", 1, 0)]
)
def test_ordinary_tests_alone_get_pytests_status_and_no_report(tmp_path, body, workers, status):
    (tmp_path / "test_mine.py").write_text(f"def test_mine(): {body}")

    done = pytest_in(tmp_path, *PLUGIN, f"-n{workers}")

    assert done.returncode == status, done.stdout
    assert not (tmp_path / "reports").exists()


def test_the_command_does_not_take_ordinary_tests_for_a_passing_operator(tmp_path):
    (tmp_path / "test_mine.py").write_text("def test_mine(): pass")

    done = program("gpu-conformance", "run", "-n0", "test_mine.py", cwd=tmp_path)

    assert done.returncode == 7
    assert "no scenario was chosen" in done.stdout


def test_the_harness_sets_up_whatever_a_users_fixtures_are_called(tmp_path):
    names = ("cluster", "scene", "_release", "installation")
    (tmp_path / "conftest.py").write_text("".join(FIXTURE.format(name=each) for each in names))
    ordinary = "\ndef test_mine(cluster, scene):\n    assert cluster == scene == 'mine'\n"
    (tmp_path / "test_site.py").write_text(SCENARIO.format(fixtures="operator, expect") + ordinary)

    done = pytest_in(tmp_path, *PLUGIN, "--report-dir=report")

    assert done.returncode == 0, done.stdout
    assert verdicts_in(tmp_path / "report")["SCHED-001"] == "pass"


def test_a_scenario_that_would_get_a_users_fixture_for_the_harnesss_is_refused(tmp_path):
    (tmp_path / "conftest.py").write_text(FIXTURE.format(name="cluster"))
    (tmp_path / "test_site.py").write_text(SCENARIO.format(fixtures="cluster, operator, expect"))

    done = pytest_in(tmp_path, *PLUGIN)

    assert done.returncode == 4
    assert f"`cluster`, and would get the one in {tmp_path / 'conftest.py'}" in done.stdout
    assert not (tmp_path / "reports").exists()


@pytest.mark.parametrize(
    ("where", "text", "arguments"),
    [
        ("conftest.py", OPTION.format(more=""), PLUGIN),
        ("conftest.py", OPTION.format(more=", dest='mine'"), PLUGIN),
        ("conftest.py", "pytest_plugins = ['gpu_conformance.plugin']" + OPTION.format(more=""), ()),
        ("site/conftest.py", OPTION.format(more=""), PLUGIN),
    ],
)
def test_an_option_that_both_define_is_refused_by_name(tmp_path, where, text, arguments):
    (tmp_path / "site").mkdir()
    (tmp_path / where).write_text(text)
    (tmp_path / "site/test_site.py").write_text(SCENARIO.format(fixtures="operator, expect"))

    done = pytest_in(tmp_path, *arguments)

    assert done.returncode == 4, done.stdout
    assert "both define --chart" in done.stdout
    assert "Traceback" not in done.stdout
