# The titles and speed-ups of the calls, for call_tables.awk and chart.awk. Runs after results.awk.

BEGIN {
    BUSY = "busy_acc" # judged apart, since most peers lose it by orders of magnitude
    WAITING_NS = 5e6  # its time where the target must return first; see calls_mpi.c
    SHMEM_CAP = 10    # on a speed-up in OpenSHMEM's mean, so that the one peer's weak spot cannot carry it
    CHART = "speed-ups.svg"

    title["put_8B"] = "Put, 8 B"
    title["get_8B"] = "Get, 8 B"
    title["acc_8B"] = "Accumulate, 8 B"
    title["put_8B_burst"] = "Put, 8 B, 64 to a flush"
    title["acc_8B_burst"] = "Accumulate, 8 B, 64 to a flush"
    title["rput_8B"] = "Put with a request, 8 B"
    title["fetch_add"] = "Fetch-add"
    title["cas"] = "Compare-and-swap"
    title["counter"] = "Fetch-add, both ranks on one word"
    title["put_64KiB"] = "Put, 64 KiB"
    title["put_4MiB"] = "Put, 4 MiB"
    title["get_4MiB"] = "Get, 4 MiB"
    title["acc_8KiB"] = "Accumulate, 8 KiB"
    title["acc_1MiB"] = "Accumulate, 1 MiB"
    title["put_strided"] = title["iput"] = "Put, 1,024 words at stride 2"
    title["get_face"] = "Get, a face of a 64³ cube"
    title["put_scattered"] = "Put, 1,024 scattered words"
    title["acc_patch"] = "Accumulate, a 64 × 64 patch"
    title["acc_new_patch"] = "Accumulate, 16 × 16, new datatype"
    title["lock_put"] = title["lock"] = "Lock, put, unlock"
    title["fence_put"] = "Put and fence"
    title["pscw_put"] = "Post, start, put, complete, wait"
    title["window"] = "Make and free a window"
    title["put_static"] = "Put, 8 B, to a static variable"
    title["put_1MiB"] = "Put, 1 MiB"
    title["ping_pong"] = "Ping-pong"
    title["barrier"] = "Barrier"
    title["sum"] = "Sum reduction"
}

function our_time(where, name) { return call(where, our_column("callers " where), name) }
function peer_of(where, name) { return fastest_peer("callers " where, where, name) }
function peer_time(where, name) { return call(where, peer_of(where, name), name) }

# A number, or what librma has for a result, or "-".
function speed_up(where, name,    ours) {
    ours = our_time(where, name)
    if (ours != "" && !is_number(ours)) return ours
    return ours == "" || peer_of(where, name) == "" ? "-" : sprintf("%.6f", peer_time(where, name) / ours)
}

# Sets mean[where], lowest[where] and lowest_call[where]. There is no mean where librma has failed a call.
function summarise(family, where,    n, name, ratio, sum, count) {
    mean[where] = lowest[where] = "-"
    for (n = 1; n <= list[family " calls"]; n++) {
        name = list[family " calls", n]
        if (name == BUSY || (ratio = speed_up(where, name)) == "-") continue
        if (!count++ || !is_number(ratio) || ratio + 0 < lowest[where] + 0) {
            lowest[where] = ratio
            lowest_call[where] = name
        }
        if (!is_number(ratio)) return
        sum += log(family == "shmem" && ratio + 0 > SHMEM_CAP ? SHMEM_CAP : ratio)
    }
    if (count) mean[where] = sprintf("%.6f", exp(sum / count))
}

function ratio_text(ratio) { return is_number(ratio) ? figure(ratio + 0) : ratio }

END {
    for (w = 1; w <= list["mpi wheres"]; w++) summarise("mpi", list["mpi wheres", w])
    for (w = 1; w <= list["shmem wheres"]; w++) summarise("shmem", list["shmem wheres", w])
}
