"""A newcomer clones the repository, and types the README's commands."""

import json
import re

import pytest
from harness import ROOT
from manual import commands
from newcomer import needs_dev, newcomer_with_repository
from training_harness import needs_fashion_mnist


@needs_dev
@needs_fashion_mnist
@pytest.mark.slow
def test_a_clone_trains_evaluates_and_installs(tmp_path):
    newcomer = newcomer_with_repository(tmp_path)
    smaller = {"./dev demo": "./dev demo --param fraction=0.01"}
    script = commands("README.md", swap=smaller)
    [demo] = re.findall(r"(?m)^\./dev demo .*", script)

    printed = newcomer.run(
        f"""
        test ! -e '{ROOT}'
        git clone file:///srv/jobq.git
        cd jobq
        {demo}
        ./dev install ~/.local
        git diff --exit-code && test -z "$(git status --porcelain)"
        cd && rm -rf jobq
        ~/.local/bin/jq version""",
        timeout=1200,
    )

    [result] = re.findall(r"(?m)^\$ jq result 2\n(\{(?:.|\n)*?\})$", printed)
    assert json.loads(result)["accuracy"] > 0.2
    assert printed.splitlines()[-1].startswith("jobq ")
