"""The docs' links lead somewhere, and the commands of the first pages work as printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support_site import ADMIN, CONTEXT, machines, site

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
# The reference operator and a cluster of the test's own stand in for what needs the internet.
IN_PLACE = {
    r"( --target nvidia)? --chart https://\S+ --chart-version \S+": "",
    "--minutes 10": "--minutes 0.1",
    "--context prod": CONTEXT,
}


def statuses(page, folder, env):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    for pattern, text in IN_PLACE.items():
        blocks = re.sub(pattern, text, blocks)
    lines = dict.fromkeys(re.findall(r"^gpu-conformance .*", blocks, re.MULTILINE))
    env = env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return [subprocess.run(each, shell=True, cwd=folder, env=env).returncode for each in lines]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^-\w ]", "", each.lower()).replace(" ", "-") for each in titles}


def test_every_link_leads_to_a_file_and_a_heading():
    def is_broken(page, path, anchor):
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    links = [
        (page, *found)
        for page in PAGES
        for found in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text())
    ]

    assert links
    assert [each for each in links if is_broken(*each)] == []


def test_the_page_on_bug_reports_shows_the_example_as_it_is():
    example = (ROOT / "examples/test_adopted_runtime_class.py").read_text()

    assert example in (ROOT / "docs/how-to/bug-reports.md").read_text()


@pytest.mark.slow
def test_the_tutorials_commands_end_as_it_says(tmp_path):
    assert statuses("docs/tutorial.md", tmp_path, os.environ) == [0, 0, 1, 1, 0, 0]


@pytest.mark.slow
def test_the_readmes_commands_work(tmp_path):
    with site(tmp_path, machines("two-gpus")) as prod:
        assert statuses("README.md", tmp_path, prod.env(ADMIN)) == [0, 0, 0, 0]
