"""namespaces.py FOLDER COMMAND...

Runs COMMAND in FOLDER/work as the root of a new user namespace, with a network, mounts and
processes of its own. Outside it is an unprivileged user, so it can change no setting of the machine,
and whatever it leaves running ends with it. Only the real root can set that up.
"""

import ctypes
import os
import platform
import signal
import sys
from pathlib import Path

FIRST_ID = 200_000
CLONE_NEWUSER = 0x1000_0000
PR_SET_PDEATHSIG = 1


def enter(folder: Path, command: list[str]) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.unshare(CLONE_NEWUSER) != 0:
        sys.exit(f"cannot make a user namespace: {os.strerror(ctypes.get_errno())}")
    # Until the parent has mapped the ids.
    os.kill(os.getpid(), signal.SIGSTOP)
    os.setgroups([])
    os.setresgid(0, 0, 0)
    os.setresuid(0, 0, 0)
    libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    os.chdir(folder / "work")
    debian = folder / "installed/debian"
    programs = [folder / "installed/conda/bin", debian / "usr/bin", debian / "usr/sbin"]
    libraries = [debian / part / f"{platform.machine()}-linux-gnu" for part in ("usr/lib", "lib")]
    environment = {
        "RIG": str(folder),
        "HOME": str(folder / "work"),
        "PATH": ":".join([*map(str, programs), "/usr/sbin:/usr/bin:/sbin:/bin"]),
        "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
    }
    own = ["--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
    os.execve("/usr/bin/unshare", ["unshare", *own, *command], environment)


def main() -> int:
    folder = Path(sys.argv[1])
    (folder / "work").mkdir()
    os.chown(folder / "work", FIRST_ID, FIRST_ID)
    child = os.fork()
    if child == 0:
        enter(folder, sys.argv[2:])
    if not os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]):
        return 1
    for name in ("uid_map", "gid_map"):
        Path(f"/proc/{child}/{name}").write_text(f"0 {FIRST_ID} 65536")
    os.kill(child, signal.SIGCONT)
    try:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
