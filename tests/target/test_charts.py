import gzip
import os

import pytest

from gpu_conformance.errors import InputError
from gpu_conformance.target.charts import resolve_chart
from gpu_conformance.tools import program
from gpu_conformance.tools.commands import run
from support_artifacts import entry, files, registry, serving, symlink, tar


def chart_files(version, name="demo"):
    metadata = f"apiVersion: v2\nname: {name}\nversion: {version}\nappVersion: 24.10\n"
    return {"Chart.yaml": metadata.encode(), "templates/a.yaml": b"kind: ConfigMap\n"}


def packaged(content, *more):
    return gzip.compress(tar(*(entry(f"demo/{n}", data) for n, data in content.items()), *more))


def helm(*arguments):
    run([program("helm"), *arguments], env=os.environ)


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    """Versions 1.0.0 and 2.0.0 as archives, and 1.0.0 as the folder `source`."""
    for kind in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"HELM_{kind}_HOME", str(tmp_path / "helm"))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))
    shelf = tmp_path / "my charts"
    (shelf / "source/templates").mkdir(parents=True)
    for name, data in chart_files("1.0.0").items():
        (shelf / "source" / name).write_bytes(data)
    for version in ("1.0.0", "2.0.0"):
        (shelf / f"demo-{version}.tgz").write_bytes(packaged(chart_files(version)))
    return shelf


def test_every_form_of_reference_gives_the_same_chart(shelf, tmp_path):
    with serving(shelf) as web, registry() as oci:
        helm("repo", "index", shelf)
        helm("repo", "add", "mine", f"http://{web}")
        for archive in shelf.glob("*.tgz"):
            helm("push", archive, f"oci://{oci}/charts", "--plain-http")
        fixed = [f"{shelf}/source", f"{shelf}/demo-1.0.0.tgz", f"http://{web}/demo-1.0.0.tgz"]
        versioned = ["mine/demo", f"http://{web}/demo", f"oci://{oci}/charts/demo"]
        digests = set()
        for ref in fixed + versioned:
            chart = resolve_chart(ref, "1.0.0", tmp_path / "into")
            assert (chart.name, chart.version, chart.app_version) == ("demo", "1.0.0", "24.10")
            assert list((tmp_path / "into").iterdir()) == [chart.folder]
            assert files(chart.folder) == chart_files("1.0.0")
            digests.add(chart.digest)
        assert len(digests) == 1
        for ref in versioned:
            newest = resolve_chart(ref, None, tmp_path / "into")
            assert newest.version == "2.0.0"
            assert newest.digest not in digests
            with pytest.raises(InputError, match=r"Cannot fetch the chart .*3\.0\.0"):
                resolve_chart(ref, "3.0.0", tmp_path / "into")
        for ref in fixed:
            with pytest.raises(InputError, match=r"has version 1\.0\.0, but --chart-version"):
                resolve_chart(ref, "2.0.0", tmp_path / "into")


def test_the_copy_shares_nothing_with_its_source(shelf, tmp_path):
    (tmp_path / "values.yaml").write_text("a: 1")
    (shelf / "source/values.yaml").symlink_to(tmp_path / "values.yaml")
    chart = resolve_chart(str(shelf / "source"), "v1.0.0", tmp_path / "into")
    assert files(chart.folder)["values.yaml"] == b"a: 1"


def test_the_copy_never_replaces_its_source(shelf):
    source = (shelf / "source").rename(shelf / "demo")
    with pytest.raises(InputError, match="would overlap"):
        resolve_chart(str(source), None, shelf)


def test_an_archive_cannot_bring_in_the_users_files(tmp_path):
    (tmp_path / "mine").write_text("private")
    link = symlink("demo/values.yaml", tmp_path / "mine")
    (tmp_path / "a.tgz").write_bytes(packaged(chart_files("1.0.0"), link))
    chart = resolve_chart(str(tmp_path / "a.tgz"), None, tmp_path / "into")
    assert files(chart.folder) == chart_files("1.0.0")


def test_a_password_in_the_url_is_not_passed_on(shelf, tmp_path):
    with serving(shelf) as web:
        chart = resolve_chart(f"http://me:made-up@{web}/demo-1.0.0.tgz", None, tmp_path / "into")
    assert chart.reference == f"http://{web}/demo-1.0.0.tgz"


def test_what_is_no_chart_is_explained(shelf, tmp_path):
    (shelf / "text.tgz").write_text("text")
    (shelf / "climbs.tgz").write_bytes(packaged(chart_files("1.0.0", name="../up")))
    for ref, reason in [
        (shelf / "absent", "does not exist"),
        (shelf, "no Chart.yaml"),
        (shelf / "text.tgz", "not a tar archive"),
        (shelf / "climbs.tgz", "Chart.yaml:2: name"),
        ("unknown/demo", "helm repo add"),
    ]:
        with pytest.raises(InputError, match=reason):
            resolve_chart(str(ref), None, tmp_path / "into")
