# shellcheck shell=bash
# For the scripts that take PROGRAM all|some LAUNCHER..., and judge a job by its exit status and its words.
# shellcheck disable=SC2034 # they read the scope
program=$1 scope=$2 launcher=("${@:3}") failures=0

# expect STATUSES PATTERNS ARGUMENT...: the output must match each of the patterns, which & separates, and
# must not say WRONG.
expect() {
    local output status pattern patterns good=true
    output=$(timeout 100 "${launcher[@]}" "$program" "${@:3}" 2>&1)
    status=$?
    ((status != 77)) || { echo "$output"; exit 77; }
    IFS='&' read -ra patterns <<<"$2"
    for pattern in "${patterns[@]}"; do [[ $output =~ $pattern ]] || good=false; done
    $good && [[ $status =~ ^($1)$ && $output != *WRONG* ]] && return
    printf '%s: expected status %s and /%s/, got status %s and:\n%s\n' "${*:3}" "$1" "$2" "$status" "$output"
    failures=$((failures + 1))
}
