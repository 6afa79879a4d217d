# shellcheck shell=bash
# Set-up shared by quickstart, test and lint. Sourcing it changes to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

say() { echo "${0##*/}: $*" >&2; }

die() {
    say "$@"
    exit 2
}

# The demo needs the headers of the MPI that mpirun belongs to, and an MPI that is already here stays the default.
mpi_packages() {
    local mpirun
    mpirun=$(command -v mpirun) && mpirun=$(realpath "$mpirun")
    case $mpirun in
    /usr/bin/*hydra) echo mpich libmpich-dev ;;
    /usr/bin/* | '') echo openmpi-bin libopenmpi-dev ;;
    esac
}

# install_missing [PACKAGE...]: install these, and what it takes to build trainrun and train the demo.
install_missing() {
    local package mpi missing=() as_root=()
    read -ra mpi <<<"$(mpi_packages)"
    set -- gcc libc6-dev make cmake libcjson-dev libyaml-dev zlib1g-dev dataset-fashion-mnist "${mpi[@]}" "$@"
    if ! command -v apt-get >/dev/null; then
        say "there is no apt-get here, so going on as if these were installed: $*"
        return
    fi
    for package in $(printf '%s\n' "$@" | sort -u); do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "there is no sudo here; as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "installing ${missing[*]}"
    # One unreachable source fails the update, though the others may have all we need.
    "${as_root[@]}" apt-get update -qq || say "going on with the package lists we have"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# configure FOLDER [CMAKE_OPTION...]: MPI is looked up afresh, since installing another can change the default.
configure() {
    cmake --log-level=WARNING -S . -B "$1" -U 'MPI_*' "${@:2}"
}

build() {
    configure "$@" && cmake --build "$1" --parallel "$(nproc)" -- --no-print-directory
}
