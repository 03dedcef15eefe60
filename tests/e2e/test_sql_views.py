"""The views, as the system's own sqlite3 shell reads them."""

import re
import shutil

import pytest
from harness import ROOT, until_exists, wait_until

SQLITE = shutil.which("sqlite3", path="/usr/bin:/bin")
MANUAL = (ROOT / "docs/reference/sql.md").read_text()
needs_shell = pytest.mark.skipif(not SQLITE, reason="the system has no sqlite3 shell")


def views(queue):
    return queue.column("select name from sqlite_master where type = 'view'")


def shell(queue, sql):
    return queue.run(SQLITE, "-readonly", "-cmd", ".timeout 5000", queue.path, sql).stdout


@needs_shell
def test_the_shell_reads_every_view_while_workers_write(queue):
    count = 150
    work = "jq report --step 1 --values n=1; jq report loss=0.5; jq report --result ok=true"
    queue.jq("enqueue", "--array", f"1-{count}", "--shell", work)
    # One task outlasts the first read, so that reading and writing surely overlap.
    queue.shell(until_exists("read"), "--priority", 1)
    for _ in range(2):
        queue.worker("--cpus", 2)
    everything = "".join(f"select count(*) from (select * from {view});" for view in views(queue))
    tallies = """select (select count(*) from tasks where state = 'succeeded'),
                        (select count(*) from attempts where outcome = 'succeeded')"""

    def all_succeeded():
        tasks, attempts = shell(queue, everything + tallies).split()[-1].split("|")
        assert tasks == attempts
        (queue.folder / "read").touch()
        return int(tasks) == count + 1

    wait_until(all_succeeded, "the shell has seen every task succeed")
    losses = "select count(*), sum(value) from metrics where name not like 'sys/%'"
    assert shell(queue, losses) == f"{count}|{count / 2}\n"


def test_the_manual_has_every_view_and_column(queue):
    queue.jq("init")
    sections = dict(re.findall(r"^### (\w+)\n(.*?)(?=^#)", MANUAL, re.MULTILINE | re.DOTALL))
    assert sorted(sections) == sorted(views(queue))
    for view, text in sections.items():
        first_cells = " ".join(re.findall(r"^\| (`.*?) \|", text, re.MULTILINE))
        columns = queue.column("select name from pragma_table_info(?)", view)
        assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(columns)


@needs_shell
def test_every_recipe_in_the_manual_finds_something(queue):
    train = "jq report --step 1 loss={lr}; jq report --result accuracy={lr}"
    queue.jq("enqueue", "--group", "sweep", "--grid", "lr=0.1,0.2", "--gpus", 1, "--shell", train)
    queue.enqueue("--retries", 1, "--backoff", "0s", "false")
    queue.work("--devices", "0")
    queue.enqueue("--after", queue.enqueue("true"), "true")
    recipes = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
    assert recipes
    for recipe in recipes:
        assert shell(queue, f" {recipe}"), recipe
