# Reads results.txt, whose lines jobs.sh lists, for the other awk programs.
# A list is list[NAME, 1..list[NAME]], in order of first appearance; sizes rise.

function enlist(name, item) {
    if ((name, item) in listed) return 0
    listed[name, item] = 1
    list[name, ++list[name]] = item
    return 1
}

# Insertion sort's step: moves the last of table[key, 1..n] to its place.
function settle(table, key, n,    value) {
    for (value = table[key, n]; n > 1 && table[key, n - 1] + 0 > value + 0; n--) table[key, n] = table[key, n - 1]
    table[key, n] = value
}

function is_number(text) { return text ~ /^-?[0-9.]+$/ }
function is_ours(column) { return column == "c-api" || column == "shmem" || column ~ /(^|\+)shim$/ }

function add(key, value) {
    if (is_number(value)) {
        samples[key, ++samples[key]] = value
        settle(samples, key, samples[key])
    } else if (verdict[key] == "" || verdict[key] == "slow") {
        verdict[key] = value
    }
}

# The median of the rounds, a word for what went wrong in any of them, or "".
function result(key,    n) {
    n = samples[key]
    if (!n || verdict[key] ~ /wrong|failed/) return verdict[key]
    return sprintf("%.3f", (samples[key, int((n + 1) / 2)] + samples[key, int(n / 2) + 1]) / 2)
}

function cell(where, column, op, shape, bytes) { return result(where SUBSEP column SUBSEP op SUBSEP shape SUBSEP bytes) }

function call(where, column, name) { return result(where SUBSEP column SUBSEP name) }

function figure(value) { return sprintf(value >= 99.5 ? "%.0f" : value >= 9.95 ? "%.1f" : "%.2f", value) }

# The fastest of the peers in a list of columns, or "". A column's result has the key WHERE, COLUMN, WHAT.
function fastest_peer(columns, where, what,    c, column, ns, best, least) {
    for (c = 1; c <= list[columns]; c++) {
        column = list[columns, c]
        ns = result(where SUBSEP column SUBSEP what)
        if (is_ours(column) || column == "floor" || !is_number(ns)) continue
        if (best == "" || ns + 0 < least) { best = column; least = ns + 0 }
    }
    return best
}

# The shim is what the MPIs compare with; without it, the first of librma's in the list of columns.
function our_column(columns,    c) {
    if ((columns, "shim") in listed) return "shim"
    for (c = 1; c <= list[columns]; c++)
        if (is_ours(list[columns, c])) return list[columns, c]
}

function plot_file(where, kind) {
    sub("/", "-", where)
    return where "-" kind "." format
}

$1 == "cell" {
    enlist("wheres", $2)
    enlist("columns", $3)
    enlist("columns " $2, $3)
    enlist("ops " $2, $4)
    enlist("shapes " $2, $5)
    if ($5 != "contiguous") enlist("gapped " $2, $5)
    sizes = "sizes " $2 " " $5
    if (enlist(sizes, $6)) settle(list, sizes, list[sizes])
    add($2 SUBSEP $3 SUBSEP $4 SUBSEP $5 SUBSEP $6, $7)
}

$1 == "call" {
    family = $2 ~ /shmem$/ ? "shmem" : "mpi"
    enlist(family " wheres", $2)
    enlist(family " calls", $4)
    enlist("callers " $2, $3)
    if ($5 != "none") add($2 SUBSEP $3 SUBSEP $4, $5)
}

$1 == "host" { host[$2] = $3 }

$1 == "probe" {
    enlist($3 ~ /^p2p/ ? "p2p" : $3 ~ /^idle/ ? "idle" : $3 ~ /^instructions/ ? "instructions" : "threads", $2)
    add($2 SUBSEP $3, $4)
}

$1 == "library" {
    column = $2
    $1 = $2 = ""
    enlist("notes", "`" column "`:" substr($0, 2))
}

$1 == "note" { enlist("notes", substr($0, 6)) }
