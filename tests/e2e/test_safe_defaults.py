"""With default settings, nothing is lost, the record is true, and nothing leaks."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import until_exists, wait_until


def kept_steps(queue):
    return queue.column("select step from checkpoints order by step")


@pytest.mark.parametrize("order", ["{score}; {save}", "{save}; {score}"])
def test_best_ranks_by_what_was_reported_at_the_checkpoints_step(queue, order):
    both = order.format(
        score="jq report --step $i loss=$v", save="jq report --step $i --values a=1"
    )
    script = f"i=0; for v in 0.5 0.1 nan 0.3 0.9; do i=$((i + 1)); {both}; done"
    queue.shell(script, "--keep", 1, "--best", "loss:min")

    queue.work()

    assert kept_steps(queue) == [2, 5]


def test_best_deletes_no_checkpoint_that_it_cannot_rank(queue):
    script = "for i in 1 2 3; do jq report --step $i --values a=1 loss=$i; done"
    queue.shell(script, "--keep", 1, "--best", "misspelt:min")

    queue.work()

    assert kept_steps(queue) == [1, 2, 3]


def test_an_abandoned_attempt_wins_nothing_and_its_parameters_are_on_record(queue):
    script = "for i in $(seq {n}); do jq report --step $i loss={loss}; done; [ $JQ_ATTEMPT = 2 ]"
    edited = queue.enqueue("--param", "n=5", "--param", "loss=0.01", "--shell", script)
    other = queue.shell("jq report --step 3 loss=0.2")
    queue.work()
    queue.jq("edit", edited, "--param", "n=3", "--param", "loss=0.9")
    queue.jq("retry", edited)

    queue.work()

    assert queue.jq("best", "loss:min", "--all").stdout == f"{other}\n"
    assert "0.01" in queue.column("select detail from events where kind = 'edited'")[0]


@pytest.mark.parametrize("numbers", [400_000, 5_000_000])
def test_a_task_whose_result_is_refused_fails(queue, numbers):
    task = queue.enqueue("python", "-c", f"import jobq; jobq.result(dict(p=[10] * {numbers}))")

    queue.work()

    assert queue.state(task) == "failed"
    assert "result was refused" in queue.task(task)["error"]


@pytest.mark.parametrize(("key", "state"), [("'same'", "succeeded"), ("str(i)", "failed")])
def test_the_limit_on_a_result_is_on_what_its_parts_merge_into(queue, key, state):
    code = f"import jobq\nfor i in range(3): jobq.result({{{key}: 'x' * 400_000}})"
    task = queue.enqueue("python", "-c", code)

    queue.work()

    assert queue.state(task) == state


@pytest.mark.parametrize("command", ["output", "checkpoint"])
def test_prune_spares_what_a_queued_task_names(queue, command):
    named, _ = (queue.shell("jq report --values a=1") for _ in range(2))
    queue.work()
    path = queue.jq(command, named).stdout.strip()
    user = queue.enqueue("--param", f"from={path}", "--", "ls", "{from}")

    queue.jq("prune", "--state", "succeeded")
    queue.work()

    assert queue.column("select id from tasks") == [named, user]
    assert queue.state(user) == "succeeded"


def test_a_task_has_the_slurm_job_of_its_worker(queue):
    submitter = {"SLURM_JOB_ID": "111", "SLURM_PROCID": "3", "SLURM_CONF": "mine"}
    task = queue.shell("echo $SLURM_JOB_ID ${SLURM_PROCID-none} $SLURM_CONF", env=submitter)

    queue.work(env={"SLURM_JOB_ID": "222"})

    assert queue.log(task) == "222 none mine\n"


def test_a_child_that_fails_is_no_success_where_sigchld_is_ignored(queue):
    for name in ("systemctl", "loginctl"):
        (queue.folder / name).symlink_to("/bin/false")
    env = {"PATH": f"{queue.folder}:{queue.env['PATH']}", "HOME": str(queue.folder)}

    done = queue.run("env", "--ignore-signal=CHLD", "jq", "service", "install", env=env, code=None)

    assert done.returncode == 1


def test_a_worker_on_a_copy_of_the_queue_kills_none_of_the_originals_tasks(queue):
    task = queue.shell(f"[ $JQ_ATTEMPT = 1 ] || exit 0; echo > started; {until_exists('go')}")
    queue.worker()
    queue.await_file("started")
    queue.run("cp", "-a", "state", "copy")

    queue.work("--queue", "copy/queue.db")
    (queue.folder / "go").touch()

    queue.jq("wait", task)
    assert queue.outcomes(task) == ["succeeded"]


def test_storage_is_private_wherever_it_is(queue):
    queue.jq("init", "--storage", "shared/jobq", umask=0o022)

    (own,) = (queue.folder / "shared/jobq").iterdir()
    assert own.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("words", [["--env", "TOKEN=hunter2"], ["--env=TOKEN=hunter2"]])
def test_env_values_do_not_stay_in_the_command_line(queue, words):
    run = queue.start("jq", "run", *words, "--", "printenv", "TOKEN", stdout=subprocess.PIPE)
    wait_until(lambda: queue.json("list"), "it has enqueued")

    assert "hunter2" not in Path(f"/proc/{run.pid}/cmdline").read_text()
    queue.work()
    assert run.stdout.read() == b"hunter2\n"


def test_a_metrics_name_stays_text_in_a_spreadsheet(queue):
    task = queue.shell("""echo '{"metrics": {"=1+1": -1, "@a,b": 2}}' >> "$JQ_EVENTS" """)
    queue.work()

    exported = queue.jq("metrics", task, "--csv").stdout

    assert ",'=1+1,-1" in exported
    assert ',"\'@a,b",' in exported


def test_an_upload_leaves_out_exactly_what_git_ignores(queue):
    (queue.folder / "config/git").mkdir(parents=True)
    (queue.folder / "config/git/ignore").write_text(".envrc\n")
    script = """
        git() { command git -c user.name=a -c user.email=a@a -c protocol.file.allow=always "$@"; }
        git init -q library; mkdir library/data; touch library/data/loader.py
        git -C library add .; git -C library commit -qm one
        git init -q repository; cd repository; printf 'data/\\n*.pt\\n' > .gitignore
        git submodule -q add ../library; touch tracked.pt; git add -f .; git commit -qm one
        echo notes.txt >> .git/info/exclude
        git worktree add -q ../branch; cd ../branch; git submodule -q update --init
        mkdir data; touch .envrc notes.txt library/.envrc data/rows other.pt new.py"""
    queue.run("sh", "-ec", script, env={"GIT_CONFIG_GLOBAL": os.devnull})
    task = queue.shell("find . -type f ! -name '.git*' | sort", "--upload", "branch")

    queue.work()

    assert queue.log(task).split() == ["./library/data/loader.py", "./new.py", "./tracked.pt"]


@pytest.mark.parametrize("status", [0, 1])
def test_storage_that_goes_away_gives_no_success_and_no_failure(queue, status):
    queue.jq("init", "--storage", "mount")
    script = (
        'mv mount away; mkdir -p "$JQ_OUTPUT"; jq report --values a=1; echo > "$JQ_OUTPUT/model"'
    )
    task = queue.shell(f"{script}; exit {status}")
    queue.worker()

    wait_until(lambda: queue.outcomes(task) == ["lost"], "it is lost")

    assert kept_steps(queue) == []


def test_prune_gives_the_files_room_back(queue):
    queue.shell("""seq 50000 | sed 's/.*/{"metrics": {"loss": 1}, "step": &}/' >> "$JQ_EVENTS" """)
    queue.work()

    def size():
        return sum(
            file.stat().st_size for file in queue.path.parent.glob("queue.db*") if file.is_file()
        )

    before = size()
    queue.jq("prune", "--all")

    assert size() < before / 4
