# shellcheck shell=bash disable=SC2034
# What the scripts share: the Debian packages that each needs, and how to install and build.
set -euo pipefail
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.."

build_packages=(gcc libc6-dev cmake ninja-build pkgconf uthash-dev libjansson-dev libpmix-dev libhwloc-dev
    libucx-dev libfabric-dev libdw-dev libibverbs-dev ibverbs-providers libopenmpi-dev openmpi-bin libmpich-dev mpich)
manual_packages=(doxygen help2man)
demo_packages=("${build_packages[@]}" iproute2 util-linux netbase) # the last makes /etc/hosts
bench_packages=("${demo_packages[@]}" mount hostname python3-matplotlib valgrind)
test_packages=("${demo_packages[@]}" mount hostname python3-matplotlib libcmocka-dev g++ gfortran binutils jq
    python3-mpi4py python3-numpy qemu-system-x86 busybox-static cpio kmod xz-utils zstd
    "${manual_packages[@]}" abigail-tools clang dpkg-dev file git
    libclang-rt-dev spin gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user slurmd slurmctld slurm-client)
lint_packages=("${test_packages[@]}" clang-format clang-tidy shellcheck mypy)

heading() { printf '\n== %s\n' "$*"; }
die() { echo "${0##*/}: $*" >&2; exit 1; }

# The calling script's opening comment is its help.
show_help() { sed -n '2,/^[^#]/{/shellcheck/d;s/^# \?//p}' "scripts/${0##*/}"; }
[[ ${1:-} != -h && ${1:-} != --help ]] || { show_help; exit; }
take_no_arguments() { (($# == 0)) || die "takes no arguments; see --help"; }

# install_packages PACKAGE...: installs those that are missing, as root or through sudo.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian, so nothing is installed. The equivalents of these are needed: $*"
        return
    fi
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    heading "Installing Debian packages: ${missing[*]}"
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    "${apt[@]}" update
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
    # CMake remembers what it did not find.
    rm -f build/{release,asan,tsan,fuzz,aarch64}/CMakeCache.txt
}

# install_peers: installs the MPIs and the gfortran that Debian lacks from conda-forge, for the front ends' tests.
install_peers() {
    local peers=${RMA_PEERS:-$HOME/.cache/rma-peers} peer name packages
    for peer in 'openmpi5 openmpi=5 ucx' 'mpich5 mpich=5' 'mvapich mvapich=4' 'intelmpi impi_rt' 'gfortran16 gfortran=16'; do
        read -ra packages <<<"$peer"
        name=${packages[0]}
        [[ ! -x $peers/$name/bin/mpiexec && ! -x $peers/$name/bin/gfortran ]] || continue
        if ! command -v micromamba >/dev/null || [[ $(uname -m) != x86_64 ]]; then
            echo "The tests on $name will be skipped: installing it needs micromamba and x86-64."
            continue
        fi
        heading "Installing $name from conda-forge into $peers"
        micromamba create -q -y -p "$peers/$name" --override-channels -c conda-forge "${packages[@]:1}" >/dev/null ||
            die "cannot install $name"
    done
}

# configure PRESET: prints only the summary, or everything after a failure.
configure() {
    local log
    log=$(cmake --preset "$1") || { echo "$log"; die "cannot configure the preset $1"; }
    sed -n '/^-- librma/,/^-- Configuring/{/^-- Configuring/!p}' <<<"$log"
}

# build PRESET [OPTION...]: the options are those of cmake --build.
build() {
    heading "Building build/$1"
    configure "$1"
    cmake --build --preset "$@"
}
