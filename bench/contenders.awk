# Prints those of `names` that the column `peer` should still run at `where`. Runs after results.awk.
# Only the fastest peer of a call counts. One that is quick to measure gets every round, in case noise slowed it.

END {
    count = split(names, name, " ")
    for (n = 1; n <= count; n++) {
        ns = is_ours(peer) || peer == "floor" ? "" : call(where, peer, name[n])
        best = call(where, fastest_peer("callers " where, where, name[n]), name[n])
        if (ns == "" || (is_number(ns) && (ns + 0 < 1e6 || ns + 0 < 10 * best))) print name[n]
    }
}
