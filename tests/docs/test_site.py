"""The manual as MkDocs builds it."""

import re
import subprocess
import sys

import pytest

from tests.docs.pages import ROOT

CONFIG = ROOT / "mkdocs.yml"


def build(config, site):
    command = [sys.executable, "-m", "mkdocs", "build", "--config-file", config, "--site-dir", site]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def project(tmp_path):
    """Builds these files with the manual's own configuration, and gives MkDocs' result."""

    def built(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        config = CONFIG.read_text().partition("\nnav:")[0].replace("tools/", f"{ROOT}/tools/")
        (tmp_path / "mkdocs.yml").write_text(f"{config}\nnav: [README.md]\n")
        return build(tmp_path / "mkdocs.yml", tmp_path / "site")

    return built


def test_the_nav_lists_every_page_once():
    listed = re.findall(r"[\w/-]+\.md", CONFIG.read_text().partition("\nnav:")[2])
    assert sorted(listed) == sorted(path.relative_to(ROOT / "docs").as_posix() for path in ROOT.glob("docs/**/*.md"))


@pytest.mark.slow
def test_the_site_builds_with_no_warning_and_loads_nothing_from_other_hosts(tmp_path):
    result = build(CONFIG, tmp_path)
    assert result.returncode == 0, result.stderr
    remote = re.compile(r'<(?:script|link|img)\b[^>]*\b(?:src|href)="(?:https?:)?//[^"]*')
    assert [tag for page in tmp_path.rglob("*.html") for tag in remote.findall(page.read_text("utf-8"))] == []


@pytest.mark.slow
def test_links_out_of_the_docs_and_back_work_in_the_site(project, tmp_path):
    result = project(
        {
            "docs/README.md": "# Home\n\n[a](../NEWS.md#news) [b](../examples/own.py) [c](../examples) ![d](../x.png)",
            "NEWS.md": "# News\n\n[back](docs/README.md#home)",
            "examples/own.py": "answer",
            "x.png": "picture",
        }
    )
    assert result.returncode == 0, result.stderr
    site = tmp_path / "site"
    targets = re.findall(r'"(repository/[^"#]*)', (site / "index.html").read_text())
    expected = ['href="../index.html#home"', "answer", "own.py", "picture"]
    assert all(text in (site / target).read_text() for text, target in zip(expected, targets, strict=True))


@pytest.mark.slow
def test_a_broken_link_or_anchor_fails_the_build(project):
    result = project({"docs/README.md": "[a](../absent.py) [b](../NEWS.md#absent)", "NEWS.md": "# News"})
    assert (result.returncode, "absent.py" in result.stderr, "#absent" in result.stderr) == (1, True, True)
