/* Finds a network library's descriptors through /proc. */
#include "transport/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NESTING = 4 /* a set for each device, and in libfabric for each layer */ };

static const char RDMA_DEVICE[] = "/dev/infiniband/uverbs";

/* The next open descriptor, or -1 after closing the list. */
static int next_open(DIR *list)
{
    for (const struct dirent *entry; list && (entry = readdir(list));)
        if (*entry->d_name != '.') return (int)strtol(entry->d_name, NULL, 10);
    if (list) closedir(list);
    return -1;
}

/* In network order; 0 for anything but a listening TCP socket. */
static uint16_t listening_port(int descriptor)
{
    int listens = 0;
    struct sockaddr_in6 address = {0}; /* both families have the port in the same place */
    if (getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) ||
        !listens || getsockname(descriptor, (struct sockaddr *)&address, &(socklen_t){sizeof address}))
        return 0;
    return address.sin6_family == AF_INET || address.sin6_family == AF_INET6 ? address.sin6_port : 0;
}

void listeners_find(listeners *found, const listeners *known, const void *address, size_t bytes)
{
    found->count = 0;
    DIR *list = opendir("/proc/self/fd");
    for (int descriptor; (descriptor = next_open(list)) >= 0;) {
        uint16_t port = listening_port(descriptor);
        bool wanted = port && (!address || memmem(address, bytes, &port, sizeof port));
        for (int i = 0; known && i < known->count; i++) wanted &= known->descriptors[i] != descriptor;
        if (!wanted || found->count == LISTENERS_MAX) continue;
        found->descriptors[found->count] = descriptor;
        found->ports[found->count++] = port;
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static void visit_set(int set, int depth, descriptor_fn visit, void *argument)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/self/fdinfo/%d", set);
    FILE *members = fopen(line, "re");
    while (members && fgets(line, sizeof line, members)) {
        const char *inode = strstr(line, " ino:");
        if (strncmp(line, "tfd:", 4) != 0 || !inode) continue;
        /* A child shares the set, so a number that its parent has added may mean another file here. */
        int member = (int)strtol(line + 4, NULL, 10);
        struct stat file;
        if (fstat(member, &file) || file.st_ino != strtoull(inode + 5, NULL, 16)) continue;
        if (depth < NESTING && !S_ISSOCK(file.st_mode))
            visit_set(member, depth + 1, visit, argument);
        else
            visit(member, argument);
    }
    if (members) fclose(members);
    visit(set, argument);
}

void descriptors_visit(int set, descriptor_fn visit, void *argument)
{
    visit_set(set, 0, visit, argument);
}

static void visit_all(int set, const listeners *listening, descriptor_fn visit)
{
    for (int i = 0; i < listening->count; i++)
        if (listening_port(listening->descriptors[i]) == listening->ports[i])
            visit(listening->descriptors[i], NULL);
    descriptors_visit(set, visit, NULL);
}

static void close_on_exec(int descriptor, void *unused)
{
    (void)unused;
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

void descriptors_close_on_exec(int set, const listeners *listening)
{
    visit_all(set, listening, close_on_exec);
}

static void let_go(int descriptor, void *unused)
{
    (void)unused;
    int placeholder = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (placeholder >= 0) dup3(placeholder, descriptor, O_CLOEXEC);
    close(placeholder >= 0 ? placeholder : descriptor);
}

/* The adapter answers for a process until the last descriptor and the last mapping of its device are gone. */
static void let_go_of_devices(void)
{
    char line[512];
    DIR *list = opendir("/proc/self/fd");
    for (int descriptor; (descriptor = next_open(list)) >= 0;) {
        char name[sizeof RDMA_DEVICE] = "";
        snprintf(line, sizeof line, "/proc/self/fd/%d", descriptor);
        if (readlink(line, name, sizeof name - 1) > 0 && strcmp(name, RDMA_DEVICE) == 0)
            let_go(descriptor, NULL);
    }
    FILE *maps = fopen("/proc/self/maps", "re");
    while (maps && fgets(line, sizeof line, maps)) {
        if (!strstr(line, RDMA_DEVICE)) continue;
        char *rest;
        uint64_t low = strtoull(line, &rest, 16), high = strtoull(rest + 1, NULL, 16);
        (void)mmap(address_at(NULL, (int64_t)low), high - low, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    }
    if (maps) fclose(maps);
}

void descriptors_let_go(int set, const listeners *listening)
{
    visit_all(set, listening, let_go);
    let_go_of_devices();
}
