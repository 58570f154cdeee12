# shellcheck shell=bash disable=SC2154
# How scripts/bench finds the MPIs, runs a column's jobs, and records them in $output/results.txt as lines of
#   cell PLACE/FLAVOUR COLUMN OP SHAPE BYTES RESULT
#   call PLACE/FLAVOUR COLUMN NAME RESULT    (OpenSHMEM's flavour is "shmem", and the crowd's place "crowd")
#   probe COLUMN NAME VALUE
#   host COLUMN MPI                          (the MPI under a column of the shim)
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
is_ours() { [[ $1 =~ ^(c-api|shmem|floor|shim|.*\+shim)$ ]]; }
mpi_of() { if [[ $1 == shim ]]; then echo "${mpis[0]:-openmpi}"; else echo "${1%+*}"; fi; }
folder_of() { dirname "${mpi_tool[$1]}"; }

default_columns() {
    local mpi list="c-api shmem ${mpis[0]:+shim}"
    for mpi in "${mpis[@]}"; do
        list+=" $mpi"
        if [[ $mpi == openmpi ]]; then
            list+=" $mpi+sm"
        elif [[ $mpi != mpich && -x $(folder_of "$mpi")/ompi_info ]]; then
            list+=" $mpi+ucx"
        fi
    done
    echo "$list floor"
}

check_column() {
    [[ $1 =~ ^(c-api|shmem|floor)$ || -v mpi_tool[$(mpi_of "$1")] ]] ||
        die "there is no column \"$1\"; the MPIs here are: ${mpis[*]:-none}"
}

# compile PROGRAM MPI: makes bench-PROGRAM-MPI, if it is not up to date.
compile() {
    local program=$built/bench/bench-$1-$2 common=$built/bench/libbench_common.a compiler sources file stale=false
    compiler=$(tool_of "$2" mpicc)
    case $1 in
        sweep) sources=(bench/{api_mpi,mpi_job}.c) ;;
        calls) sources=(bench/{calls_mpi,mpi_job}.c) ;;
        p2p | crowd | notify | collectives) sources=(bench/{"$1",mpi_job}.c) ;;
        shmem) sources=(bench/shmem.c) compiler=$(folder_of "$2")/oshcc ;;
    esac
    local home=${compiler%/bin/*}
    # Intel MPI's runtime package has no header, but MPICH's serves.
    if [[ $home != /usr && ! -e $home/include/mpi.h ]]; then
        compiler=cc sources+=("-I$(pkg-config --variable=includedir mpich)" "$home/lib/libmpi.so")
    fi
    for file in "${sources[@]}" bench/*.h "$common" "$compiler"; do [[ $program -nt $file ]] || stale=true; done
    $stale || return 0
    OMPI_CC=${CC:-cc} OSHMEM_CC=${CC:-cc} MPICH_CC=${CC:-cc} "$compiler" -O3 -D_GNU_SOURCE -pthread -Iinclude "${sources[@]}" \
        "$common" -ldl -Xlinker -rpath -Xlinker "$home/lib" -o "$program"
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

# run_job PROGRAM PLACE COLUMN ARGUMENT...: the array `wrapper` goes before a rank's command.
run_job() {
    local name=$1 place=$2 column=$3 mpi ranks=2 launcher=() words=()
    shift 3
    case $name/$column in
        sweep/floor) bench/pin "${cpus[@]}" "$built/bench/bench-floor" "$@"; return ;;
        calls/floor) bench/pin "${cpus[@]}" "$built/bench/bench-floor-calls" "$@"; return ;;
        */c-api | */shmem)
            [[ $place != node ]] || launcher=(--rmarun "$built/bin/rmarun" --with --bind-to --with none)
            [[ $name =~ ^(collectives|remote)$ ]] || name=$column
            words=("${wrapper[@]}" "$built/bench/bench-$name") ;;
        *)
            mpi=$(mpi_of "$column")
            compile "$name" "$mpi" >&2 || return
            launcher=(--mpi "$(tool_of "$mpi" mpirun)")
            # The rig lets Open MPI yield, for tests with more ranks than cores. That would slow it here.
            words=(env OMPI_MCA_mpi_yield_when_idle=0)
            [[ $place != crowd ]] || place=node ranks=8 words=(env "${yielding[@]}")
            case $name/$place/$column in
                shmem/node/*) words+=('UCX_TLS=posix,sysv,self') ;; # faster than UCX's own choice
                */*+sm) words+=('OMPI_MCA_osc=sm,pt2pt') ;;
                */*+ucx) words+=(OMPI_MCA_osc=ucx OMPI_MCA_opal_common_ucx_{tls,devices}"=any") ;;
                */hosts/openmpi) words+=(OMPI_MCA_osc=pt2pt) ;; # Debian's default has no windows over TCP
            esac
            words+=("${wrapper[@]}")
            [[ $column != *shim ]] || words+=("$built/bin/rma-mpi")
            words+=("$built/bench/bench-$name-$mpi") ;;
    esac
    # Open MPI would wait a second or two before it ends the other rank of a job that has crashed.
    OMPI_MCA_odls_base_sigkill_timeout=0 tests/rigs/launch "${launcher[@]}" "$place" $ranks "$PWD/bench/pin" "${cpus[@]}" "${words[@]}" "$@"
}
wrapper=()
# What makes Open MPI, MPICH with its derivatives, and Intel MPI give up their cores while they wait.
yielding=(OMPI_MCA_mpi_yield_when_idle=1 MPIR_CVAR_POLLS_BEFORE_YIELD=1 MPIR_CVAR_ENABLE_HEAVY_YIELD=1
    MPIR_CVAR_CH4_PROGRESS_THROTTLE=1 I_MPI_THREAD_YIELD=2 I_MPI_SPIN_COUNT=1)

