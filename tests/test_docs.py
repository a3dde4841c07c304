"""The examples of the README and the manual run, and their links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted([*ROOT.glob("[bc]*/README.md"), *ROOT.glob("docs/*.md")])]
BLOCK = re.compile(r"^(<!-- not run.*?-->\n+)?```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def script_of(page):
    """One Python program that writes the page's files and runs its examples in order."""
    steps = []
    for skipped, language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if skipped:
            continue
        if language == "python":
            steps.append(code)
        elif language == "bash":
            steps.append(f"__import__('subprocess').run(['bash', '-ec', {code!r}], check=True)")
        elif name := re.match(r"# (\S+\.yaml)\n", code):
            steps.append(f"__import__('pathlib').Path({name[1]!r}).write_text({code!r})")
    return "\n".join(steps)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if script_of(page)], ids=lambda p: str(p.relative_to(ROOT))
)
def test_examples_run(page, tmp_path):
    for folder in ("circuits", "docs/studies"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "examples.py").write_text(script_of(page), encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    run = subprocess.run(
        [sys.executable, "examples.py"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "MPLBACKEND": "agg"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr


@each_page
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
