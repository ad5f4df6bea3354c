#!/bin/bash
# Sets Podman up for a user who is root nowhere, and starts the trial as that user.
set -euo pipefail
: "${RIG:?namespaces.py starts this}"

python3 "$RIG/scripts/image.py"
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /tmp
mount -t tmpfs tmpfs /dev/shm
echo "user:x:1000:1000::$PWD:/bin/sh" >passwd
mount --bind passwd /etc/passwd
mkdir -p .config/containers
echo '{"default": [{"type": "insecureAcceptAnything"}]}' >.config/containers/policy.json
cat >.config/containers/storage.conf <<END
[storage]
driver = "vfs"
END
cat >.config/containers/containers.conf <<END
[containers]
default_sysctls = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime = "$(command -v runc)"
conmon_path = ["$(command -v conmon)"]
END
chown -R 1000:1000 .

setpriv --reuid=1000 --regid=1000 --clear-groups python3 "$RIG/scripts/trials.py" container