# read_job LABEL TOTAL PROGRAM PLACE COLUMN ARGUMENT...: runs a job, records what it prints, and shows progress.
# It adds the cells to $finished and callgrind's dumps to the array `counted`. It leaves the job's exit status in
# $status, and in $started whether the job came as far as its first cell.
read_job() {
    local label=$1 total=$2 program=$3 column=$5 kind rest log=$output/logs/${1//[\/ ]/-}.txt
    shift 2
    started=false
    while read -r kind rest; do
        case $kind in
            cell | call)
                record "$kind $label $rest"
                finished=$((finished + 1))
                [[ $rest != *wrong ]] || wrong=$((wrong + 1))
                [[ ! -t 1 ]] || printf '\r%-30s %d/%d\e[K' "$label" "$finished" "$total" ;;
            probe) record probe "$column $rest" ;;
            library)
                [[ $column != *shim || $rest == *librma_mpi* ]] || die "the shim did not load: $rest"
                [[ $program == shmem && $column != shmem ]] || record library "$column $rest"
                started=true ;;
            counted) counted+=("$rest") ;;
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

# run_cells PROGRAM PLACE/FLAVOUR COLUMN CELL...: the array `settings` goes before the cells. A crash or hang costs
# its cell, and in a sweep the larger sizes too.
run_cells() {
    local program=$1 place=${2%/*} column=$3 label="$2 $3" began=$SECONDS kind=call noun=calls
    local finished=0 wrong=0 failed=0 status=0 started false_starts=0 series
    shift 3
    local all=("$@")
    [[ $# -gt 0 && ($place != hosts || ($column != floor && $column != *+sm)) ]] || return 0
    [[ $program != sweep ]] || kind=cell noun=cells
    while ((finished < $#)); do
        read_job "$label" $# "$program" "$place" "$column" "${settings[@]}" "${all[@]:finished}"
        ((status != 77)) || break
        ((status == 0 && finished == $#)) || failed=$((failed + 1))
        ((finished < $#)) || break
        if ! $started && ((++false_starts < 2)); then continue; fi
        series=${all[finished]%:*}
        record "$kind $label ${all[finished++]//:/ } failed"
        $started || break
        while [[ ${all[finished]:-} == "$series":* ]]; do finished=$((finished + 1)); done
    done
    conclude "$label" "$column" "$began" "$# $noun"
}

# sweep PLACE/FLAVOUR COLUMN CELL...
sweep() {
    local settings=(sweep "${1#*/}" "${option[sample]}" $((option[patience] * 1000)))
    [[ $2 == shmem ]] || run_cells sweep "$@"
}

# names_in FILE: the cells in the file's X-macro table.
names_in() { sed -n 's/^ *X(\([A-Za-z0-9_]*\),.*/\1/p' "$1"; }

# hang_seconds COLUMN: how long a call's cell may take. A peer's hang should cost little; librma's ends the run.
hang_seconds() { if is_ours "$1"; then echo 120; else echo $((5 + option[sample] / 20000)); fi; }

