# shellcheck shell=bash
# Shared by the commands in this folder. Their tools are unpacked into the test cache and copied
# into the world, so the real machine gains no engine, kernel or architecture.
set -euo pipefail
cd "$(dirname "$0")/../.."
cache=${TEST_CACHE:-/var/cache/claude-sandbox-tests}/hosts
mirror=${DEBIAN_MIRROR:-http://deb.debian.org/debian}

# What depends most on the host. Emulation is too slow for the whole suite, and in a container
# many tests cannot plant their files or run their controls.
anywhere=(
    tests/e2e/sandbox/test_view.py::test_{hide_and_protect,work_outside_the_workspace_fails_or_is_kept}
    tests/e2e/sandbox/test_view.py::test_a_planted_link_does_not_widen_the_next_run
    tests/e2e/sandbox/broker/test_jail.py::test_{connect_tells_the_truth,local_networks_are_denied,allow_ip}
    tests/e2e/sandbox/broker/test_jail.py::test_{bytes_and_half_closes_pass_both_ways,udp,dns_over_udp_and_tcp}
)
# shellcheck disable=SC2034 # for the scripts that source this
emulated=(
    tests/e2e/verify/test_verify.py::test_bare_install_passes_and_leaves_nothing "${anywhere[@]}"
    tests/e2e/sandbox/test_view.py::test_{seven_namespaces_and_no_privileges,only_the_workspace_is_shared}
    tests/e2e/sandbox/test_view.py::test_{etc_keeps_its_secrets_from_root,root_cannot_change_the_kernel}
    tests/e2e/sandbox/test_view.py::test_a_replaced_file_is_covered_again
    tests/e2e/sandbox/test_{seccomp,limits}.py
)
# shellcheck disable=SC2034
in_containers=(tests/hosts/test_containers.py "${anywhere[@]}" tests/e2e/launcher/test_agents.py)

# Usage: unpack NAME ARCHITECTURE PACKAGE...
# Fills $cache/NAME with the packages and what they depend on. For "native", leaves out what the
# machine has already.
unpack() {
    local tree=$cache/$1 architecture=$2 package
    shift 2
    [[ $(cat "$tree.done" 2>/dev/null) != "$*" ]] || return 0
    echo "Downloading $*"
    rm -rf "$tree" "$tree".{apt,done}
    mkdir -p "$tree" "$tree".apt/{archives,lists}/partial
    local apt=(apt-get -qq -o "Dir::Cache=$tree.apt" -o "Dir::State::Lists=$tree.apt/lists"
        -o Debug::NoLocking=true -o APT::Sandbox::User=root)
    [[ $architecture == native ]] || apt+=(-o "APT::Architecture=$architecture"
        -o "APT::Architectures=$architecture" -o Dir::State::Status=/dev/null)
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends "$@"
    for package in "$tree".apt/archives/*.deb; do
        [[ -e $package ]] || continue
        dpkg-deb --fsys-tarfile "$package" |
            tar -x -C "$tree" --transform 's,^\./\(bin\|sbin\|lib\|lib64\)/,./usr/\1/,S'
    done
    rm -rf "$tree.apt"
    echo "$*" >"$tree.done"
}

# Usage: once FOLDER FUNCTION ARGUMENT...
# Has the function fill the folder, unless it has done so for these arguments.
once() {
    local folder=$1
    [[ $(cat "$folder.done" 2>/dev/null) != "${1##*/} ${*:2}" ]] || return 0
    echo "Downloading for ${1##*/}"
    rm -rf --one-file-system "$folder" "$folder.done"
    mkdir -p "$folder"
    "$2" "$folder" "${@:3}"
    echo "${1##*/} ${*:2}" >"$folder.done"
}

# Usage: apt_repository FOLDER SUITE PACKAGE...
apt_repository() {
    local state=$1/state
    mkdir -p "$state"/{archives,lists}/partial
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main" >"$state/list"
    local apt=(apt-get -qq -o "Dir::Cache=$state" -o "Dir::State::Lists=$state/lists"
        -o "Dir::Etc::SourceList=$state/list" -o "Dir::Etc::SourceParts=$state/none"
        -o Dir::State::Status=/dev/null -o Debug::NoLocking=true -o APT::Sandbox::User=root)
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends "${@:3}"
    for package in "$state"/archives/*.deb; do
        mv "$package" "$1/$(basename "${package//%/}")"
    done
    rm -r "$state"
    (cd "$1" && dpkg-scanpackages . >Packages)
}

# Usage: in_world MODULE ARGUMENT...
in_world() {
    exec tests/run --shell --bare -- env PYTHONPATH=/src/tests /usr/bin/python3 -m "$@"
}
