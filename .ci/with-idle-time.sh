#!/usr/bin/env bash
# Makes one target, and meanwhile another with only the CPU time that the first leaves unused.
# It waits for both, and fails if either does.
#
#     with-idle-time.sh TARGET IDLE_TARGET
set -euo pipefail

make=("${MAKE:-make}" --no-print-directory)

# Where the kernel shares the CPUs between sessions first (autogroup), a priority counts only within
# a session, and each child of a test has its own. So this gets one too, with the least weight.
setsid chrt --idle 0 bash -c '{ echo 19 >/proc/self/autogroup; } 2>/dev/null; exec "$@"' - \
    "${make[@]}" "$2" &
idle=$!
# Ctrl-C does not reach another session.
trap 'kill -- "-$idle"; exit 1' HUP INT TERM

status=0
"${make[@]}" "$1" || status=$?
wait "$idle" || status=$?
exit "$status"