# time_calls PLACE/FLAVOUR COLUMN NAME...: leaves out the cells in which an earlier round has ruled the column out.
time_calls() {
    local settings=("${1#*/}" "${option[sample]}" "$(hang_seconds "$2")") names
    [[ $2 != c-api && $2 != shmem && ($2 != floor || $1 != *+*) ]] || return 0
    read -ra names < <(bench/results.py "$output" "$@")
    run_cells calls "$1" "$2" "${names[@]}"
}

# time_crowd FLAVOUR COLUMN: four ranks on each core.
time_crowd() {
    local settings=("$1" "${option[sample]}" $(($(hang_seconds "$2") + 5))) names
    [[ ! $2 =~ ^(c-api|shmem|floor)$ ]] || return 0
    mapfile -t names < <(names_in bench/crowd.c)
    run_cells crowd "crowd/$1" "$2" "${names[@]}"
}

# time_shmem PLACE COLUMN: does nothing if the column has no OpenSHMEM. Debian's oshcc is Open MPI's.
time_shmem() {
    local settings=("${option[sample]}" "$(hang_seconds "$2")") names
    [[ $2 == shmem || (-v mpi_tool[$2] && $2 != mpich && -x $(folder_of "$2")/oshcc) ]] || return 0
    mapfile -t names < <(names_in bench/shmem.c)
    run_cells shmem "$1/shmem" "$2" "${names[@]}"
}

# time_collectives PLACE COLUMN: for the C API and each MPI as it comes.
time_collectives() {
    local settings=("${option[sample]}" "$(hang_seconds "$2")") name names=()
    [[ $2 == c-api || -v mpi_tool[$2] ]] || return 0
    for name in $(names_in bench/collectives.c); do names+=("$name"_{8,1024,32768,1048576}); done
    run_cells collectives "$1/collectives" "$2" "${names[@]}"
}

# count_instructions LABEL COLUMN PROGRAM ARGUMENT DUMPER FUNCTION...: callgrind counts inside the functions only,
# and writes a file whenever DUMPER returns.
count_instructions() {
    local scratch counted=() functions=("${@:6}") line dump calls name
    command -v valgrind >/dev/null || { status=77; return; }
    scratch=$(mktemp -d)
    local wrapper=(valgrind --quiet --tool=callgrind --trace-children=yes --fair-sched=yes "${functions[@]/#/--toggle-collect=}"
        "--dump-after=$5" "--callgrind-out-file=$scratch/%q{BENCH_RANK}")
    read_job "$1" 0 "$3" node "$2" "$4"
    for line in "${counted[@]}"; do
        read -r dump calls name <<<"$line"
        ((status)) || record probe "$2 $name" \
            "$(awk -v calls="$calls" '$1 == "totals:" { print $2 / calls }' "$scratch/0.$dump")"
    done
    rm -r "$scratch"
}

# is_host COLUMN: whether it is an MPI on which a chosen column runs the shim.
is_host() {
    local column
    for column in "${columns[@]}"; do [[ $column != *shim || $(mpi_of "$column") != "$1" ]] || return 0; done
    return 1
}

# probe NAME COLUMN: does nothing if the probe is not for that column.
probe() {
    local began=$SECONDS wrong=0 failed=0 status=0 started role=$2 place
    if is_host "$2"; then role=host; fi
    [[ $2 != *shim ]] || record host "$2 $(mpi_of "$2")"
    case $1/$role in
        threads/c-api | threads/*shim | threads/floor)
            read_job "$*" 0 sweep node "$2" threads "${option[sample]}" "${cpus[@]}" ;;
        idle/c-api | idle/*shim) read_job "$*" 0 sweep node "$2" idle "${option[sample]}" ;;
        p2p/*shim | p2p/host) read_job "$*" 0 p2p node "$2" "${option[sample]}" ;;
        notify/*shim)
            for place in node hosts; do
                ((status)) || read_job "$*" 0 notify $place "$2" $place "${option[sample]}" allocate create dynamic
            done ;;
        remote/c-api)
            read_job "$*" 0 remote node "$2" node "${option[sample]}"
            ((status)) || read_job "$*" 0 remote hosts "$2" hosts "${option[sample]}" ;;
        instructions/c-api) count_instructions "$*" "$2" sweep calls api_burst rma_put rma_fetch_op ;;
        instructions/*shim | instructions/host) count_instructions "$*" "$2" p2p count dump_counts make_calls ;;
        *) return 0 ;;
    esac
    ((status == 0 || status == 77)) || failed=1
    conclude "$*" "$2" "$began" measured
}
