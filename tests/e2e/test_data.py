"""`--data`, and the files that a job's parameters name: what a task reads on any host."""

import json
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import until_exists, wait_until
from pool_harness import add_lab, run_pools

MEGABYTE = 1 << 20
SHOW = 'cd "$JQ_DATA_D"; for name in $(find -L . -type f | sort); do echo $name $(cat $name); done'


class Blind:
    """Workers that dial in, and see an empty disk of their own where the test's `source` is."""

    def __init__(self, queue, far):
        self.queue, self.far = queue, far
        self.source = queue.folder / "source"
        self.source.mkdir()

    def worker(self, *args, host="far", before=":"):
        script = f'mount -t tmpfs none "{self.source}"; {before}; exec jq-worker "$@"'
        words = ["unshare", "--mount", "sh", "-ec", script, "sh", *self.far.words(host, *args)]
        process = self.queue.start(*words, env=self.far.sshd.env)
        joined = "select 1 from workers where pid = ?"
        wait_until(lambda: self.queue.sql(joined, process.pid), "the worker has joined")
        return process

    def write(self, files):
        for name, content in files.items():
            path = self.source / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def task(self, script, *options):
        return self.queue.shell(script, "--data", f"d={self.source}/set", *options)

    def run(self, script, *options):
        task = self.task(script, *options)
        self.queue.jq("wait", task)
        return self.queue.log(task)


@pytest.fixture
def blind(queue, far):
    if subprocess.run(["unshare", "--mount", "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("mount namespaces need root")
    queue.jq("init")
    return Blind(queue, far)


def noise(megabytes):
    return random.randbytes(megabytes * MEGABYTE)


def await_reason(queue, task, pattern):
    wait_until(lambda: re.search(pattern, queue.jq("why", task).stdout), f"jq why says {pattern}")


def worker_of(queue, task):
    query = "select name from attempts join workers on id = worker where task = ?"
    return queue.column(query, task)[-1]


def test_the_queues_host_reads_it_in_place(queue):
    (queue.folder / "set").mkdir()
    options = ["--data", "my-set=set", "--param", "p={jq.data.my-set}/a"]
    script = 'echo "$JQ_DATA_MY_SET $0 $1 $JQ_DATA_PATH ${JQ_DATA_OLD-unset}"'
    inherited = {"JQ_DATA_OLD": "/old", "JQ_DATA_PATH": "/kept"}
    task = queue.enqueue(*options, "sh", "-c", script, "{jq.data.my-set}", "{p}", env=inherited)
    queue.work()

    path = queue.folder / "set"
    assert queue.log(task) == f"{path} {path} {path}/a /kept unset\n"
    assert json.loads(queue.task(task)["data"]) == {"my-set": str(path)}
    assert f"my-set={path}" in queue.jq("show", task).stdout


def test_every_way_of_adding_a_task_takes_it(queue, sshd):
    (queue.folder / "set").mkdir()
    first = queue.enqueue("--data", "d=set", "true")
    queue.enqueue("--like", first)
    queue.enqueue("--from", "-", input='{"command": ["true"], "data": {"d": "set"}}')
    queue.enqueue("--queue", sshd.url(queue.path), "--data", "d=set", "true", env=sshd.env)
    queue.python("""
        import jobq, pathlib
        jobq.Queue().enqueue(["true"], data={"d": pathlib.Path("set")}, hold=True)
    """)
    queue.enqueue("--like", first, "--unset", "data=d")

    found = [json.loads(data) for data in queue.column("select data from tasks order by id")]
    assert found == [{"d": f"{queue.folder}/set"}] * 5 + [{}]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--data", "."], "NAME=DIR"),
        (["--data", "path=."], "cannot name a data set"),
        (["--data", "a/b=."], "cannot name a data set"),
        (["--data", "a-b=.", "--data", "A_b=."], "would both be $JQ_DATA_A_B"),
        (["--data", "d=nowhere"], "nowhere' is no folder or file"),
        (["--data", "d=.", "echo", "{jq.data.e}"], "names no data set"),
    ],
)
def test_a_slip_is_refused(queue, words, complaint):
    assert complaint in queue.jq("enqueue", *words, "true", code=2).stderr


