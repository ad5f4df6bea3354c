"""Writes image.tar: the image localhost/worker:1, with busybox, git and ralph."""

import hashlib
import io
import json
import os
import platform
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

RIG = Path(os.environ["RIG"])


def fill(root: Path) -> None:
    for name in ("bin", "dev", "etc", "home", "proc", "sys", "tmp"):
        (root / name).mkdir(parents=True)
    for name in ("home", "tmp"):
        (root / name).chmod(0o1777)
    busybox = next((RIG / "installed/debian").glob("**/bin/busybox"))
    shutil.copy(busybox, root / "bin")
    for name in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
        (root / "bin" / name).symlink_to("busybox")
    for program in (RIG / "bin/git", RIG / "bin/ralph"):
        shutil.copy(program, root / "bin")
        needed = subprocess.check_output(["/usr/bin/ldd", program], text=True, env={})
        for library in re.findall(r"/(\S+) \(0x", needed):
            (root / library).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(f"/{library}", root / library)
    (root / "etc/passwd").write_text("root:x:0:0::/home:/bin/sh\n")


def main() -> None:
    fill(Path("rootfs"))
    layer = subprocess.check_output(["tar", "-C", "rootfs", "-c", "."])
    config = {
        "architecture": "arm64" if platform.machine() == "aarch64" else "amd64",
        "os": "linux",
        # It is also the image of each pod's sandbox, which only has to stay alive.
        "config": {"Env": ["PATH=/bin", "HOME=/home"], "Cmd": ["sleep", "2147483647"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config", "RepoTags": ["localhost/worker:1"], "Layers": ["layer"]}]
    parts = {
        "layer": layer,
        "config": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    with tarfile.open("image.tar", "w") as archive:
        for name, contents in parts.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))


if __name__ == "__main__":
    main()
