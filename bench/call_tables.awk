# The parts of report.md on MPI's calls, OpenSHMEM's and point-to-point calls. tables.awk calls them.

function peer_text(where, name) {
    return time_text(peer_time(where, name)) " | " (peer_of(where, name) == "" ? "-" : peer_of(where, name))
}

function print_speed_ups(    w, where, n, name, titles, row, means, lows) {
    for (w = 1; w <= list["mpi wheres"]; w++) {
        where = list["mpi wheres", w]
        titles = titles " | " where
        means = means " | **" ratio_text(mean[where]) "**"
        lows = lows " | " ratio_text(lowest[where])
    }
    header("Call" titles, 1)
    for (n = 1; n <= list["mpi calls"]; n++) {
        if ((name = list["mpi calls", n]) == BUSY) continue
        row = title[name]
        for (w = 1; w <= list["mpi wheres"]; w++) row = row " | " ratio_text(speed_up(list["mpi wheres", w], name))
        print "| " row " |"
    }
    print "| **Geometric mean**" means " |\n| Lowest" lows " |"
}

function print_busy_target(    w, where, ours) {
    print "\n### A busy target\n\nAn accumulate of 1 KiB and its flush, 20 times, while the target computes for 100 ms on its"
    print "only core and makes no MPI call. A library that waits for the target takes " time_text(WAITING_NS) " for each."
    header("Place and flavour | librma | Fastest peer | Which | Speed-up | Sooner than waiting", 1)
    for (w = 1; w <= list["mpi wheres"]; w++) {
        ours = our_time(where = list["mpi wheres", w], BUSY)
        print "| " where " | " time_text(ours) " | " peer_text(where, BUSY) " | " ratio_text(speed_up(where, BUSY)) \
              " | " (is_number(ours) ? figure(WAITING_NS / ours) : "-") " |"
    }
}

# Names the calls that a peer has lost to a crash, a hang or wrong data.
function print_lost(family, where,    c, column, n, name, ns, text) {
    for (c = 1; c <= list["callers " where]; c++)
        for (n = 1; n <= list[family " calls"]; n++) {
            ns = call(where, column = list["callers " where, c], name = list[family " calls", n])
            if (ns != "" && !is_number(ns)) text = text (text == "" ? "" : ", ") column " `" name "` (" ns ")"
        }
    if (text != "") print "No time for: " text "."
}

function print_calls_at(family, where,    floor, n, name) {
    floor = ("callers " where, "floor") in listed
    print "\n### " where
    header("Call | librma | Fastest peer | Which | " (floor ? "Floor | " : "") "Speed-up", 1)
    for (n = 1; n <= list[family " calls"]; n++) {
        if ((name = list[family " calls", n]) == BUSY) continue
        print "| " title[name] " | " time_text(our_time(where, name)) " | " peer_text(where, name) " | " \
              (floor ? time_text(call(where, "floor", name)) " | " : "") ratio_text(speed_up(where, name)) " |"
    }
    print ""
    if (where in lowest_call)
        print "Geometric mean: **" ratio_text(mean[where]) "**. Lowest: " ratio_text(lowest[where]) " (" \
              title[lowest_call[where]] ")."
    print_lost(family, where)
}

function print_mpi_calls(    w) {
    print "\n## MPI's calls\n\nA time is that of one operation and its flush or epoch between two ranks, with librma through"
    print "the shim: the median of the rounds. Data is doubles, or a 64-bit integer for fetch-add and compare-and-swap. A"
    print "speed-up is the time of the fastest peer for that call over librma's. The floor is plain C on local memory."
    print "\n![Speed-ups](" CHART ")"
    print_speed_ups()
    if (("mpi calls", BUSY) in listed) print_busy_target()
    for (w = 1; w <= list["mpi wheres"]; w++) print_calls_at("mpi", list["mpi wheres", w])
}

function print_shmem_calls(    w) {
    print "\n## OpenSHMEM\n\nA time is that of one completed operation on `long` data between two PEs: the median of the"
    print "rounds. The peers are Open MPI's OpenSHMEM. In the mean, a speed-up counts as at most " SHMEM_CAP "."
    for (w = 1; w <= list["shmem wheres"]; w++) print_calls_at("shmem", list["shmem wheres", w])
}

# One row: the host MPI's figure, the shim's and the difference, without a window and with an idle one.
function p2p_row(label, shim, mpi, name, counted,    states, s, with, without, row) {
    split("none idle", states, " ")
    for (s = 1; s <= 2; s++) {
        with = result(shim SUBSEP "p2p_" states[s] "_" name (counted ? "_instructions" : ""))
        without = result(mpi SUBSEP "p2p_" states[s] "_" name (counted ? "_instructions" : ""))
        if (with == "") return
        if (!counted) row = row " | " time_text(without) " | " time_text(with)
        else row = row " | " (without == "" ? "-" : sprintf("%.0f", without)) " | " sprintf("%.0f", with)
        if (without == "") row = row " | -"
        else row = row " | " (counted ? sprintf("%d", sprintf("%.0f", with) - sprintf("%.0f", without)) \
                                      : sprintf("%+.1f%%", 100 * (with / without - 1)))
    }
    print "| " label row " |"
}

function print_p2p(shim, mpi,    titles, calls, c) {
    titles = " | No window: " mpi " | With the shim | Added | Idle window: " mpi " | With the shim | Added"
    split("Wait Test Waitall Irecv Isend", calls, " ")
    print "\n## Point-to-point calls: " shim " on " mpi "\n\nOne program on one node, with and without the shim. The idle window"
    print "is on `malloc` memory and has been used once; without the shim it is the MPI's own."
    if (result(shim SUBSEP "p2p_none_wait") != "") {
        print "\nThe round trip of a ping-pong of 4 bytes by `MPI_Irecv` and `MPI_Isend`, as the best of a round's 20 trials:"
        header("Completed by" titles, 1)
        for (c = 1; c <= 3; c++) p2p_row("`MPI_" calls[c] "`", shim, mpi, tolower(calls[c]), 0)
    }
    if (result(shim SUBSEP "p2p_none_wait_instructions") != "") {
        print "\nInstructions by callgrind for a call and the loop around it, on messages that a rank sends to itself. A wait"
        print "or test has one request, which is complete unless the row says otherwise."
        header("Call" titles, 1)
        for (c = 1; c <= 5; c++) p2p_row("`MPI_" calls[c] "`", shim, mpi, tolower(calls[c]), 1)
        p2p_row("`MPI_Test`, not complete", shim, mpi, "pending", 1)
    }
}