def test_an_earlier_task_may_make_it_and_its_absence_fails_the_task(queue):
    maker = queue.shell("mkdir made")
    found, missed = (
        queue.enqueue("--after", maker, "--data", f"d={name}", "true") for name in ("made", "not")
    )
    queue.work()

    assert queue.state(found) == "succeeded"
    assert f"not at '{queue.folder}/not' on the queue's host" in queue.task(missed)["error"]


def test_a_host_that_sees_the_folder_copies_nothing(queue, far):
    (queue.folder / "set").mkdir()
    task = queue.shell("echo $JQ_DATA_D", "--data", "d=set")
    far.work()

    assert queue.log(task) == f"{queue.folder}/set\n"
    assert not far.copies("data/*")


def test_a_pools_host_with_another_folder_of_that_name_gets_a_copy(queue, network):
    for name in "ours", "theirs":
        (queue.folder / name).mkdir()
        (queue.folder / name / "a").write_text(name)
    network.add_host("gpu1", mounts={queue.folder / "theirs": queue.folder / "ours"})
    add_lab(queue, network.config, ["gpu1"])
    run_pools(queue)

    task = queue.shell(f"cat {queue.folder}/ours/a; {SHOW}", "--pool", "lab", "--data", "d=ours")
    queue.jq("wait", task)

    assert queue.log(task) == "theirs./a ours\n"


def test_a_worker_that_sees_the_storage_but_not_the_data_gets_a_copy(queue, blind):
    blind.write({"set/a": "1"})
    blind.far.words = lambda host: ["--queue", blind.far.sshd.url(queue.path), "--folder", host]
    blind.worker()

    assert blind.run(SHOW) == "./a 1\n"
    assert not blind.far.copies("outputs/*")


def test_links_lead_to_the_same_files_on_a_host_that_shares_only_the_links(queue, blind):
    blind.write({"blobs/one": "1", "blobs/more/two": "2"})
    farm = queue.folder / "farm"
    (farm / "sub").mkdir(parents=True)
    (farm / "sub/own").write_text("3")
    (blind.source / "blobs/more/loop").symlink_to(".")
    for name, target in {
        "file": "../source/blobs/one",
        "folder": blind.source / "blobs/more",
        "inner": farm / "sub/own",
        "sub/top": "..",
        "above": "..",
        "dangling": "nowhere",
    }.items():
        (farm / name).symlink_to(target)
    os.link(queue.path, farm / "queue.db")
    os.mkfifo(farm / "pipe")
    blind.worker()

    script = 'cd "$JQ_DATA_D"; find . -printf "%p %y %l\\n" | sort; cat file folder/two inner'
    task = queue.shell(script, "--data", "d=farm")
    queue.jq("wait", task)

    assert [line.strip() for line in queue.log(task).splitlines()] == [
        *(". d", "./dangling l nowhere", "./file f", "./folder d", "./folder/loop l ."),
        *("./folder/two f", "./inner l sub/own", "./sub d", "./sub/own f", "./sub/top l .."),
        "123",
    ]


def test_only_changes_travel_and_a_running_task_keeps_its_version(queue, blind):
    blind.write({"set/large": noise(8), "set/a": "old", "set/gone": "x", "set/empty": ""})
    blind.worker("--cpus", "2")
    show = SHOW.replace("-type f", "-type f -size -9")
    gate = queue.folder / "gate"
    first = blind.task(f"echo > {queue.folder}/ran; {until_exists(gate)}; {show}")
    queue.await_file("ran")
    carried = blind.far.link.carried

    (blind.source / "set/gone").unlink()
    blind.write({"set/a": "new!", "set/sub/b": "2"})
    assert blind.run(show) == "./a new!\n./empty\n./sub/b 2\n"
    gate.touch()
    queue.jq("wait", first)

    assert queue.log(first) == "./a old\n./empty\n./gone x\n"
    assert blind.far.link.carried - carried < MEGABYTE
    wait_until(lambda: len(blind.far.copies("data/*/versions/*")) == 1, "the old version has gone")


