"""What the manual names exists, also in the commands that test_guides.py cannot run."""

import re

import pytest
from harness import ROOT
from manual import PAGES, commands

CALL = re.compile(
    r"(?:^|\$\(|[|;] )(jq-worker|jq (?:pool |notify )?[a-z][a-z-]+)([^|;)\n]*)", re.MULTILINE
)


def prose_of(path):
    return re.sub(r"(?ms)^```.*?^```$", "", path.read_text())


def anchors_of(path):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(path))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    path = ROOT / page
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(path)):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\((docs/[\w/-]+\.md)", (ROOT / "README.md").read_text())

    assert {"README.md", *linked} == set(PAGES)


def test_every_option_in_a_command_is_in_its_help(queue):
    calls = [call for page in PAGES for call in CALL.findall(commands(page))]
    helps = {name: queue.run(*name.split(), "--help").stdout for name in dict(calls)}

    assert {"jq enqueue", "jq pool add", "jq-worker"} <= set(helps)
    for name, rest in calls:
        own = re.split(r" -- | # |'|\$\(", rest)[0]
        for option in re.findall(r" (--?[a-z][\w-]*)", own):
            assert re.search(rf" {option}\b(?!-)", helps[name]), (name, option)
