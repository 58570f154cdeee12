/* What a job loads, opens and reports. */
#include "harness.h"

#include <stdio.h>
#include <sys/socket.h>

static bool mapped(const char *part_of_name)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps);
    bool found = false;
    for (char line[4096]; fgets(line, sizeof line, maps);) found |= strstr(line, part_of_name) != NULL;
    fclose(maps);
    return found;
}

CASE(a_job_on_one_node_loads_no_network_library_and_opens_no_port, ONCE)
{
    NEEDS(job.one_node && !job.network_forced);
    window w = window_open_on(job.world, ON_MALLOC, WORD, 0);
    word_put(&w, job.next, 0, 1);
    settle(&w);
    CHECK(mapped("librma"));
    CHECK(!mapped("libucp") && !mapped("libibverbs") && !mapped("transport-"));
    int connections = 0;
    for (int descriptor = 3; descriptor < 1024; descriptor++) {
        int domain = 0, listening = 0;
        getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
        getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof listening});
        if (domain != AF_INET && domain != AF_INET6) continue;
        CHECK(!listening);
        connections++;
    }
    CHECK(connections <= (getenv("PMIX_RANK") ? 1 : 0)); /* PMIx's own, to the launcher */
    window_close(&w);
}

/* The script `stats` reads what RMA_STATS makes of this. */
CASE(each_rank_puts_to_the_next_a_hundred_times_and_its_rank_more, BY_NAME_ONLY)
{
    window windows[] = {window_open(WORD), window_open_on(job.world, ON_MALLOC, WORD, 0)};
    for (int i = 0; i < 100 + job.rank; i++) word_put(&windows[i % 2], job.next, 0, 1);
    for (int i = 0; i < COUNT_OF(windows); i++) {
        settle(&windows[i]);
        EQUAL(windows[i].words[0], 1);
        window_close(&windows[i]);
    }
}