def test_a_copy_that_was_purged_or_written_to_is_mended(blind):
    blind.write({"set/a": "1", "set/b": "2", "set/run": "#!/bin/sh\n"})
    (blind.source / "set/run").chmod(0o700)
    blind.worker()
    blind.run('cd "$JQ_DATA_D"; ./run && rm a && echo stray > c && echo 3 > b')

    assert blind.run(SHOW) == "./a 1\n./b 2\n./run #!/bin/sh\n"


def test_tasks_share_a_transfer_that_outlasts_their_limits_and_a_cut(queue, blind):
    blind.write({"set/large": noise(24), **{f"set/small/{n}": str(n) for n in range(300)}})
    blind.worker("--cpus", "3")
    link = blind.far.link
    link.hold_bulk(after=12 * MEGABYTE)
    compare = 'cd "$JQ_DATA_D"; cat large small/* | cksum'
    tasks = [blind.task(compare, "--timeout", "4s", "--stall", "4s") for _ in range(2)]
    wait_until(lambda: link.carried > 12 * MEGABYTE, "half has arrived")
    held_at = time.monotonic()
    wait_until(lambda: time.monotonic() > held_at + 4, "their limits have passed")
    link.hold_bulk(after=20 * MEGABYTE)
    for task in tasks:
        await_reason(queue, task, r"\d\dM of 24M have arrived")

    link.cut()
    link.hold_bulk(None)
    queue.jq("wait", *tasks)

    expected = queue.run("sh", "-c", compare, env={"JQ_DATA_D": f"{blind.source}/set"}).stdout
    assert [(queue.log(task), queue.outcomes(task)) for task in tasks] == [
        (expected, ["succeeded"])
    ] * 2
    assert link.carried < 30 * MEGABYTE


def test_a_file_that_changes_on_its_way_arrives_whole(queue, blind):
    blind.write({"set/large": noise(24)})
    blind.worker()
    blind.far.link.hold_bulk(after=MEGABYTE)
    task = blind.task(f'cp "$JQ_DATA_D/large" {queue.folder}/seen')
    wait_until(lambda: blind.far.copies("data/*/parts/*"), "it is on its way")
    blind.write({"set/large": noise(25)})
    blind.far.link.hold_bulk(None)
    queue.jq("wait", task)

    queue.run("cmp", "seen", blind.source / "set/large")


def test_a_cancel_ends_the_transfer_and_a_power_cut_discards_what_was_not_synced(queue, blind):
    blind.write({f"set/{n}": noise(1)[:500_000] for n in range(16)})
    worker = blind.worker()
    blind.far.link.hold_bulk(after=4 * MEGABYTE)
    task = blind.task("true")
    wait_until(lambda: len(blind.far.copies("data/*/versions/*/set/*")) > 2, "files have arrived")
    queue.jq("cancel", task)
    queue.await_state(task, "cancelled")
    worker.send_signal(signal.SIGKILL)
    worker.wait()
    blind.far.link.hold_bulk(None)

    (copy,) = queue.folder.glob("far/files/*/data/*")
    (copy / "synced").write_text("an earlier boot")
    for torn in copy.glob("versions/*/set/*"):
        before = torn.stat()
        torn.write_bytes(bytes(before.st_size))
        os.utime(torn, ns=(before.st_atime_ns, before.st_mtime_ns))
    blind.worker()

    copy = Path(blind.run('echo "$JQ_DATA_D"').strip())
    queue.run("diff", "-r", copy, blind.source / "set")


