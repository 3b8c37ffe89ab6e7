#!/usr/bin/env bash
# Runs fuzz targets in turn. What they find interesting is kept for the next run.
#
#     run.sh BUILD_DIRECTORY SECONDS TARGET...
set -euo pipefail

here=$(dirname "$0") build=$1 seconds=$2
shift 2
export CMOCKA_TEST_ABORT=1 UBSAN_OPTIONS=print_stacktrace=1
if ! command -v llvm-symbolizer >/dev/null; then
    export ASAN_OPTIONS=allow_addr2line=1
fi

failed=()
for target in "$@"; do
    program=("$build/tests/fuzz/$target")
    [[ -e $here/targets/$target.py ]] && program=(python "$here/targets/$target.py")
    corpus=$build/corpus/$target log=$build/$target.log
    python "$here/seeds.py" "$target" "$corpus"
    longest=5000
    [[ $target == saved ]] && longest=10000 # its seed has every field
    if "${program[@]}" -max_total_time="$seconds" -max_len="$longest" -len_control=10 \
        -entropic_scale_per_exec_time=1 -timeout=20 -print_funcs=0 \
        -artifact_prefix="$build/$target-" "$corpus" >"$log" 2>&1; then
        printf '%-8s %s\n' "$target" "$(grep DONE "$log")"
    else
        failed+=("$target")
        grep -v '^#[0-9]*\s*\(NEW\|REDUCE\|pulse\)' "$log" | tail -n 60
        echo "To see it again: ${program[*]} $build/$target-FILE"
    fi
done
if ((${#failed[@]})); then
    echo "Failed: ${failed[*]}"
    exit 1
fi
