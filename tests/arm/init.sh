#!/bin/bash
# The guest's first process: see run.sh.
export PATH=/usr/bin:/bin:/usr/sbin:/sbin HOME=/root LANG=C.UTF-8
export FORKS=40 # each takes seconds of emulation
mkdir -p /proc /sys /dev /tmp
busybox mount -t proc none /proc
busybox mount -t sysfs none /sys
busybox mount -t devtmpfs none /dev
mkdir -p /dev/shm /dev/pts
busybox mount -t tmpfs none /dev/shm
busybox mount -t devpts none /dev/pts
ln -s /proc/self/fd /dev/fd
busybox ip link set lo up
ldconfig
uname -rm
busybox grep -m 1 Features /proc/cpuinfo

unit_tests='' suites='' computing=''
# shellcheck source=/dev/null
source /arguments
failed=()
# shellcheck disable=SC2231 # the suites are a pattern
for test in "$unit_tests"/$suites/test_*; do
    if [[ ${test#"$unit_tests"/} =~ $computing ]]; then
        continue
    elif "$test" >/tmp/log 2>&1; then
        echo "ok ${test#"$unit_tests"/}"
    else
        busybox grep -v 'RUN  \|  OK ' /tmp/log
        failed+=("${test#"$unit_tests"/}")
    fi
done
python3 -m pytest --color=no "$@" </dev/null || failed+=(pytest)

if ((${#failed[@]})); then
    echo "Failed: ${failed[*]}"
else
    echo 'All passed'
fi
busybox poweroff -f
