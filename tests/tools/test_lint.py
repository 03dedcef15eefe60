"""Each linter can fail, and clang-tidy's cache never hides a finding."""

import shutil
from pathlib import PurePath

import pytest

from tools.lint.includes import violations

CLEAN_HEADER = "#pragma once\n\ninline int answer() {\n  return 0;\n}\n"
MISNAMED = "inline int BadName() {\n  return 0;\n}\n"


@pytest.mark.parametrize(
    ("path", "header", "reason"),
    [
        ("clients/cli/a.cpp", '"workers/run/b.hpp"', "clients/ may not depend on workers/"),
        ("clients/cli/a.cpp", '"provisioners/options/syntax.hpp"', "depend on provisioners/"),
        ("base/a.cpp", '"queue/model/b.hpp"', "base/ may not depend on queue/"),
        ("queue/store/a.cpp", '"clients/cli/b.hpp"', "queue/ may not depend on clients/"),
        ("queue/protocol/a.cpp", '"queue/store/b.hpp"', "may not depend on queue/store/"),
        ("workers/a.cpp", "<provisioners/b.hpp>", "workers/ may not depend on provisioners/"),
        ("jobs/ml/a.cpp", '"queue/model/b.hpp"', "jobs/ may not depend on queue/"),
        ("workers/a.cpp", '"jobs/ml/b.hpp"', "workers/ may not depend on jobs/"),
        ("clients/cli/a.cpp", '"tests/support/b.hpp"', "clients/ may not depend on tests/"),
        ("queue/model/a.hpp", '"queue/storage/b.hpp"', "may not depend on queue/storage/"),
        ("clients/cli/a.cpp", "<SQLiteCpp/Database.h>", "only queue/store/ may use SQLite"),
        ("workers/a.cpp", "<sqlite3.h>", "only queue/store/ may use SQLite"),
        ("jobs/ml/a.cpp", '"../../queue/model/b.hpp"', "written from the repository root"),
    ],
)
def test_an_include_against_the_direction_is_named(path, header, reason):
    [message] = violations(PurePath(path), f"// First line\n#  include {header}\n")

    assert message.startswith(f"{path}:2: error:")
    assert reason in message


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("provisioners/a.cpp", '"workers/ssh/b.hpp"'),
        ("clients/cli/commands/pool.cpp", '"provisioners/options/syntax.hpp"'),
        ("workers/run/a.cpp", '"queue/store/b.hpp"'),
        ("queue/store/a.cpp", "<SQLiteCpp/Database.h>"),
        ("queue/model/a.cpp", '"queue/model/a.hpp"'),
        ("jobs/ml/a.cpp", "<queue>"),
        ("jobs/ml/a.cpp", '"base/b.hpp"'),
        ("jobs/api/include/jobq/a.hpp", '"b.hpp"'),
        ("tests/unit/a.cpp", "<sqlite3.h>"),
    ],
)
def test_an_include_with_the_direction_passes(path, header):
    assert list(violations(PurePath(path), f"#include {header}\n")) == []


@pytest.fixture
def project(checkout):
    checkout.project(
        "add_executable(a queue/a.cpp)\ntarget_precompile_headers(a PRIVATE <cstddef>)"
    )
    checkout.write("queue/a.hpp", CLEAN_HEADER)
    checkout.write("queue/a.cpp", '#include "queue/a.hpp"\n\nint main() {\n  return answer();\n}\n')
    return checkout


def test_each_quick_linter_can_fail(project):
    project.write("jobs/a.cpp", '#include   "queue/a.hpp"\n')
    project.write("jobs/script", "#!/bin/sh\nrm $1\n")
    project.write("jobs/a.py", "import os\ndef untyped( a ): pass\n")
    project.write("jobs/a.js", "export const isOne = (a) => a == 1;\n")

    output = project.dev("lint", "--quick", "jobs", status=1)

    linters = "clang-format, include direction, shellcheck, ruff format, ruff check, mypy, biome"
    assert linters in output


def test_a_clean_file_is_checked_once_for_all_clones(project, tmp_path):
    project.dev("build")  # Leaves a precompiled header that Clang cannot read.
    assert "1 to check, 0 known clean" in project.dev("lint", "queue")

    project.moved_to(tmp_path / "elsewhere")
    shutil.rmtree(project.root / "build")

    assert "0 to check, 1 known clean" in project.dev("lint", "queue")


def test_a_changed_header_is_checked_again_until_it_is_clean(project):
    project.dev("lint", "queue")
    project.write("queue/a.hpp", CLEAN_HEADER + MISNAMED)

    for path in ("queue/a.cpp", "queue/a.hpp"):
        assert "invalid case style for function 'BadName'" in project.dev("lint", path, status=1)


@pytest.mark.parametrize("command", [["build"], ["lint", "queue"]])
def test_a_caller_who_holds_the_build_lock_is_not_waited_for(project, command):
    project.run("timeout", "90", "flock", project.cache / "build.lock", "./dev", *command)


def test_changed_flags_are_checked_again(project):
    project.write("queue/a.hpp", f"{CLEAN_HEADER}#ifdef MORE\n{MISNAMED}#endif\n")
    project.dev("lint", "queue")
    project.project("add_executable(a queue/a.cpp)\nadd_compile_definitions(MORE)")

    assert "BadName" in project.dev("lint", "queue", status=1)


def test_changed_settings_are_checked_again(project):
    project.dev("lint", "queue")
    project.write("queue/.clang-tidy", "InheritParentConfig: true\nChecks: '*-trailing-return-*'\n")

    assert "use a trailing return type" in project.dev("lint", "queue", status=1)


@pytest.mark.parametrize("name", ["queue/stray.cpp", "queue/stray.hpp"])
def test_a_file_that_no_target_compiles_does_not_pass_unseen(project, name):
    project.write(name, "// Nothing\n")

    assert f"{name}: error: no target compiles it" in project.dev("lint", "queue", status=1)
