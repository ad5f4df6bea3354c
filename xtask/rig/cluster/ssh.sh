#!/bin/bash
# Starts two SSH hosts, each with a network, a name, a /tmp and processes of its own, and then the trial.
set -euo pipefail
: "${RIG:?namespaces.py starts this}"

mount -t tmpfs tmpfs /run
mkdir /run/sshd
ip link set lo up
cat >passwd <<END
root:x:0:0::$PWD:/bin/sh
sshd:x:100:100::/run/sshd:/bin/false
worker:x:1000:1000::$PWD/home:/bin/bash
END
mount --bind passwd /etc/passwd
install -d -o 1000 home
echo 'echo Welcome to the build host' >home/.bashrc
ssh-keygen -q -t ed25519 -N '' -f host-key
ssh-keygen -q -t ed25519 -N '' -f user-key
cat >ssh_config <<END
User worker
IdentityFile $PWD/user-key
IdentitiesOnly yes
BatchMode yes
UserKnownHostsFile $PWD/known_hosts
ConnectTimeout 10
END

for host in 1 2; do
  ip netns add "host$host"
  ip link add "link$host" type veth peer name eth0 netns "host$host"
  ip address add "10.98.$host.1/24" dev "link$host"
  ip link set "link$host" up
  ip -n "host$host" address add "10.98.$host.2/24" dev eth0
  ip -n "host$host" link set eth0 up
  echo "10.98.$host.2 $(cat host-key.pub)" >>known_hosts
  # shellcheck disable=SC2016
  ip netns exec "host$host" unshare --uts --ipc --pid --fork --mount-proc \
    sh -c 'hostname "$0"; mount -t tmpfs tmpfs /tmp; "$@"' "host$host" \
    "$(command -v sshd)" -D -e -f /dev/null -h "$PWD/host-key" -o "ListenAddress=10.98.$host.2" \
    -o "AuthorizedKeysFile=$PWD/user-key.pub" -o StrictModes=no -o UsePAM=no -o PidFile=none \
    -o PasswordAuthentication=no -o "SetEnv=PATH=$RIG/bin AGENT_KEY=dummy-key-of-the-worker" \
    2>"sshd$host.log" &
done

python3 "$RIG/scripts/trials.py" ssh
