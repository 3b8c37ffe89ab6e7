#!/usr/bin/env bash
# Makes targets, several at a time, each with a log of its own. All are run even if one fails.
# It prints a line as each ends, and at the end the logs of those that failed.
#
#     side-by-side.sh LOG_DIRECTORY JOBS TARGET...
set -euo pipefail

logs=$1 jobs=$2
shift 2
mkdir -p "$logs"

run() {
    local started=$SECONDS outcome=ok log=$logs/$1.log
    if "${MAKE:-make}" --no-print-directory "$1" >"$log" 2>&1 </dev/null; then
        touch "$logs/$1.ok"
    else
        outcome=FAILED
    fi
    # The kernel counts the CPU time of ended children in hundredths of a second.
    printf '%-20s %-6s %4d s, %4d s of CPU  %s\n' "$1" "$outcome" $((SECONDS - started)) \
        "$(awk '{ print int(($16 + $17) / 100) }' "/proc/$$/stat")" \
        "$(sed -n 's/^=* \(.*\) in [0-9.]*s.* =*$/\1/p' "$log" | tail -n 1)"
}

for target in "$@"; do
    rm -f "$logs/$target.ok"
done
# Not with `&`: a background job of a script ignores Ctrl-C.
export logs
export -f run
# shellcheck disable=SC2016
printf '%s\n' "$@" | xargs -P "$jobs" -n 1 bash -c 'run "$1"' -

failed=()
for target in "$@"; do
    if [[ ! -e $logs/$target.ok ]]; then
        failed+=("$target")
        printf '\n##### %s\n' "$logs/$target.log"
        cat "$logs/$target.log"
    fi
done
if ((${#failed[@]})); then
    echo "Failed: ${failed[*]}"
    exit 1
fi
