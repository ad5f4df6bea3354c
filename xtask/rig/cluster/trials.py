"""trials.py RIG: runs ralph on a rig's workers while they fail, and checks what comes of it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

RIG = Path(os.environ["RIG"])
WORK = Path.cwd()

# The agent works only if its own host gave it a key.
CONFIG = """agent = "scripted"
[agents.scripted]
adapter = "custom"
command = '''cat "$PROMPT_FILE" >/dev/null; sleep {seconds}
[ -n "$AGENT_KEY" ] && uname -n >"$RALPH_STORY.txt"; echo "<promise>DONE</promise>"'''
[limits]
pause = "0s"
[[verify]]
run = 'sleep 0.5; [ -n "$AGENT_KEY" ]'
"""


def run(*command: str) -> str:
    return subprocess.check_output(command, text=True)


def expect(holds: bool, what: str) -> None:
    if not holds:
        sys.exit(f"expected that {what}")
    print(f"  {what}", flush=True)


def wait_until(what: str, reached: Callable[[], object]) -> None:
    began = time.monotonic()
    while not reached():
        if time.monotonic() - began > 300:
            sys.exit(f"gave up waiting until {what}")
        time.sleep(0.1)
    print(f"  {what} (after {time.monotonic() - began:.0f} s)", flush=True)


def processes(*argv: str) -> dict[int, str]:
    """Those of the rig whose command line is `argv`, each with its network namespace."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if tuple((folder / "cmdline").read_text().split("\0")[:-1]) == argv:
                found[int(folder.name)] = os.readlink(folder / "ns/net")
    return found


def workers() -> dict[int, str]:
    return processes("ralph", "worker")


class Project:
    def __init__(self, name: str, stories: int, entries: str, prefix: list[str]) -> None:
        self.root = WORK / name
        self.log = WORK / f"{name}.jsonl"
        self.stories = [f"US-{number}" for number in range(1, stories + 1)]
        self.entries = entries
        self.prefix = prefix
        self.root.mkdir()
        listed = [
            {"id": story, "title": story, "acceptanceCriteria": ["It has a file"], "passes": False}
            for story in self.stories
        ]
        plan = {"branchName": "main", "userStories": listed}
        (self.root / "prd.json").write_text(json.dumps(plan, indent=2))
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("config", "user.name", "Trial")
        self.git("config", "user.email", "trial@example.com")
        self.set_turn(2)

    def git(self, *arguments: str) -> str:
        return run("git", "-C", str(self.root), *arguments)

    def set_turn(self, seconds: int) -> None:
        config = CONFIG.format(seconds=seconds)
        (self.root / "ralph.toml").write_text(config + self.entries)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=Set up")

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        path = f"PATH={RIG / 'bin'}:{WORK / 'clients'}"
        command = [*self.prefix, "env", path, "ralph", *arguments]
        with self.log.open("a") as log:
            return subprocess.Popen(command, cwd=self.root, stdout=log, stderr=log)

    def events(self, kind: str) -> list[Any]:
        lines = self.log.read_text().split("\n")[:-1]
        events = (json.loads(line) for line in lines if line.startswith('{"version":1,'))
        return [event for event in events if event["type"] == kind]

    def has_said(self, text: str) -> bool:
        return text in self.log.read_text()

    def finish(self, ralph: subprocess.Popen[bytes]) -> set[str]:
        """Returns the names of the hosts on which the stories were done."""
        wait_until("the run has ended", lambda: ralph.poll() is not None)
        trailers = self.git("log", "--format=%(trailers:key=Ralph-Story,valueonly)").split()
        expect(
            ralph.returncode == 0 and sorted(trailers) == sorted(self.stories),
            f"each of {len(self.stories)} stories has one commit",
        )
        expect(not self.events("failed"), "no story had a failure")
        return {self.git("show", f"HEAD:{story}.txt").strip() for story in self.stories}


def offer(client: str) -> None:
    """Puts a program on ralph's PATH."""
    (WORK / "clients").mkdir(exist_ok=True)
    (WORK / "clients" / client).symlink_to(shutil.which(client) or sys.exit(f"no {client}"))


def stop_and_resume(project: Project, jobs: int, is_clean: Callable[[], bool]) -> None:
    project.set_turn(600)
    for command, is_killed in (("run", True), ("resume", False)):
        ralph = project.start(command, "--json")
        wait_until("every agent is at work", lambda: len(processes("sleep", "600")) == jobs)
        if is_killed:
            ralph.kill()
        else:
            project.start("cancel").wait()
        ralph.wait()
        wait_until(
            f"nothing is left after {'kill -9' if is_killed else 'a cancel'}",
            lambda: is_clean() and not processes("sleep", "600"),
        )
    project.set_turn(0)
    project.finish(project.start("resume", "--json"))


