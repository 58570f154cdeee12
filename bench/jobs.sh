# shellcheck shell=bash disable=SC2154
# How scripts/bench finds the MPIs, runs a column's jobs, and records them in $output/results.txt as lines of
#   cell PLACE/FLAVOUR COLUMN OP SHAPE BYTES RESULT
#   probe COLUMN NAME VALUE
#   library COLUMN TEXT
#   note TEXT

declare -A mpi_tool # an MPI's name -> the path of its tools, with % for mpicc or mpirun
mpis=() faults=()

find_mpis() {
    local name folder
    for name in openmpi mpich; do
        command -v "mpicc.$name" >/dev/null || continue
        mpi_tool[$name]=$(dirname "$(command -v "mpicc.$name")")/%.$name mpis+=("$name")
    done
    for folder in "$(absolute "${RMA_PEERS:-$HOME/.cache/rma-peers}")"/*; do
        name=${folder##*/} name=${name,,} name=${name//[^a-z0-9._-]/_}
        [[ -x $folder/bin/mpicc && -x $folder/bin/mpirun ]] || continue
        [[ ! -v mpi_tool[$name] ]] || name+=-peer
        mpi_tool[$name]=$folder/bin/% mpis+=("$name")
    done
}

tool_of() { echo "${mpi_tool[$1]%\%*}$2${mpi_tool[$1]##*%}"; }
default_columns() { echo "c-api ${mpis[0]:+shim} ${mpis[*]} ${mpi_tool[openmpi]:+openmpi+sm} floor"; }
is_ours() { [[ $1 == c-api || $1 == floor || $1 == shim || $1 == *+shim ]]; }
mpi_of() { if [[ $1 == shim ]]; then echo "${mpis[0]:-openmpi}"; else echo "${1%+*}"; fi; }

# prepare_column COLUMN: compiles the benchmark for the column's MPI, if it is not up to date.
prepare_column() {
    [[ $1 != c-api && $1 != floor ]] || return 0
    local mpi mpicc program common=$built/bench/libbench_common.a
    mpi=$(mpi_of "$1")
    [[ -v mpi_tool[$mpi] ]] || die "there is no column \"$1\"; the MPIs here are: ${mpis[*]:-none}"
    mpicc=$(tool_of "$mpi" mpicc) program=$built/bench/bench-mpi-$mpi
    [[ ! -e $program || $common -nt $program || bench/api_mpi.c -nt $program || $mpicc -nt $program ]] || return 0
    OMPI_CC=${CC:-cc} MPICH_CC=${CC:-cc} "$mpicc" -O3 -D_GNU_SOURCE -pthread bench/api_mpi.c "$common" -ldl \
        -Xlinker -rpath -Xlinker "${mpicc%/bin/*}/lib" -o "$program"
}