def test_unused_copies_make_room_and_too_little_is_told_before_any_byte(queue, blind):
    blind.write({"set/a": noise(10), "next/a": noise(10)})
    blind.worker("--cpus", "2", before="mkdir far; mount -t tmpfs -o size=18M none far")
    blind.run("true")
    holder = queue.shell(f"echo > {queue.folder}/ran; sleep 600", "--data", "d=source/next")
    queue.await_file("ran")
    carried = blind.far.link.carried

    task = blind.task("true")
    wait_until(lambda: queue.outcomes(task) == ["lost"], "it has given up")

    (error,) = queue.column("select error from attempts where task = ?", task)
    assert "it needs room for 10M more" in error
    assert "to spare in" in error
    assert blind.far.link.carried - carried < MEGABYTE
    assert queue.state(holder) == "running"


def test_a_task_prefers_the_host_that_has_it_but_does_not_wait_for_it(queue, blind):
    blind.write({"set/a": "1"})
    holder = blind.worker("--name", "holder", "--cpus", "1", host="x")
    blind.run("true")
    blind.worker("--name", "other", "--cpus", "1", host="y")

    tasks = [blind.task("true", "--hold") for _ in range(6)]
    for task in tasks:
        queue.jq("release", task)
        queue.jq("wait", task)
    assert {worker_of(queue, task) for task in tasks} == {"holder"}

    holder.send_signal(signal.SIGSTOP)
    task = blind.task("true")
    queue.jq("wait", task)
    assert worker_of(queue, task) == "other"


def test_children_and_trials_have_it_and_another_host_can_name_nothing_else(queue, blind):
    blind.write({"set/part/a": "1", "private/a": "2"})
    blind.worker()

    def parent(path):
        entry = {"command": ["sh", "-c", "cat $JQ_DATA_D/part/a $JQ_DATA_E/a"], "data": {"e": "@"}}
        line = json.dumps({"spawn": [entry]}).replace("@", f"'\"{path}\"'")
        return blind.task(f"[ $JQ_ATTEMPT = 2 ] || echo '{line}' >> $JQ_EVENTS")

    good, bad = parent("$JQ_DATA_D/part"), parent(blind.source / "private")
    trial = ["sh", "-c", "jq report loss=$(cat $JQ_DATA_D/part/a)"]
    search = ["--goal", "loss:min", "--trials", "2", "--space", "x=uniform(0,1)"]
    sweep = int(queue.jq("sweep", *search, "--data", "d=source/set", *trial).stdout)
    queue.jq("wait", good, sweep)
    queue.await_state(bad, "failed")

    (child,) = queue.sql("select * from tasks where parent = ?", good)
    assert queue.log(child["id"]) == "11"
    assert json.loads(child["data"])["e"] == f"{blind.source}/set/part"
    assert json.loads(queue.task(sweep)["result"])["score"] == 1
    assert "only data that it has itself" in queue.task(bad)["error"]


@pytest.mark.parametrize("own", ["queue.db.local", "queue.db.storage/*/outputs/1"])
def test_data_that_holds_the_queue_gives_no_child_the_queues_files(queue, blind, own):
    blind.worker()
    queue.jq("wait", queue.shell("echo private > $JQ_OUTPUT/f"))
    (path,) = queue.path.parent.glob(own.replace("queue.db", queue.path.name))
    line = json.dumps({"spawn": [{"command": ["true"], "data": {"e": str(path)}, "hold": True}]})
    task = queue.shell(f"echo '{line}' >> $JQ_EVENTS", "--data", f"d={queue.path.parent}")
    wait_until(lambda: queue.outcomes(task) not in ([], [None]), "it has ended")

    assert "only data that it has itself" in (queue.task(task)["error"] or "")


@pytest.fixture
def reader(queue):
    """A job that prints the file that its parameter names."""
    jobs = queue.folder / "config/jobq/jobs.d"
    jobs.mkdir(parents=True)
    command = ["sh", "-c", 'cat "$0" || echo "$0"; jq report loss=1', "{file}"]
    params = {"file": {"type": "path", "choices": ["mnist"]}}
    (jobs / "read.json").write_text(json.dumps({"command": command, "params": params}))
    return lambda file, *options: queue.enqueue("--job=read", f"--param=file={file}", *options)


