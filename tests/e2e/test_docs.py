"""The tutorial works as it is written, and the docs' links lead somewhere."""

import os
import re
from pathlib import Path

from harness.build import BSP_RUN
from harness.job import Command

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def test_the_tutorial_prints_what_it_shows(box):
    """Each `text` block has lines that the `sh` block before it prints; `...` is any text."""
    path = f"{BSP_RUN.parent}{os.pathsep}{os.environ['PATH']}"
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    examples = re.findall(r"```sh\n(.*?)```(?:\s*```text\n(.*?)```)?", tutorial, re.DOTALL)
    assert sum(bool(shown) for _, shown in examples) == tutorial.count("```text") > 0
    for number, (script, shown) in enumerate(examples):
        logs = box.folder / f"example-{number}"
        logs.mkdir()
        shell = Command(["sh", "-ec", script], logs, box.environment | {"PATH": path}, box.folder)
        box.commands.append(shell)
        printed = shell.exits(0).stdout
        for line in shown.splitlines():
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert re.search(f"^{pattern}$", printed, re.MULTILINE), f"no {line!r} in: {printed}"


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_has_its_target():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^):]+)\)", prose(page))]
    broken = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert links and not broken
