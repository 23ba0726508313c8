import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import rlplug
from rlplug.registry.manifest import read_manifest
from support import EXAMPLES, ROOT, cli, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize(
    "page",
    [
        p
        for p in PAGES
        if p.name != "tutorial.md" and re.search("```(sh|python)", p.read_text("utf-8"))
    ],
    ids=lambda page: page.stem,
)


def blocks(page, *languages):
    return re.findall(rf"(?ms)^```({'|'.join(languages)})\n(.*?)^```", page.read_text("utf-8"))


@pytest.mark.parametrize("kind", ["agents", "envs"])
def test_the_tables_are_those_of_the_registry(kind):
    tables = runpy.run_path(str(ROOT / "docs/tables.py"))
    assert tables["PAGES"][kind].read_text("utf-8") == tables["page_with_table"](kind)


def test_every_link_leads_somewhere():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\(([^)]+)\)", page.read_text("utf-8"))
    ]
    for page, target in links:
        if target.startswith("https://"):
            continue
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), (page.name, target)
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (
                page.name,
                target,
            )


def test_the_gallery_shows_every_study():
    gallery = (ROOT / "docs/studies.md").read_text("utf-8")
    assert [
        row["name"]
        for row in rlplug.list("studies")["studies"]
        if f"rlplug study {row['name']}" not in gallery
    ] == []


def test_the_references_registry_file_is_valid():
    ((_, text),) = blocks(ROOT / "docs/plugins.md", "toml")
    assert read_manifest(text, Path("plugins.md")).envs["my-env"].options == {"size": 8}


@each_page
def test_a_pages_commands_and_programs_run(page, monkeypatch):
    """Budgets are cut: what the full ones reach is tested elsewhere."""
    Path("examples").symlink_to(EXAMPLES)
    if page.stem in ("your-simulator", "optima"):
        monkeypatch.setenv("RLPLUG_OPTIMUM_SECONDS", "5")
    for language, text in blocks(page, "sh", "python"):
        if language == "python":
            runpy.run_path(str(write("program.py", text)))
        for line in text.splitlines() if language == "sh" else ():
            words = shlex.split(line, comments=True)
            # Each study has a test of its own.
            if words[:1] == ["rlplug"] and words[1] != "study":
                less = {
                    "train": "--steps 1k --episodes 2 --eval-every 500",
                    "compare": "--steps 1k --seeds 1 --episodes 2",
                    "render": "--steps 3",
                    "tune": "--trials 2 --seeds 1",
                }
                done = cli(f"{shlex.join(words[1:])} {less.get(words[1], '')}")
                assert done.exit_code == 0, (line, done.stderr)


def test_the_tutorial_works_as_it_is_written():
    # An editable install would change the environment that the other tests share.
    pip = (
        f'pip() {{ {sys.executable} -m pip "$@" -q --no-deps --no-build-isolation --no-index'
        " --prefix installed; }"
    )
    site = Path("installed/lib", f"python3.{sys.version_info.minor}", "site-packages").absolute()
    write("hook/sitecustomize.py", f"import site; site.addsitedir({str(site)!r})")
    env = os.environ | {
        "PYTHONPATH": str(Path("hook").absolute()),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    printed = ""
    for language, text in blocks(ROOT / "docs/tutorial.md", "sh", "python"):
        if language == "python":
            write(text.splitlines()[0].removeprefix("# "), text)
        for line in text.splitlines() if language == "sh" else ():
            done = subprocess.run(
                ["bash", "-c", f"{pip}\n{line}"], env=env, capture_output=True, text=True
            )
            assert done.returncode == line.endswith("# fails"), (line, done.stdout, done.stderr)
            printed += done.stdout
    assert "FAIL  truncation" in printed
    assert "optimist" in Path("race/report.html").read_text("utf-8")


def test_the_api_reference_lists_each_public_name_once():
    facade = re.findall(r" as (\w+)", (ROOT / "rlplug/__init__.pyi").read_text())
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs/api").glob("*.md"))
    assert sorted(re.findall(r"(?m)^::: rlplug\.(\w+)", pages)) == sorted(facade)
