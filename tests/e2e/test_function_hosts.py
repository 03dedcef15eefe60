"""Python functions, with their code and volumes, on this host and on others."""

import sys

from harness import BIN, ROOT, TORCH
from pool_harness import add_lab, run_pools
from test_upload import write

EXAMPLE = ROOT / "examples/functions/volume.py"


def python(queue, *words, **options):
    env = {"PYTHONPATH": f"{BIN.parent}/share/jobq/python:{TORCH.parent}"}
    return queue.run(sys.executable, *words, env=env, **options).stdout


def test_the_volume_example_runs_here(queue):
    queue.worker()

    assert python(queue, EXAMPLE).endswith("weight: 3.000\n")
    assert len([*queue.folder.glob("state/queue.db.storage/*/volumes/models/line.pt")]) == 1


def test_a_projects_code_goes_to_an_ssh_host_and_its_secrets_do_not(queue, sshd):
    project = queue.folder / "project"
    script = """if 1:
        import jobq, pathlib
        from lib import shapes

        def look():
            top = pathlib.Path(shapes.__file__).parents[1]
            files = [path for path in top.rglob("*") if path.is_file() and path.suffix != ".pyc"]
            print(*sorted(str(path.relative_to(top)) for path in files))
            return f"{shapes.area(int(open('side.txt').read()))} {top}"

        print(jobq.task(look, pool="lab").remote())"""
    write(project, {"main.py": script, "lib/shapes.py": "def area(side): return side * side"})
    write(project, {"side.txt": "7", "token.txt": "secret", ".env": "secret"})
    queue.run("git", "init", project)
    queue.run("git", "add", "side.txt", cwd=project)
    setup = f"export JQ_PYTHON='{sys.executable}'"
    add_lab(queue, sshd.config, [sshd.name], "--storage", "/nowhere", "--setup", setup)
    run_pools(queue)

    area, top = python(queue, "main.py", cwd=project).splitlines()[-1].split()

    assert area == "49"
    assert top.startswith(str(sshd.home))
    assert queue.log(1) == "lib/shapes.py main.py side.txt\n"
