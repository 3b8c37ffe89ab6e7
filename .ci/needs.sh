#!/usr/bin/env bash
# Makes sure that the system has what the named jobs need, and installs only what it lacks.
# Without apt, it names the packages instead.
#
#     needs.sh build | test | tools | cache | node | browser | lint | fuzz | arm | micromamba ...
#
# `browser` prints the browser's path. All else goes to stderr.
set -euo pipefail
exec 3>&1 >&2

python=${PYTHON:-python3}
missing=()

fail() {
    printf '%s\n' "$@"
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

# want PACKAGE CHECK...: notes the Debian package if the check fails.
want() {
    "${@:2}" >/dev/null 2>&1 || missing+=("$1")
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif has sudo; then
        sudo "$@"
    else
        fail "There is no sudo here. As root, run: apt-get update && apt-get install ${missing[*]}"
    fi
}

# Debian's name, then Fedora's and Arch's.
other_names() {
    cat <<'NAMES'
libc6-dev glibc-devel glibc
libmicrohttpd-dev libmicrohttpd-devel libmicrohttpd
libwebsockets-dev libwebsockets-devel libwebsockets
libcjson-dev cjson-devel cjson
libgnutls28-dev gnutls-devel gnutls
zlib1g-dev zlib-devel zlib
libdw-dev elfutils-devel libelf
libiberty-dev binutils-devel binutils
libcmocka-dev libcmocka-devel cmocka
nginx-light nginx nginx
golang-go golang go
g++ gcc-c++ gcc
ninja-build ninja-build ninja
python3-dev python3-devel python
python3-venv python3 python
clang-format clang-tools-extra clang
clang-tidy clang-tools-extra clang
libclang-rt-dev compiler-rt compiler-rt
uwsgi-core uwsgi uwsgi
uwsgi-plugin-python3 uwsgi-plugin-python3 uwsgi-plugin-python
NAMES
}

name_missing() {
    local package
    echo "These are missing. Install them, and try again:"
    printf '  %-20s %-22s %s\n' Debian Fedora Arch
    for package in "${missing[@]}"; do
        other_names | awk -v p="$package" '
            BEGIN { fedora = p; arch = p }
            $1 == p { fedora = $2; arch = $3 }
            END { printf "  %-20s %-22s %s\n", p, fedora, arch }'
    done
}

install_missing() {
    ((${#missing[@]})) || return 0
    has apt-get || fail "$(name_missing)"
    echo "Installing ${missing[*]}"
    as_root apt-get update -qq || echo "Trying with the package lists as they are."
    local package pinned packages=()
    for package in "${missing[@]}"; do
        # The Makefile prefers version 14 of these, where the distribution has it.
        pinned=${package/%-rt-dev/-rt-14-dev}
        [[ $package == clang* ]] && pinned+=-14
        if [[ $package == *clang* && -n $(apt-cache search --names-only "^$pinned\$") ]]; then
            package=$pinned
        fi
        # It has no window to draw, which halves the cost of the web tests.
        if [[ $package == chromium && -n $(apt-cache search -n '^chromium-headless-shell$') ]]; then
            package=chromium-headless-shell
        fi
        packages+=("$package")
    done
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${packages[@]}"
    missing=()
}

has_header() {
    echo "#include <$1>" | "${CC:-cc}" -E -
}

has_python_headers() {
    "$python" -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
}

has_library() {
    [[ $("${CC:-cc}" "-print-file-name=lib$1.a") == /* ]]
}

need_build() {
    want gcc has "${CC:-cc}"
    want libc6-dev has_header stdio.h
    want pkg-config has pkg-config
    want ninja-build has ninja
    want libmicrohttpd-dev pkg-config libmicrohttpd
    want libwebsockets-dev pkg-config libwebsockets
    want libcjson-dev pkg-config libcjson
    want libgnutls28-dev pkg-config gnutls
    want zlib1g-dev pkg-config zlib
    want libdw-dev pkg-config libdw
    want libiberty-dev has_library iberty
    [[ $python == python3 ]] || has "$python" || fail "PYTHON=$python is not a program."
    # `python3` or `python3.12`, as Debian names its packages.
    local family=${python##*/}
    [[ $family == python3.* ]] || family=python3
    want "$family-venv" "$python" -c 'import ensurepip, venv'
    want "$family-dev" has_python_headers
    install_missing
    "$python" -c 'import sys; sys.exit(not (3, 8) <= sys.version_info < (3, 16))' ||
        fail "liveflame needs CPython 3.8 to 3.15, and $python is $("$python" -V)." \
            "Name another one: make PYTHON=/path/to/python3.13 ..."
}

has_go() {
    has go || has /usr/local/go/bin/go
}

# Other people's tools, which the slow tests have read us or run us.
need_tools() {
    want prometheus has prometheus
    want golang-go has_go
    want runsc has runsc
    want postgresql compgen -G '/usr/lib/postgresql/*/bin/initdb'
    want libjemalloc2 compgen -G '/usr/lib/*/libjemalloc.so.2'
    want libtcmalloc-minimal4 compgen -G '/usr/lib/*/libtcmalloc_minimal.so.4'
    need_node
}

has_faketime() {
    compgen -G "/usr/lib*/faketime/*.so.1" || compgen -G "/usr/lib/*/faketime/*.so.1"
}

need_test() {
    want libcmocka-dev pkg-config cmocka
    want binutils has readelf
    want g++ has "${CXX:-c++}"
    want git has git
    want curl has curl
    want wrk has wrk
    want openssl has openssl
    want nginx-light has nginx
    want gdb has gdb
    want redis-server has redis-server
    want libfaketime has_faketime
    want util-linux has unshare
    want uwsgi-core has uwsgi
    want uwsgi-plugin-python3 uwsgi --plugin python3 --python-version
    # The distribution's own Python, which uwsgi embeds.
    want python3-venv /usr/bin/python3 -c 'import ensurepip, venv'
    python=/usr/bin/python3 want python3-dev has_python_headers
}

# Meson uses it if it is there. Most of the C is the same in every build, so it compiles once.
need_cache() {
    want ccache has ccache
}

need_node() {
    want nodejs has node
    want npm has npm
}

is_ubuntu() {
    grep -qsx 'ID=ubuntu' /etc/os-release
}

find_browser() {
    if [[ -n ${CHROMIUM:-} ]]; then
        echo "$CHROMIUM"
    elif is_ubuntu; then
        # Its chromium is a snap, or a script that says to install one: take Playwright's own.
        node -e 'const path = require("@playwright/test").chromium.executablePath();
                 fs.existsSync(path) ? console.log(path) : process.exit(1)'
    else
        command -v chromium-headless-shell || command -v chromium ||
            command -v chromium-browser || command -v google-chrome
    fi
}

need_browser() {
    if ! find_browser >/dev/null; then
        if is_ubuntu; then
            npx playwright install --with-deps --no-shell chromium
        else
            missing+=(chromium)
            install_missing
        fi
    fi
    find_browser >&3
}

has_llvm() {
    has "$1-14" || has "$1"
}

need_lint() {
    want clang-format has_llvm clang-format
    want clang-tidy has_llvm clang-tidy
    want shellcheck has shellcheck
}

has_libfuzzer() {
    echo 'int LLVMFuzzerTestOneInput(void) { return 0; }' |
        "$(command -v clang-14 || echo clang)" -fsanitize=fuzzer,address -x c -o /dev/null -
}

need_fuzz() {
    want clang has_llvm clang
    want libclang-rt-dev has_libfuzzer
}

need_arm() {
    want qemu-system-arm has qemu-system-aarch64
    want qemu-user has qemu-aarch64
    want g++-aarch64-linux-gnu has aarch64-linux-gnu-g++
    want mmdebstrap has mmdebstrap
    want cpio has cpio
}

need_micromamba() {
    has micromamba || fail "make test-all takes its interpreters from conda-forge, with micromamba." \
        "Put micromamba on PATH (see https://mamba.readthedocs.io), or test one that you have:" \
        "    make test-integration PYTHON=/path/to/python MARKERS="
}

for job in "$@"; do
    "need_$job"
done
install_missing
