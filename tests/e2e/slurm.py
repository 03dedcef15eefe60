"""A real Slurm of one node, on loopback, with its own network, munge key and slurm.conf.

with Slurm(folder) as slurm:
    queue.start("jq", "pool", "run", env=slurm.env)
"""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import DEADLINE, is_alive, wait_until
from sshd import PR_SET_CHILD_SUBREAPER, command_of, descendants_of, prctl, send_signal

PATH = f"{os.environ['PATH']}:/usr/sbin"

CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
AuthInfo=socket={run}/munge
StateSaveLocation={folder}/state
SlurmdSpoolDir={run}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1000
GresTypes=gpu
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
ReturnToService=2
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
NodeName=node1 NodeHostname={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000 Gres=gpu:rtx_4090:2
PartitionName=main Nodes=node1 Default=YES GraceTime=600
PartitionName=short Nodes=node1 MaxTime=30
PartitionName=closed Nodes=node1 AllowAccounts=others
PartitionName=urgent Nodes=node1 PriorityTier=2
"""


def why_no_slurm():
    """What keeps this machine from running one; empty if nothing does."""
    if os.getuid() != 0:
        return "slurmd needs root"
    if not all(shutil.which(name, path=PATH) for name in ("munged", "slurmctld", "slurmd", "ip")):
        return "needs munge, slurmctld, slurmd and iproute2"
    return ""


class Slurm:
    """Its node has 8 CPUs, 16000M and two GPUs of the type rtx_4090, which are only names.

    The partitions are `main`, `short` (30 minutes at most), `closed` (to our account) and `urgent`,
    which pre-empts the others; jobs in `main` get 10 minutes' notice.
    `env` leads Slurm's commands to it, and gives jobs a home folder of their own, `home`.
    Until `close`, this thread and all that it starts are in a network namespace that has only
    loopback, since srun listens on every address that there is.
    """

    def __init__(self, folder):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.env = {"SLURM_CONF": str(self.folder / "slurm.conf"), "HOME": str(self.home)}
        # Sockets need a short path.
        self._run = Path(tempfile.mkdtemp(prefix="slurm-"))
        self._daemons = []
        self.home.mkdir(parents=True)
        self._outside = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        os.unshare(os.CLONE_NEWNET)
        try:
            self.run("ip", "link", "set", "lo", "up")
            # Slurm resolves names only on a host that has an address besides 127.0.0.1.
            self.run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
            self._configure()
            self._start_daemons()
        except BaseException:
            self.close()
            raise

    def _configure(self):
        for folder in (self.folder / "state", self._run / "spool"):
            folder.mkdir(parents=True)
        Path(self.env["SLURM_CONF"]).write_text(
            CONFIG.format(
                host=socket.gethostname().partition(".")[0],
                folder=self.folder,
                run=self._run,
            )
        )
        for number in (0, 1):
            (self._run / f"gpu{number}").symlink_to("/dev/null")
        gres = f"Name=gpu Type=rtx_4090 File={self._run}/gpu[0-1]\n"
        (self.folder / "gres.conf").write_text(gres)
        (self._run / "key").touch(mode=0o600)
        (self._run / "key").write_bytes(os.urandom(32))

    def _start_daemons(self):
        files = {"socket": "munge", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        options = [f"--{option}={self._run / name}" for option, name in files.items()]
        self._start("munged", "--foreground", "--force", *options)
        wait_until((self._run / "munge").exists, "munge listens")
        self._start("slurmctld", "-D", "-i")
        wait_until(lambda: "UP" in self.run("scontrol", "ping", check=False), "slurmctld listens")
        self._start("slurmd", "-D", "-N", "node1")
        wait_until(lambda: self.run("sinfo", "-h", "-o%t").strip() == "idle", "the node is up")

    def _start(self, program, *options):
        with (self.folder / f"{program}.out").open("w") as log:
            self._daemons.append(
                subprocess.Popen(
                    [shutil.which(program, path=PATH), *options],
                    env={"PATH": PATH, **self.env},
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    # Job steps detach themselves, and then stay among the descendants of slurmd.
                    preexec_fn=lambda: prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),  # noqa: PLW1509
                )
            )

    def run(self, *command, check=True):
        """The stdout of one of Slurm's commands."""
        done = subprocess.run(
            [str(word) for word in command],
            env={"PATH": PATH, **self.env},
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=DEADLINE,
            check=False,
        )
        assert not check or done.returncode == 0, done
        return done.stdout

    def jobs(self, fields="%i"):
        """A line, in the format of squeue, for each job that waits, runs or is being ended."""
        return self.run("squeue", "--noheader", f"--format={fields}").splitlines()

    def processes(self):
        """The command line, by pid, of all that jobs have started and that still runs."""
        found = [pid for daemon in self._daemons for pid in descendants_of(daemon.pid)]
        commands = {pid: command_of(pid) for pid in found if is_alive(pid)}
        return {pid: line for pid, line in commands.items() if not line.startswith("slurm")}

    def close(self):
        for daemon in reversed(self._daemons):
            daemon.send_signal(signal.SIGSTOP)
            while pids := [pid for pid in descendants_of(daemon.pid) if is_alive(pid)]:
                send_signal(pids, signal.SIGKILL)
            daemon.kill()
            daemon.wait()
        shutil.rmtree(self._run, ignore_errors=True)
        os.setns(self._outside, os.CLONE_NEWNET)
        os.close(self._outside)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
