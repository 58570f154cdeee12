# shellcheck shell=bash
# For scripts whose functions named case_* are tests: SCRIPT BUILD_FOLDER CASE.
set -euo pipefail
build=$1 chosen=case_$2
source=$(realpath "$(dirname "$0")/../..")
PATH=$build/bin:$build/tests/bin:$source/tests/rigs:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() { echo "FAILED: $*" >&2; exit 1; }
skip() { echo "skipped: $*"; exit 77; }

# run STATUS COMMAND...: leaves the sorted standard output in $out and standard error in $err.
run() {
    local status=0
    timeout -k 5 100 "${@:2}" >out 2>err || status=$?
    out=$(sort out) err=$(<err)
    ((status != 77)) || skip "$out"
    ((status == $1)) || fail "${*:2} exited with $status, not $1: $out $err"
}
same() { [[ $1 == "$2" ]] || fail "got '$1', not '$2'"; }
has() { [[ $1 == *"$2"* ]] || fail "'$1' lacks '$2'"; }

# eventually COMMAND...
eventually() {
    local tries=0
    until "$@"; do
        ((++tries < 1000)) || fail "never true: $*"
        sleep 0.02
    done
}

run_case() { "$chosen"; }
