# Reads results.txt, whose lines jobs.sh lists, for tables.awk and plots.awk.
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
function is_ours(column) { return column == "c-api" || column ~ /(^|\+)shim$/ }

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

$1 == "probe" {
    enlist($3 ~ /^idle/ ? "idle" : $3 ~ /^instructions/ ? "instructions" : "threads", $2)
    add($2 SUBSEP $3, $4)
}

$1 == "library" {
    column = $2
    $1 = $2 = ""
    enlist("notes", "`" column "`:" substr($0, 2))
}

$1 == "note" { enlist("notes", substr($0, 6)) }
