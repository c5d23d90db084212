"""The manual is true: its commands run, its links lead somewhere, and its reference is current."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support.daemon import BUILD, ROOT, SANITIZER
from support.reference import reference

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.skipif(bool(SANITIZER), reason="the other tests cover the same code there")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_commands_run(start_daemon, tmp_path, page):
    """A page's shell blocks run as one script, and so do its Python blocks."""
    daemon, tools = start_daemon(), tmp_path / "bin"
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "build").symlink_to(BUILD)
    tools.mkdir()
    (tools / "python3").symlink_to(sys.executable)
    path = f"{tools}:{BUILD}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "FLYBALL_URL": daemon.url, "PYTHONPATH": str(ROOT / "clients/python")}
    for language, command in (("sh", ["bash", "-euo", "pipefail", "-c"]), ("python", [sys.executable, "-c"])):
        script = "\n".join(text for kind, text in blocks(page) if kind == language)
        script = re.sub(r"(localhost|127\.0\.0\.1):8080", f"127.0.0.1:{daemon.port}", script)
        ran = subprocess.run([*command, script], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300)
        assert ran.returncode == 0, ran.stdout[-2000:] + ran.stderr[-2000:]
    # curl exits 0 on a refusal, so the daemon's log is the witness. A page may show some on purpose.
    refusals = re.findall(r"req_\w+ (\w+ \S+ ([45]\d\d)) ", daemon.log.read_text())
    assert not [call for call, status in refusals if status not in page.read_text()]
    if page.name == "README.md":
        controller = daemon.get("/v1/jobs?type=lqr")["items"][-1]["id"]
        assert daemon.get(f"/v1/jobs/{controller}")["result"]["certificate"]["certified"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_exist(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], anchor
    for path in re.findall(r"`((?:engine|simulator|api|server|clients|tests|deploy|examples|docs)/[\w./*-]*)`", text):
        assert "NAME" in path or list(ROOT.glob(path.rstrip("/"))), path


def test_the_reference_is_current(daemon):
    current = (ROOT / "docs/reference.md").read_text() == reference(daemon.get("/v1/openapi.json"))
    assert current, "run `make docs`"
