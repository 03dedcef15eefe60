"""./dev build and ./dev test, with the real toolchain on a project of one file."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def project(checkout):
    checkout.project(
        "find_package(ZLIB REQUIRED)\n"
        "add_executable(hello hello.cpp)\n"
        "target_link_libraries(hello ZLIB::ZLIB)\n"
        "add_test(NAME hello COMMAND hello)\n"
    )
    say(checkout, "zlibVersion()")
    return checkout


def say(project, text):
    project.write(
        "hello.cpp", f"#include <stdio.h>\n#include <zlib.h>\nint main() {{ puts({text}); }}\n"
    )


def cmake_cache(project):
    return (project.root / "build/CMakeCache.txt").read_text()


def test_an_activated_environment_is_kept_out_and_programs_need_none(project):
    theirs = project.write("../theirs/include/zlib.h", "#error the user's own\n").parents[1]

    project.dev(
        "build",
        CONDA_PREFIX=str(theirs),
        CMAKE_PREFIX_PATH=str(theirs),
        CPATH=str(theirs / "include"),
        CXXFLAGS="--no-such-flag",
        LDFLAGS="--no-such-flag",
    )

    pinned = subprocess.check_output([project.root / "build/hello"], env={}, text=True)
    assert f"zlib={pinned}" in (project.root / "packages.txt").read_text()


def test_an_old_build_folder_follows_a_new_environment(project, tmp_path):
    project.dev("build")
    (tmp_path / "other").mkdir()
    other = tmp_path / "other" / Path(sys.prefix).name
    other.symlink_to(sys.prefix)
    other.with_name("libtorch").symlink_to(project.cache / "libtorch")

    project.dev("build", JOBQ_CACHE=str(other.parent))

    assert f"ZLIB_INCLUDE_DIR:PATH={other}/include" in cmake_cache(project)


def test_a_moved_checkout_still_builds(project, tmp_path):
    project.dev("build")
    project.moved_to(tmp_path / "elsewhere")
    say(project, '"moved"')

    project.dev("build")

    assert project.run("build/hello") == "moved\n"


def test_a_skipped_unit_test_is_shown_and_in_ci_fails(project):
    say(project, '"[  SKIPPED ] 1 test."')

    assert "[  SKIPPED ] 1 test." in project.dev("test", "unit")
    assert "CI allows no skipped test" in project.dev("test", "unit", status=1, CI="true")


def test_a_skipped_python_test_fails_only_in_ci(project):
    project.write("tests/test_a.py", "import pytest\ndef test_a(): pytest.skip('needs root')\n")
    project.write("tests/test_b.py", "import pytest\npytest.importorskip('no_such_module')\n")

    assert "2 skipped" in project.dev("test", "e2e", "-n0")
    output = project.dev("test", "e2e", status=1, CI="true")
    assert "CI allows no skipped test. Skipped: needs root" in output
    assert "CI allows no skipped test. Skipped: could not import" in output


def test_a_failed_unit_test_fails_the_whole_run(project):
    project.write("hello.cpp", "int main() { return 1; }\n")
    project.write("tests/test_a.py", "def test_a(): pass\n")

    output = project.dev("test", status=1)

    assert "1 passed" in output
    assert "some tests failed" in output


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        (["install"], 2, "needs one folder"),
        (["install", ""], 2, "needs one folder"),
        (["install", "--small", "here"], 2, "unknown option '--small'"),
        (["gpu-check", "here", "there"], 2, "takes one folder at most"),
        (["dist", "--full"], 2, "unknown option '--full'"),
        (["install", "dev/below"], 1, "cannot write to dev/below"),
    ],
)
def test_install_refuses_a_bad_folder_before_it_fetches(bare_checkout, words, status, complaint):
    assert complaint in bare_checkout.dev(*words, status=status)
    assert not bare_checkout.cache.exists()
