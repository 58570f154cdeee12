/* The segments of a heap, and the file behind them. */
#include "memory/segment.h"

#include "base/error.h"
#include "base/hash.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    READ_WRITE = PROT_READ | PROT_WRITE,
    ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS,
    HUGE_PAGE = 2 << 20,
    PROBES = 64,
    SMALL = 64 << 10, /* quicker to zero than to ask about */
};

/* Under strict accounting, or in a file system of limited size, the kernel charges a file's page only when it
 * is touched, and answers a refusal with SIGBUS. So there pages are reserved before they are handed out. */
static atomic_bool strict;

static bool accounting_is_strict(void)
{
    char mode = 0;
    int setting = open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
    if (setting < 0) return false;
    bool found = read(setting, &mode, 1) == 1 && mode == '2';
    close(setting);
    return found;
}

rma_status segments_open(segments *set, const segments *before)
{
    if (accounting_is_strict()) strict = true;
    int file = before ? fcntl(before->file, F_DUPFD_CLOEXEC, 0) : -1;
    if (file < 0) before = NULL;
    *set = (segments){.file = before ? file : memfd_create("librma", MFD_CLOEXEC),
                      .file_bytes = before ? before->file_bytes : 0,
                      .before = before};
    if (set->file < 0) { /* a seccomp filter may refuse that call, which host MPIs do without */
        set->file = open("/dev/shm", O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
        if (set->file < 0) return FAIL(RMA_ERR_SYSTEM, "cannot make a shared-memory file: %m");
        strict = true;
    }
    if (ranges_add(&set->file_space, before ? round_up(set->file_bytes + 1, HUGE_PAGE) : 0, INT64_MAX / 2))
        return RMA_OK;
    close(set->file);
    return FAIL(RMA_ERR_NO_MEMORY, "no memory for a heap");
}

static void segment_unmap(void *item)
{
    segment *part = item;
    munmap(segment_base(part), (size_t)part->length);
    free(part);
}

/* madvise() would refuse pages that the program has locked. */
static void punch(const segments *set, const segment *part, int64_t start, int64_t bytes)
{
    if (part->offset != SEGMENT_PRIVATE)
        fallocate(set->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, part->offset + start, bytes);
}

void segments_close(segments *set)
{
    for (const segment *part = set->all; part && set->before; part = part->next) /* the file stays */
        if (part->use == SEGMENT_OWN) punch(set, part, 0, part->length);
    intervals_clear(&set->by_address, segment_unmap);
    ranges_clear(&set->file_space);
    if (set->file >= 0) close(set->file);
}

static char *reserve(char *hint, size_t bytes)
{
    char *room = mmap(hint, bytes, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0);
    return room == MAP_FAILED ? NULL : room;
}

/* Takes addresses at a multiple of `alignment`, or returns NULL. */
static char *reserve_aligned(size_t length, size_t alignment)
{
    char *room = reserve(NULL, length + alignment);
    if (room) {
        size_t before = -(uintptr_t)room & (alignment - 1);
        if (before) munmap(room, before);
        munmap(room + before + length, alignment - before);
        return room + before;
    }
    /* A limit on address space may leave no room for padding. The kernel fills the space downwards. */
    char *hint = NULL;
    for (int probe = 0; probe < PROBES && (room = reserve(hint, length)); probe++) {
        if ((uintptr_t)room % alignment == 0) return room;
        munmap(room, length);
        hint = address_at(NULL, (int64_t)(((uintptr_t)(hint ? hint : room) - 1) & -alignment));
    }
    errno = ENOMEM;
    return NULL;
}

rma_status segment_map(int file, int64_t offset, int64_t length, int64_t alignment, char **address)
{
    bool aligns = alignment > sysconf(_SC_PAGESIZE), shared = offset != SEGMENT_PRIVATE;
    char *room = aligns ? reserve_aligned((size_t)length, (size_t)alignment) : NULL;
    if (aligns && !room)
        return FAIL(RMA_ERR_NO_MEMORY, "no addresses for %" PRId64 " bytes at a multiple of %" PRId64, length,
                    alignment);
    char *base =
        mmap(room, (size_t)length, READ_WRITE, (shared ? MAP_SHARED : ANONYMOUS) | (room ? MAP_FIXED : 0),
             shared ? file : -1, shared ? offset : 0);
    if (base != MAP_FAILED) {
        *address = base;
        return RMA_OK;
    }
    error_describe("cannot map %" PRId64 " bytes: %m", length);
    if (room) munmap(room, (size_t)length);
    return RMA_ERR_NO_MEMORY;
}

static rma_status file_grow(segments *set, int64_t bytes, segment_use use)
{
    if (bytes <= set->file_bytes) return RMA_OK;
    /* Passing the limit would raise SIGXFSZ. What can be private leaves a quarter to what cannot. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
        (rlim_t)bytes > (use == SEGMENT_OWN ? limit.rlim_cur / 4 * 3 : limit.rlim_cur))
        return FAIL(RMA_ERR_NO_MEMORY,
                    "%" PRId64 " bytes of shared memory pass the limit on file size; raise it with ulimit -f",
                    bytes);
    if (ftruncate(set->file, bytes))
        return FAIL(RMA_ERR_NO_MEMORY, "cannot grow shared memory to %" PRId64 " bytes: %m", bytes);
    set->file_bytes = bytes;
    return RMA_OK;
}

rma_status segment_commit(segments *set, const segment *part, int64_t start, int64_t bytes)
{
    if (part->offset == SEGMENT_PRIVATE) return RMA_OK;
    TRY(file_grow(set, round_up(part->offset + start + bytes, SEGMENT_GRAIN), part->use));
    /* In steps, since a signal undoes the call that it interrupts. */
    for (int64_t done = 0; strict && done < bytes;) {
        int64_t step = min64(bytes - done, HUGE_PAGE);
        if (fallocate(set->file, 0, part->offset + start + done, step) == 0)
            done += step;
        else if (errno != EINTR)
            return FAIL(RMA_ERR_NO_MEMORY,
                        "the system will not commit %" PRId64 " more bytes of shared memory", bytes);
    }
    return RMA_OK;
}

/* The addresses will get new pages, and an MPI's cache of registrations hears of that only by madvise(). */
void segment_release(const segments *set, const segment *part, int64_t start, int64_t bytes)
{
    int64_t page = sysconf(_SC_PAGESIZE), first = round_up(start, page), end = (start + bytes) & -page;
    if (first >= end) return;
    madvise(segment_base(part) + first, (size_t)(end - first), MADV_DONTNEED);
    punch(set, part, first, end - first);
}

void heap_drop_pages(void *start, int64_t bytes)
{
    int64_t page = sysconf(_SC_PAGESIZE), first = round_up((intptr_t)start, page),
            end = ((intptr_t)start + bytes) & -page;
    if (!strict && first < end) madvise(address_at(NULL, first), (size_t)(end - first), MADV_REMOVE);
}

void segment_destroy(segments *set, segment *part)
{
    punch(set, part, 0, part->length);
    intervals_remove(&set->by_address, &part->addresses);
    DL_DELETE(set->all, part);
    ranges_give(&set->file_space, part->offset);
    segment_unmap(part);
}

/* A search for the end of touched pages runs on to the next hole, so one follows each large segment. */
static int64_t file_take(segments *set, const segment *wanted)
{
    if (wanted->pool) return ranges_take(&set->file_space, wanted->length, wanted->length);
    return ranges_take(&set->file_space, wanted->length + SEGMENT_GRAIN,
                       wanted->length >= HUGE_PAGE ? HUGE_PAGE : SEGMENT_GRAIN);
}

rma_status segment_create(segments *set, const segment *wanted, segment **made)
{
    bool shared = wanted->offset != SEGMENT_PRIVATE;
    segment *part = malloc(sizeof *part);
    int64_t offset = part && shared ? file_take(set, wanted) : SEGMENT_PRIVATE;
    char *base = NULL;
    rma_status status = !part || (shared && offset < 0)
                            ? FAIL(RMA_ERR_NO_MEMORY, "no memory for a segment")
                            : segment_map(set->file, offset, wanted->length, wanted->alignment, &base);
    if (status != RMA_OK) {
        ranges_give(&set->file_space, offset);
        free(part);
        return status;
    }
    *part = *wanted;
    part->addresses = (interval){(uintptr_t)base, (uintptr_t)(base + part->length)};
    part->offset = offset;
    DL_APPEND(set->all, part);
    /* A pool that can be private must know now. One that cannot takes no more of the file than it uses. */
    if (!intervals_add(&set->by_address, &part->addresses))
        status = FAIL(RMA_ERR_NO_MEMORY, "no memory for a segment");
    else if (!part->pool || part->use == SEGMENT_OWN)
        status = segment_commit(set, part, 0, part->length);
    if (status == RMA_OK)
        *made = part;
    else
        segment_destroy(set, part);
    return status;
}

/* These two read the gaps between a program's variables, which a sanitizer must not see. */

__attribute__((no_sanitize("address"))) static bool is_zero(const char *page, int64_t bytes)
{
    uint64_t any = 0;
    for (int64_t at = 0; at < bytes; at += 8) any |= *(const uint64_t *)(page + at);
    return !any;
}

static bool write_nonzero(const segments *set, const segment *part)
{
    const char *base = segment_base(part);
    for (int64_t at = 0, page = getpagesize(); at < part->length; at += page)
        if (!is_zero(base + at, page) &&
            syscall(SYS_pwrite64, set->file, base + at, page, part->offset + at) != page)
            return false;
    return true;
}

rma_status segment_adopt(segments *set, char *base, int64_t length)
{
    if (strict) return FAIL(RMA_ERR_NO_MEMORY, "the system would commit even the untouched pages");
    segment *part = malloc(sizeof *part);
    if (!part) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a segment");
    *part = (segment){.addresses = {(uintptr_t)base, (uintptr_t)(base + length)},
                      .offset = round_up(set->file_bytes + 1, SEGMENT_GRAIN),
                      .length = length,
                      .use = SEGMENT_OWN};
    bool added = intervals_add(&set->by_address, &part->addresses) == &part->addresses;
    rma_status status = added ? segment_commit(set, part, 0, length)
                              : FAIL(RMA_ERR_ARG, "the pages at %p are shared already", (void *)base);
    /* A mapping that fails may leave nothing in its place, so it is made elsewhere and then moved. */
    char *copy = NULL;
    if (status == RMA_OK) status = segment_map(set->file, part->offset, length, 0, &copy);
    if (status == RMA_OK && write_nonzero(set, part) &&
        mremap(copy, (size_t)length, (size_t)length, MREMAP_MAYMOVE | MREMAP_FIXED, base) == base) {
        DL_APPEND(set->all, part);
        return RMA_OK;
    }
    if (status == RMA_OK) status = FAIL(RMA_ERR_NO_MEMORY, "cannot share %" PRId64 " bytes: %m", length);
    if (copy) munmap(copy, (size_t)length);
    punch(set, part, 0, length);
    if (added) intervals_remove(&set->by_address, &part->addresses);
    free(part);
    return status;
}

/* Moves `start` to the next touched byte of a segment, and returns how many follow it before `end`, or 0. */
static int64_t next_extent(const segments *set, const segment *part, int64_t *start, int64_t end)
{
    if (*start >= end) return 0;
    off_t data = lseek(set->file, part->offset + *start, SEEK_DATA);
    if (data < 0) return errno == ENXIO ? 0 : end - *start;
    *start = data - part->offset;
    if (*start >= end) return 0;
    off_t hole = lseek(set->file, data, SEEK_HOLE);
    return (hole > data ? min64(hole - part->offset, end) : end) - *start;
}

void segment_zero(const segments *set, const segment *part, int64_t start, int64_t bytes)
{
    if (part->offset == SEGMENT_PRIVATE && !part->pool) return; /* it is new */
    if (part->offset == SEGMENT_PRIVATE || bytes <= SMALL) {
        memset(segment_base(part) + start, 0, (size_t)bytes);
        return;
    }
    for (int64_t end = start + bytes; (bytes = next_extent(set, part, &start, end)); start += bytes)
        memset(segment_base(part) + start, 0, (size_t)bytes);
}

static bool needs_copy(const segment *part)
{
    return part->use == SEGMENT_OWN && part->offset != SEGMENT_PRIVATE;
}

/* A private copy of the touched pages, at `place` unless that is NULL. NULL when out of memory. */
static char *copy_segment(const segments *set, const segment *part, char *place)
{
    char *copy = mmap(place, (size_t)part->length, READ_WRITE,
                      ANONYMOUS | MAP_NORESERVE | (place ? MAP_FIXED : 0), -1, 0);
    if (copy == MAP_FAILED) return NULL;
    for (int64_t start = 0, bytes; (bytes = next_extent(set, part, &start, part->length)); start += bytes) {
        /* Faults are most of the cost. A copy that is still to be moved must stay one mapping. */
        if (place && bytes >= HUGE_PAGE) madvise(copy + start, (size_t)bytes, MADV_HUGEPAGE);
        /* Not by pread(), in which a sanitizer would see a write across the program's variables. */
        bytes =
            TEMP_FAILURE_RETRY(syscall(SYS_pread64, set->file, copy + start, bytes, part->offset + start));
        if (bytes <= 0) break;
    }
    return copy;
}

/* The same without the file, and so of every page. It reads the gaps between a program's variables. */
__attribute__((no_sanitize("address"))) static char *copy_mapping(const segment *part)
{
    char *copy = mmap(NULL, (size_t)part->length, READ_WRITE, ANONYMOUS | MAP_NORESERVE, -1, 0);
    const volatile uint64_t *words = (uint64_t *)segment_base(part);
    for (int64_t i = 0; copy != MAP_FAILED && i < part->length / 8; i++)
        if (words[i]) ((uint64_t *)copy)[i] = words[i];
    return copy == MAP_FAILED ? NULL : copy;
}

void segments_copy_ahead(segments *set)
{
    for (segment *part = set->all; part; part = part->next)
        if (needs_copy(part) && set->file >= 0) part->copy = copy_segment(set, part, NULL);
}

void segments_discard_copies(segments *set)
{
    for (segment *part = set->all; part; part = part->next) {
        if (part->copy) munmap(part->copy, (size_t)part->length);
        part->copy = NULL;
    }
}

void segments_make_private(segments *set)
{
    for (segment *part = set->all; part; part = part->next) {
        if (!needs_copy(part)) continue;
        char *base = segment_base(part);
        size_t length = (size_t)part->length;
        if (set->file < 0) part->copy = copy_mapping(part);
        bool moved =
            part->copy && mremap(part->copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, base) == base;
        /* Where the system has no memory for a copy, the child can still read and exec. */
        if (!moved && set->file >= 0 && !copy_segment(set, part, base))
            (void)mmap(base, length, PROT_READ, MAP_SHARED | MAP_FIXED, set->file, part->offset);
        part->copy = NULL;
        part->offset = SEGMENT_PRIVATE;
    }
    if (set->file >= 0) close(set->file);
    set->file = -1;
}
