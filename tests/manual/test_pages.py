"""The manual's code runs as it stands, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cmac_client import Client
from cmac_service import Model
from support import reference

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, url="http://127.0.0.1:8000"):
    text = (ROOT / page).read_text(encoding="utf-8").replace("http://127.0.0.1:8000", url)
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_readmes_loop_and_then_the_walk_each_lead_to_a_better_arm(start_server, monkeypatch):
    """On one server, as for a reader who goes from the one to the other."""
    url, names = start_server().url, {}
    (code,) = (code for language, code in blocks("README.md", url) if language == "python")
    exec(code, names)
    assert abs(names["feedback"]) < abs(names["torque"]) / 30

    names = {}
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("CMAC_URL", url)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for language, code in blocks("docs/start.md", url):
        if language == "python":
            exec(code, names)
        else:
            subprocess.run(["sh", "-ec", code], check=True, timeout=120)
    assert names["error_live"] < names["error_in_shadow"] / 5
    assert Client(url).status("arm")["mode"] == "frozen"


def test_the_models_pages_example_predicts_what_it_learned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (code,), names = (code for language, code in blocks("docs/models.md") if language == "python"), {}
    exec(code, names)
    assert names["model"].predict([0.7]) == pytest.approx([-3.0], abs=1e-3)


def test_the_robots_pages_spec_can_step():
    text, in_other_units = (code for language, code in blocks("docs/robots.md") if language == "toml")
    assert Model(in_other_units).spec.arm.units == ["normalized", "percent"]
    assert abs(Model(text).step([0, 0, 0], [0], [0])[0]) == 0


def test_the_reference_is_that_of_the_docstrings():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run `make docs`"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
