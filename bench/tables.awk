# Prints report.md. Runs after results.awk, calls.awk and call_tables.awk.

BEGIN {
    LOSS = 0.9  # a speed-up below this is a peer's win
    CLIFF = 1.5 # a step between two sizes that is this much out of line
    about["contiguous"] = "one block"
    about["strided"] = "every second word of the target"
    about["rows"] = "rows of 24 B, 64 B apart in the target"
    about["patch"] = "rows of 256 B, 640 B apart in the target"
    about["both"] = "every third word of the origin, every second of the target"
    about["unlike"] = "rows of 32 B in the origin, of 48 B in the target"
    about["nested"] = "an array of structs within structs on both sides, 64 B of each 104"
}

function size_text(bytes) {
    if (bytes + 0 < 1000) return bytes " B"
    return bytes / 1024 < 1000 ? sprintf("%.3g KiB", bytes / 1024) : sprintf("%.4g MiB", bytes / 1048576)
}

function time_text(ns) {
    if (!is_number(ns)) return ns == "" ? "-" : ns
    ns += 0
    return ns < 1e3 ? figure(ns) " ns" : ns < 1e6 ? figure(ns / 1e3) " µs" : figure(ns / 1e6) " ms"
}

# Starts a table whose first `texts` columns hold text and the others figures.
function header(titles, texts,    n, i, parts, rule) {
    n = split(titles, parts, "|")
    for (i = 1; i <= n; i++) rule = rule (i <= texts ? "---|" : "--:|")
    printf "\n| %s |\n|%s\n", titles, rule
}

# A cliff: the larger size costs more for each byte, beyond what caches do to the floor, or less in all.
function look_for_cliff(where, column, op, shape, small, large,    a, b, floor_a, floor_b, allowed) {
    a = cell(where, column, op, shape, small)
    b = cell(where, column, op, shape, large)
    if (!is_number(a) || !is_number(b)) return
    floor_a = cell(where, "floor", op, shape, small)
    floor_b = cell(where, "floor", op, shape, large)
    allowed = large / small
    if (is_number(floor_a) && is_number(floor_b) && floor_b / floor_a > allowed) allowed = floor_b / floor_a
    if (b / a > CLIFF * allowed || a / b > CLIFF)
        enlist("cliffs", where " | " column " | " op " | " shape " | " size_text(small) " | " time_text(a) \
               " | " size_text(large) " | " time_text(b))
}

# Returns the row's speed-up as text, and notes it for the summary.
function judge(where, ours, op, shape, bytes,    peer, mine, theirs, ratio) {
    peer = fastest_peer("columns " where, where, op SUBSEP shape SUBSEP bytes)
    mine = cell(where, ours, op, shape, bytes)
    if (peer == "" || !is_number(mine)) return "-"
    theirs = cell(where, peer, op, shape, bytes)
    ratio = theirs / mine
    log_sum[where] += log(ratio)
    if (!judged[where]++ || ratio < worst[where]) worst[where] = ratio
    if (ratio < LOSS)
        enlist("losses", where " | " op " | " shape " | " peer " | " size_text(bytes) " | " time_text(theirs) \
               " | " time_text(mine) " | " figure(ratio))
    return figure(ratio)
}

function make_rows(where, op,    s, shape, sizes, i, bytes, c, column, row) {
    for (s = 1; s <= list["shapes " where]; s++) {
        shape = list["shapes " where, s]
        enlist("shapes", shape)
        sizes = "sizes " where " " shape
        for (i = 1; i <= list[sizes]; i++) {
            bytes = list[sizes, i]
            row = shape " | " size_text(bytes)
            for (c = 1; c <= list["columns " where]; c++) {
                column = list["columns " where, c]
                row = row " | " time_text(cell(where, column, op, shape, bytes))
                if (i > 1 && is_ours(column)) look_for_cliff(where, column, op, shape, list[sizes, i - 1], bytes)
            }
            enlist("rows " where " " op, row " | " judge(where, our_column("columns " where), op, shape, bytes))
        }
    }
}

function print_table(name, titles, texts,    i) {
    if (!list[name]) { print "\nNone."; return }
    header(titles, texts)
    for (i = 1; i <= list[name]; i++) print "| " list[name, i] " |"
}