def ssh() -> None:
    offer("ssh")
    entries = "".join(
        f"[[workers]]\ncommand = 'ssh -F {WORK}/ssh_config 10.98.{host}.2 ralph worker'\njobs = 2\n"
        for host in (1, 2)
    )
    logs = [WORK / f"sshd{host}.log" for host in (1, 2)]
    wait_until("both hosts listen", lambda: all("listening" in log.read_text() for log in logs))
    project = Project("faults", 12, entries, [])
    expect(project.start("doctor").wait() == 0, "the doctor reaches both")

    def on_host(host: int, found: dict[int, str]) -> list[int]:
        network = f"net:[{Path(f'/run/netns/host{host}').stat().st_ino}]"
        return [pid for pid in found if found[pid] == network]

    ralph = project.start("run", "--json")
    wait_until("host 1 has a turn", lambda: on_host(1, processes("sleep", "2")))
    os.kill(on_host(1, workers())[0], signal.SIGKILL)
    wait_until("a killed worker is missed", lambda: project.has_said("was lost"))
    wait_until("four stories are done", lambda: len(project.events("done")) >= 4)
    wait_until("host 2 has a turn", lambda: on_host(2, processes("sleep", "2")))
    run("ip", "link", "set", "link2", "down")
    wait_until("the workers behind a cut link have ended", lambda: not on_host(2, workers()))
    expect(project.finish(ralph) == {"host1", "host2"}, "both hosts did stories")
    expect(project.has_said("nothing was heard"), "the cut link was reported")
    run("ip", "link", "set", "link2", "up")
    stop_and_resume(Project("stops", 2, entries, []), 2, lambda: not workers())


def kubernetes() -> None:
    offer("kubectl")
    prefix = ["ip", "netns", "exec", "coordinator"]
    entries = """[[workers]]
jobs = 3
[workers.kubernetes]
image = "localhost/worker:1"
context = "trial"
namespace = "agents"
secret = "agent-keys"
cpu = "100m"
memory = "1Gi"
"""

    def kubectl(*arguments: str) -> list[str]:
        return run("kubectl", "--namespace=agents", *arguments, "--output=name").split()

    def is_clean() -> bool:
        return not workers() and not kubectl("get", "jobs,pods")

    project = Project("faults", 12, entries, prefix)
    expect(project.start("doctor").wait() == 0, "the doctor starts a Job")
    wait_until("that Job is gone", is_clean)
    ralph = project.start("run", "--json")
    wait_until("a story is done", lambda: project.events("done"))
    kubectl("delete", "--wait=false", kubectl("get", "pods")[0])
    wait_until("a deleted pod is missed", lambda: project.has_said("was lost"))
    wait_until("five stories are done", lambda: len(project.events("done")) >= 5)
    wait_until("a turn is under way", lambda: processes("sleep", "2"))
    run("ip", "-n", "coordinator", "link", "set", "eth0", "down")
    wait_until("the workers behind a cut link have ended", lambda: not workers())
    wait_until("the cluster has removed their Jobs", is_clean)
    run("ip", "-n", "coordinator", "link", "set", "eth0", "up")
    expect(len(project.finish(ralph)) > 3, "new pods took over")
    wait_until("no Job is left", is_clean)
    stop_and_resume(Project("stops", 2, entries, prefix), 2, is_clean)

    project = Project("mistake", 1, entries.replace("agent-keys", "no-such"), prefix)
    is_refused = project.start("run").wait() == 3
    expect(is_refused and project.has_said('"no-such" not found'), "a missing Secret is named")
    project = Project("pending", 1, entries.replace("100m", "9999"), prefix)
    ralph = project.start("run")
    wait_until("a pod waits for room", lambda: kubectl("get", "pods", "--selector=job-name"))
    time.sleep(5)
    ralph.kill()
    wait_until("its Job is gone after kill -9", is_clean)


def container() -> None:
    offer("podman")
    run("podman", "load", "--quiet", "--input=image.tar")
    is_rootless = run("podman", "info", "--format={{.Host.Security.Rootless}}").strip() == "true"
    expect(is_rootless, "Podman is rootless")
    podman = "podman run --rm -i --network=none --hostname=box -e AGENT_KEY=dummy-key-of-the-worker"
    entries = f"[[workers]]\ncommand = '{podman} localhost/worker:1 ralph worker'\n"
    project = Project("story", 1, entries, [])
    expect(project.finish(project.start("run", "--json")) == {"box"}, "a container did the work")
    stop_and_resume(Project("stops", 1, entries, []), 1, lambda: not workers())
    expect(not run("podman", "ps", "--quiet"), "no container runs")


if __name__ == "__main__":
    {"ssh": ssh, "kubernetes": kubernetes, "container": container}[sys.argv[1]]()
