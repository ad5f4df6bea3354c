#!/bin/sh
# sandbox.sh FOLDER COMMAND...
#
# Runs COMMAND with an empty environment, loopback as its only network, and a process table of its
# own, so that whatever it leaves running ends with it. It never runs as root: when root starts it,
# FOLDER is given to nobody and the command runs as nobody.
set -eu
folder=$1
shift
PATH=/usr/sbin:/usr/bin:/sbin:/bin
export PATH

if [ "$(id -u)" -eq 0 ]; then
    chown -hR 65534:65534 "$folder"
    user=
    drop='--reuid=65534 --regid=65534 --clear-groups'
else
    user='--map-current-user --keep-caps'
    drop='--inh-caps=-all --ambient-caps=-all'
fi

# The shell stays as process 1, which reaps the orphans.
# shellcheck disable=SC2016,SC2086
exec unshare $user --net --pid --fork --kill-child --mount-proc \
    sh -ec 'ip link set lo up; setpriv "$@"; exit' sh $drop env -i "$@"
