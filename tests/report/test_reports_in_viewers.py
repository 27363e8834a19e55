"""The reports in the programs that people read them with."""

import html
import json
import re
import shutil
import subprocess
from collections import Counter

import pytest

from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.writers import write_reports
from support_reports import FLAP, Stored, multiply_nodes

pytestmark = pytest.mark.slow

# The page allows no script, so this one looks at it from a page around it.
PROBE = """<iframe src="report.html" width="1100" height="800" onload="
  const page = this.contentDocument, style = e => this.contentWindow.getComputedStyle(e);
  const line = page.querySelector('.timeline'), all = s => [...line.querySelectorAll(s)];
  const brightness = colour => colour.match(/\\d+/g).slice(0, 3).reduce((a, b) => +a + +b) / 3;
  const y = element => element.getBoundingClientRect().y;
  line.focus();
  line.scrollTop = line.scrollHeight;
  document.title = JSON.stringify({
    isDark: brightness(style(page.body).backgroundColor) < brightness(style(page.body).color),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    loaded: this.contentWindow.performance.getEntriesByType('resource').length,
    lanes: all(':scope > .lane').length,
    fitsTheWindow: line.offsetHeight < 800,
    hasFocus: page.activeElement == line,
    statusStays: Math.abs(y(all('.top')[0]) - y(line)) < 2,
    thinnest: Math.min(...all('.track > span').map(e => e.offsetWidth)),
  })"></iframe>"""


@pytest.fixture(scope="module")
def hundred_nodes(tmp_path_factory):
    stored = Stored("failing", tmp_path_factory.mktemp("hundred"))
    outcome = Outcome.of(stored.evidence)
    # Only the drawing needs them, and judging them too would take a minute.
    stored.edit_entries(FLAP, lambda entries: multiply_nodes(entries, "t4-3", 97))
    write_reports(outcome, stored.folder)
    return stored


@pytest.mark.parametrize("is_dark", [False, True])
def test_the_page_is_usable_in_chromium_at_a_hundred_nodes(request, tmp_path, is_dark):
    chromium = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if not chromium:
        pytest.skip("needs Chromium")
    probe = request.getfixturevalue("hundred_nodes").folder / "probe.html"
    probe.write_text(PROBE)
    options = [
        *("--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"),
        f"--user-data-dir={tmp_path}",
        f"--blink-settings=preferredColorScheme={int(not is_dark)}",
        *("--allow-file-access-from-files", "--dump-dom", probe.as_uri()),
    ]

    done = subprocess.run([chromium, *options], capture_output=True, text=True, timeout=300)

    assert json.loads(html.unescape(re.search("<title>(.*)</title>", done.stdout)[1])) == {
        "isDark": is_dark,
        "overflows": False,
        "loaded": 0,
        "lanes": 100,
        "fitsTheWindow": True,
        "hasFocus": True,
        "statusStays": True,
        "thinnest": 4,
    }


def test_allures_own_generator_reads_the_results(tmp_path):
    if not (allure := shutil.which("allure")):
        pytest.skip("needs Allure 3: npm install --global allure")
    stored = Stored("failing", tmp_path)
    outcome = stored.write()

    argv = [allure, "generate", "allure-results", "--output", tmp_path / "site"]
    subprocess.run(argv, cwd=stored.folder, check=True, capture_output=True, timeout=300)

    tests = [json.loads(p.read_text()) for p in tmp_path.glob("site/**/test-results/*.json")]
    statuses = Counter(test["status"] for test in tests)
    assert statuses == {"failed": 4, "passed": len(outcome.results) - 4}
    [flap] = [test for test in tests if test["name"].startswith("UPG-002")]
    assert flap["steps"][0]["name"] == FLAP