# Sets cpus to the first two CPUs that this process may use and that are on different cores.
choose_cpus() {
    local cpu core first=''
    cpus=()
    while IFS=, read -r cpu core; do
        [[ $cpu != '#'* && $core != "$first" && ${#cpus[@]} -lt 2 ]] || continue
        awk -v cpu="$cpu" -F '[\t,]' '/^Cpus_allowed_list/ { for (i = 2; i <= NF; i++) {
            n = split($i, ends, "-"); if (ends[1] <= cpu && cpu <= ends[n]) found = 1 } }
            END { exit !found }' /proc/self/status || continue
        cpus+=("$cpu") first=$core
    done < <(lscpu --parse=cpu,core)
    ((${#cpus[@]} == 2)) || die "needs two cores"
}

record() { echo "$*" >>"$output/results.txt"; }

# describe_machine COMMAND_LINE
describe_machine() {
    local settings
    settings=$(env | sed -n '/^RMA_PEERS=/d; /^RMA_/p' | tr '\n' ' ')
    record note "Command: \`$settings$1\`"
    record note "Machine: $(lscpu | sed -n 's/^Model name: *//p' | head -n 1), $(nproc) CPUs," \
        "$(uname -s) $(uname -r | cut -d. -f1,2), $(date +%F)"
}

# run_job PLACE COLUMN ARGUMENT...: the array `wrapper` goes before the C API's program.
run_job() {
    local place=$1 column=$2 mpi launcher=() program=()
    shift 2
    case $column in
        floor) bench/pin "${cpus[@]}" "$built/bench/bench-floor" "$@"; return ;;
        c-api)
            [[ $place != node ]] || launcher=(--rmarun "$built/bin/rmarun" --with --bind-to --with none)
            program=("${wrapper[@]}" "$built/bench/bench-c-api") ;;
        *)
            mpi=$(mpi_of "$column")
            launcher=(--mpi "$(tool_of "$mpi" mpirun)")
            # The rig lets Open MPI yield, for tests with more ranks than cores. That would slow it here.
            program=(env OMPI_MCA_mpi_yield_when_idle=0)
            case $place/$column in
                */*shim) program+=("$built/bin/rma-mpi") ;;
                */*+sm) program+=('OMPI_MCA_osc=sm,pt2pt') ;;
                */*+ucx) program+=(OMPI_MCA_osc=ucx OMPI_MCA_opal_common_ucx_{tls,devices}"=any") ;;
                hosts/openmpi) program+=(OMPI_MCA_osc=pt2pt) ;; # Debian's default has no windows over TCP
            esac
            program+=("$built/bench/bench-mpi-$mpi") ;;
    esac
    tests/rigs/launch "${launcher[@]}" "$place" 2 "$PWD/bench/pin" "${cpus[@]}" "${program[@]}" "$@"
}
wrapper=()

# read_job LABEL TOTAL PLACE COLUMN ARGUMENT...: runs a job, records what it prints, and shows progress.
# It adds the cells to $finished, and leaves the job's exit status in $status and the calls a burst in $burst.
read_job() {
    local label=$1 total=$2 column=$4 kind rest log=$output/logs/${1//[\/ ]/-}.txt
    shift 2
    while read -r kind rest; do
        case $kind in
            cell)
                record cell "$label $rest"
                finished=$((finished + 1))
                [[ $rest != *wrong ]] || wrong=$((wrong + 1))
                [[ ! -t 1 ]] || printf '\r%-30s %d/%d\e[K' "$label" "$finished" "$total" ;;
            probe) record probe "$column $rest" ;;
            library)
                [[ $column != *shim || $rest == *librma_mpi* ]] || die "the shim did not load: $rest"
                record library "$column $rest" ;;
            burst) burst=$rest ;;
            exit-status) status=$rest ;;
            *) echo "$kind $rest" >>"$log" ;;
        esac
    done < <(code=0; run_job "$@" </dev/null 2>>"$log" || code=$?; printf '\nexit-status %d\n' "$code")
    grep -q '[^ ]' "$log" || rm "$log"
}

# conclude LABEL COLUMN BEGAN TEXT: ends a line of progress, from $status, $wrong and $failed.
conclude() {
    local text=$4
    ((wrong == 0)) || text+=", $wrong wrong"
    ((failed == 0)) || text+=", $failed failed"
    ((status != 77)) || text='skipped: this machine cannot run it; see the logs'
    if is_ours "$2" && ((wrong + failed)); then faults+=("($1)"); fi
    [[ ! -t 1 ]] || printf '\r\e[K'
    printf '%-30s %s (%d s)\n' "$1" "$text" $((SECONDS - $3))
}

# sweep PLACE FLAVOUR COLUMN CELL...: after a crash or hang it goes on with the next operation or shape.
sweep() {
    local place=$1 flavour=$2 column=$3 label="$1/$2 $3" began=$SECONDS
    local finished=0 wrong=0 failed=0 status=0 series before
    shift 3
    local all=("$@")
    [[ $place == node || ($column != floor && $column != *+sm) ]] || return 0
    while ((finished < $#)); do
        before=$finished
        read_job "$label" $# "$place" "$column" sweep "$flavour" "${option[sample]}" \
            $((option[patience] * 1000)) "${all[@]:finished}"
        ((status != 77)) || break
        ((status == 0 && finished == $#)) || failed=$((failed + 1))
        ((finished < $#)) || break
        series=${all[finished]%:*}
        record cell "$label ${all[finished]//:/ } failed"
        ((finished > before || failed < 3)) || break
        while [[ ${all[finished]:-} == "$series":* ]]; do finished=$((finished + 1)); done
    done
    conclude "$label" "$column" "$began" "$# cells"
}

# Callgrind counts inside the two calls only, and writes a file after each burst.
count_instructions() {
    local scratch burst part
    command -v valgrind >/dev/null || { status=77; return; }
    scratch=$(mktemp -d)
    local wrapper=(valgrind --quiet --tool=callgrind --toggle-collect=rma_put --toggle-collect=rma_fetch_op
        --dump-after=api_burst "--callgrind-out-file=$scratch/%q{PMIX_RANK}")
    read_job "$1" 0 node c-api calls
    for part in 2:put 4:fetch_add; do
        ((status)) || record probe c-api "instructions_${part#*:}" \
            "$(awk -v calls="$burst" '$1 == "totals:" { print $2 / calls }' "$scratch/0.${part%:*}")"
    done
    rm -r "$scratch"
}

# probe NAME COLUMN: does nothing if the probe is not for that column.
probe() {
    local began=$SECONDS wrong=0 failed=0 status=0
    case $1/$2 in
        threads/c-api | threads/*shim | threads/floor)
            read_job "$*" 0 node "$2" threads "${option[sample]}" "${cpus[@]}" ;;
        idle/c-api | idle/*shim) read_job "$*" 0 node "$2" idle "${option[sample]}" ;;
        instructions/c-api) count_instructions "$*" ;;
        *) return 0 ;;
    esac
    ((status == 0 || status == 77)) || failed=1
    conclude "$*" "$2" "$began" measured
}
