"""The manual's examples run, its commands parse and its links lead somewhere."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from pyfoe.cli import parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    return [code for language, code in FENCE.findall(page.read_text()) if language in languages]


def commands(page):
    text = "".join(blocks(page, "sh", "bash", "shell", "console")).replace("\\\n", "")
    lines = re.findall(r"^(?:\$ )?pyfoe ([^|>&\n]+)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines if "[" not in line]


def pages(wanted):
    return pytest.mark.parametrize("page", list(filter(wanted, PAGES)), ids=lambda page: page.name)


@pages(lambda page: blocks(page, "pycon"))
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(blocks(page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, attempted = doctest.DocTestRunner(verbose=False, optionflags=flags).run(examples)
    assert attempted and not failed


@pages(commands)
def test_commands_parse(page):
    for command in commands(page):
        if "--help" not in command:
            assert callable(parse(command).run)


@pages(Path.exists)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", FENCE.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []
