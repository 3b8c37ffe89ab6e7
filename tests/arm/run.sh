#!/usr/bin/env bash
# Cross-compiles for 64-bit Arm, and runs tests on Debian's arm64 kernel under QEMU, with no network.
# It needs Debian, and root. The environment's meson and python must be first on PATH.
#
#     run.sh BUILD_DIRECTORY REQUIREMENTS PYTEST_ARGUMENT...
#
# SUITES is a pattern for the folders of tests/unit to run. The default is all.
# CPU is QEMU's name for the processor. The default is Graviton2's, without pointer authentication.
set -euo pipefail

out=$1 requirements=$2
shift 2
root=$out/root unit_tests=$out/build/tests/unit suites=${SUITES:-*} cpu=${CPU:-neoverse-n1}
computing='^(store/|operations/|recorder/test_(load|text))'

make_root() {
    local packages=(
        linux-image-cloud-arm64 busybox-static bash coreutils dash base-files libc-bin util-linux
        python3 python3-dev g++ gdb curl openssl libcmocka-dev libmicrohttpd-dev libwebsockets-dev
        libcjson-dev libgnutls28-dev zlib1g-dev libdw-dev libiberty-dev
    )
    rm -rf "$root"
    # Extracted only, so that no Arm program need run here. That leaves out the alternatives.
    mmdebstrap --quiet --architectures=arm64 --variant=extract --include="${packages[*]}" \
        "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$root"
    rm -rf "$root"/lib/modules "$root"/usr/share/{doc,locale,man} "$root"/var/{cache,lib}/apt
    ln -sf gcc "$root/usr/bin/cc"
    printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n' >"$root/etc/passwd"
    echo '127.0.0.1 localhost' >"$root/etc/hosts"
    # Absolute links would lead the cross linker to this machine's libraries.
    find "$root/usr/lib" -lname '/*' | while read -r link; do
        ln -sfr "$root$(readlink "$link")" "$link"
    done

    printf '#!/bin/sh\nexec qemu-aarch64 -L "%s" "%s" "$@"\n' "$root" "$root/usr/bin/python3" \
        >"$out/python"
    chmod +x "$out/python"
    local version
    version=$("$out/python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
    python -m pip --disable-pip-version-check --quiet install --root-user-action=ignore \
        --target "$root/usr/lib/python3/dist-packages" --only-binary :all: --python-version "$version" \
        --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 \
        --requirement "$requirements" --constraint "tests/pins/$version.txt"
    # Compiling is slow under emulation, and any Python of that version gives the same files.
    "python$version" -m compileall -qq -s "$root" -p / "$root/usr/lib/python$version" || true
    cp "$requirements" "$out/root.ready"
}

build() {
    local tools=aarch64-linux-gnu
    # Both pointer authentication and its absence are unwound: Debian's libraries have none.
    local flags="'--sysroot=$root', '-mbranch-protection=standard'"
    cat >"$out/cross.new" <<INI
[binaries]
c = ['ccache', '$tools-gcc']
cpp = ['ccache', '$tools-g++']
ar = '$tools-ar'
strip = '$tools-strip'
objcopy = '$tools-objcopy'
pkg-config = 'pkg-config'
python = '$out/python'
exe_wrapper = ['qemu-aarch64', '-L', '$root']
[properties]
sys_root = '$root'
pkg_config_libdir = ['$root/usr/lib/$tools/pkgconfig', '$root/usr/share/pkgconfig']
[built-in options]
c_args = [$flags]
cpp_args = [$flags]
c_link_args = [$flags]
cpp_link_args = [$flags]
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
INI
    cmp -s "$out"/cross.{new,ini} || cp "$out"/cross.{new,ini}
    [[ -e $out/build/build.ninja ]] || meson setup "$out/build" --cross-file "$out/cross.ini" \
        -Dunit_tests=true -Dwerror=true -Dprefix=/usr \
        -Dpython.{plat,pure}libdir=/usr/lib/python3/dist-packages
    meson install -C "$out/build" --quiet --destdir "$root"
}

# These ask next to nothing of the kernel, and emulating one process is several times as quick.
run_computing_tests() {
    local test
    # shellcheck disable=SC2231 # the suites are a pattern
    for test in "$unit_tests"/$suites/test_*; do
        [[ -f $test && ${test#"$unit_tests"/} =~ $computing ]] || continue
        qemu-aarch64 -cpu "$cpu" -L "$root" "$test" >"$out/unit.log" 2>&1 || {
            cat "$out/unit.log"
            return 1
        }
        echo "ok ${test#"$unit_tests"/}"
    done
}

# The tests and their programs are at the same paths in the guest as here.
boot() {
    cp tests/arm/init.sh "$root/init"
    printf '#!/usr/bin/python3\nimport sys\nfrom liveflame._cli import main\nsys.exit(main())\n' \
        >"$root/usr/bin/liveflame"
    # So that the tests' own C++ signs its return addresses.
    printf '#!/bin/sh\nexec g++ -mbranch-protection=standard "$@"\n' >"$root/usr/bin/c++"
    chmod +x "$root/init" "$root"/usr/bin/{liveflame,c++}
    rm -rf "${root:?}$PWD" "${root:?}$out"
    # pytest keeps the modules whose assertions it has rewritten, and the guest can use those.
    python -m pytest -qq --collect-only -p no:cacheprovider "$@" >/dev/null || true
    find "$PWD"/{tests,docs,server,pyproject.toml} "$unit_tests" \
        \( -name '*.p' -o -name '*.a' \) -prune -o -print0 | cpio --quiet -0 -pdm "$root"
    {
        declare -p unit_tests suites computing
        printf 'cd %q\nset --' "$PWD"
        printf ' %q' "$@"
    } >"$root/arguments"
    (cd "$root" && find . -path ./boot -prune -o -print0 | cpio --quiet -0 -o -H newc) >"$out/initrd"
    # With -icount the guest's clocks follow its instructions, however slow the emulation is.
    # QEMU then runs processors by turns, and before 8.0 a busy one starves the rest: so it has one.
    timeout 2h qemu-system-aarch64 -M virt -cpu "$cpu" -m 6G -nic none \
        -icount shift=0,sleep=off -display none -serial stdio -no-reboot \
        -kernel "$root"/boot/vmlinuz-* -initrd "$out/initrd" -append 'quiet panic=-1' </dev/null |
        tee "$out/console.log"
    grep -q '^All passed' "$out/console.log"
}

mkdir -p "$out"
cmp -s "$requirements" "$out/root.ready" || make_root
build
boot "$@"
run_computing_tests