function print_summary(    w, where, s) {
    print "\n## Sizes and shapes\n\nA time is that of one operation and its flush, while the target waits in a collective call."
    print "The same memory is used again and again, so small sizes stay in the caches."
    print "`acc` sums doubles. A speed-up is the time of the fastest MPI in that row over librma's. `slow` was not"
    print "tried, since a smaller size took too long; `wrong` is wrong data; `failed` is a crash or a hang."
    for (w = 1; w <= list["wheres"]; w++) {
        where = list["wheres", w]
        if (judged[where])
            enlist("summary", where " | " our_column("columns " where) " | " judged[where] " | " \
                   figure(exp(log_sum[where] / judged[where])) " | " figure(worst[where]))
    }
    if (list["summary"]) print_table("summary", "Place and flavour | Through | Rows | Geometric mean speed-up | Lowest", 2)
    header("Shape | Data", 2)
    for (s = 1; s <= list["shapes"]; s++) print "| " list["shapes", s] " | " about[list["shapes", s]] " |"
    if (list["summary"]) {
        print "\n## Where an MPI wins\n\nRows with a speed-up below " LOSS "."
        print_table("losses", "Place and flavour | Op | Shape | MPI | Size | Its time | librma's | Speed-up", 4)
    }
    print "\n## Cliffs\n\nSteps where librma's time grows " CLIFF " times more than both the size and the floor's time, or"
    print "falls by that factor."
    print_table("cliffs", "Place and flavour | Through | Op | Shape | From | Time | To | Time", 4)
}

function probe(column, name) { return result(column SUBSEP name) + 0 }

function print_probes(    c, column, o, ops, one, two) {
    if (list["threads"]) {
        print "\n## Two threads against one\n\nMillions of 8-byte calls a second on one mapped window, with a flush after"
        print "every 64. Each thread has its own core and its own word."
        header("Through | Op | One thread | Two threads | Ratio", 2)
    }
    split("put acc fetch_add", ops, " ")
    for (c = 1; c <= list["threads"]; c++)
        for (o = 1; o in ops; o++) {
            column = list["threads", c]
            one = probe(column, ops[o] "_1")
            two = probe(column, ops[o] "_2")
            if (one) print "| " column " | " ops[o] " | " figure(one) " | " figure(two) " | " figure(two / one) " |"
        }
    if (list["idle"]) {
        print "\n## Computing beside an idle window\n\nShares of the wall time of a target that computes on its only core."
        print "The other threads are the progress thread and those of the launcher's client and the host MPI. The time"
        print "off the core also counts the machine's other processes."
        header("Through | CPU time of other threads | Their wake-ups a second | Time off the core", 1)
    }
    for (c = 1; c <= list["idle"]; c++) {
        column = list["idle", c]
        printf "| %s | %.3f%% | %.1f | %.3f%% |\n", column, probe(column, "idle_cpu"), probe(column, "idle_wakes"),
               probe(column, "idle_lost")
    }
    if (list["instructions"]) {
        print "\n## Instructions\n\nCounted by callgrind from the call's entry to its return, on another rank's mapped memory."
        header("Call | Instructions", 1)
        print "| `rma_put` of 8 bytes | " probe("c-api", "instructions_put") " |"
        print "| `rma_fetch_op`, 64-bit sum | " probe("c-api", "instructions_fetch_add") " |"
    }
}

function print_details(where,    c, o, op, titles) {
    print "\n## Sizes and shapes: " where
    if (("shapes " where, "contiguous") in listed)
        print "\n![Contiguous transfers](" plot_file(where, "contiguous") ")"
    if (list["gapped " where]) print "\n![Other shapes](" plot_file(where, "shapes") ")"
    for (c = 1; c <= list["columns " where]; c++) titles = titles list["columns " where, c] " | "
    for (o = 1; o <= list["ops " where]; o++) {
        op = list["ops " where, o]
        print "\n### " op
        print_table("rows " where " " op, "Shape | Size | " titles "Speed-up", 1)
    }
}

END {
    for (w = 1; w <= list["wheres"]; w++)
        for (o = 1; o <= list["ops " list["wheres", w]]; o++)
            make_rows(list["wheres", w], list["ops " list["wheres", w], o])
    print "# librma's speed\n"
    for (n = 1; n <= list["notes"]; n++) print "- " list["notes", n]
    if (list["mpi wheres"]) print_mpi_calls()
    if (list["shmem wheres"]) print_shmem_calls()
    if (list["wheres"]) print_summary()
    print_probes()
    for (c = 1; c <= list["p2p"]; c++)
        if (list["p2p", c] in host) print_p2p(list["p2p", c], host[list["p2p", c]])
    for (w = 1; w <= list["wheres"]; w++) print_details(list["wheres", w])
}