def test_a_jobs_path_travels_unless_only_the_worker_has_it(queue, blind, reader):
    blind.write({"a": "first", "b": "edited", "c": "third"})
    tasks = [reader(name) for name in ("source/a", "source/theirs", "mnist", "source/a")]
    queue.jq("edit", tasks[-1], "--param", "file=source/b")
    search = ["--goal", "loss:min", "--sampler", "grid", "--job", "read"]
    sweep = queue.jq("sweep", *search, "--space", "file=choice(source/a,source/c)").stdout.strip()
    blind.worker(before="printf theirs > source/theirs")
    queue.jq("wait", *tasks, sweep)

    trials = queue.column("select id from tasks where parent = ?", sweep)
    printed = [queue.jq("logs", task).stdout.split()[-1] for task in tasks + trials]
    assert printed[:4] == ["first", "theirs", "mnist", "edited"]
    assert sorted(printed[4:]) == ["first", "third"]


def test_a_jobs_path_inside_the_upload_leads_to_the_snapshot(queue, blind, reader):
    blind.write({"code/a": "then", "code/ignored": "then", "code/.gitignore": "ignored"})
    options = ["--upload", "source/code"]
    inside, ignored = reader("source/code/a", *options), reader("source/code/ignored", *options)
    blind.write({"code/a": "now", "code/ignored": "now"})
    again = queue.enqueue("--like", inside)
    blind.worker()
    queue.jq("wait", inside, ignored, again)

    assert [queue.log(task) for task in (inside, ignored, again)] == ["then", "now", "then"]


def table(rows):
    return "x,target\n" + "".join(f"{n / 10},{n / 5}\n" for n in range(rows))


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--upload", "source"]])
def test_evaluate_finds_the_data_of_a_train_on_another_host(queue, blind, options):
    blind.write({"t.csv": table(50)})
    for host in "xy":
        blind.worker("--pool", host, host=host)
    params = ["--param=data=source/t.csv", "--param=model=linear", "--param=steps=2"]
    train = queue.enqueue("--job=train", "--pool=x", *params, *options)
    if options:
        blind.write({"t.csv": table(500)})
    after = queue.enqueue("--job=evaluate", "--pool=y", "--after", train)
    queue.jq("wait", after)
    checkpoint = queue.jq("checkpoint", train).stdout.strip()
    by_path = queue.enqueue("--job=evaluate", "--pool=y", f"--param=checkpoint={checkpoint}")
    by_file = queue.enqueue(
        "--job=evaluate", "--pool=y", f"--param=checkpoint={checkpoint}/model.pt"
    )
    queue.jq("wait", by_path, by_file)

    for task in after, by_path, by_file:
        assert json.loads(queue.task(task)["result"])["examples"] == 10
    assert f'"{blind.source}/t.csv"' in "".join(
        path.read_text() for path in Path(checkpoint).glob("*.json")
    )


@pytest.mark.slow
def test_fedavgs_data_reaches_its_clients_and_client_data_stays_their_own(queue, blind):
    blind.write({"t.csv": table(50)})
    (queue.folder / "own.csv").write_text(table(7))
    blind.worker("--pool", "server", host="x")
    blind.worker("--pool", "site", host="y", before="cp own.csv source/t.csv")
    params = {"data": "source/t.csv", "model": "linear", "clients": 1, "rounds": 1, "validation": 0}
    words = [f"--param={name}={value}" for name, value in params.items()]
    words += ["--job=fedavg", "--pool=server", "--param=client_pool=site"]

    def examples(*more):
        task = queue.enqueue(*words, *more)
        queue.jq("wait", task)
        results = queue.column("select result from tasks where parent = ? order by id", task)
        return json.loads(results[0])["examples"]

    assert examples(f"--param=client_data={blind.source}/t.csv") == 7
    assert not blind.far.copies("data/*", host="y")
    assert examples() == 40
