/* The file of RMA_TRACE. Writers do not know of each other, so they agree through locks on the file, which
 * also work between the nodes of a network file system, where O_APPEND does not. */
#include "runtime/timeline.h"

#include "base/error.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* The first event has a fixed length, since each writer that joins counts itself there. */
#define MARK "[{\"ph\":\"M\",\"pid\":1,\"name\":\"librma\",\"args\":{\"origin\":"
#define MIDDLE ",\"tracks\":"
#define HEAD MARK "%12" PRId64 MIDDLE "%10d}}"
#define END "\n]\n"

enum {
    ORIGIN_AT = sizeof MARK - 1,
    TRACKS_AT = ORIGIN_AT + 12 + sizeof MIDDLE - 1,
    HEAD_BYTES = TRACKS_AT + 10 + 2,
    END_BYTES = sizeof END - 1,
    SKEW_SECONDS = 1000, /* by which another node's clock may lag; viewers drop negative times */
};

/* The bytes that stand for the two locks. */
enum { LOCK_MEMBERS, LOCK_WRITER };

static bool lock(int file, int command, short type, off_t byte)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    while (fcntl(file, command, &range))
        if (errno != EINTR) return false;
    return true;
}

static rma_status system_error(void)
{
    return FAIL(RMA_ERR_SYSTEM, "%m");
}

static bool write_at(int file, const char *text, size_t bytes, off_t offset)
{
    for (ssize_t done; bytes; text += done, bytes -= (size_t)done, offset += done)
        if ((done = pwrite(file, text, bytes, offset)) <= 0) return false;
    return true;
}

static rma_status join(timeline *line)
{
    struct stat facts;
    struct timespec now;
    char head[2 * HEAD_BYTES] = "";
    if (fstat(line->file, &facts)) return system_error();
    if (!S_ISREG(facts.st_mode)) return FAIL(RMA_ERR_SETTING, "it is not a regular file");
    if (facts.st_size &&
        (pread(line->file, head, HEAD_BYTES, 0) != HEAD_BYTES || memcmp(head, MARK, ORIGIN_AT) != 0))
        return FAIL(RMA_ERR_SETTING, "it holds something other than a trace of librma's");
    if (line->limit < HEAD_BYTES + END_BYTES) return FAIL(RMA_ERR_LIMIT, "ulimit -f leaves it no room");
    bool first = lock(line->file, F_OFD_SETLK, F_WRLCK, LOCK_MEMBERS) || !facts.st_size;
    if (!lock(line->file, F_OFD_SETLK, F_RDLCK, LOCK_MEMBERS)) return system_error();

    clock_gettime(CLOCK_REALTIME, &now);
    int64_t origin = first ? now.tv_sec - SKEW_SECONDS : (uint32_t)strtoll(head + ORIGIN_AT, NULL, 10);
    line->origin = clock_ns() - (now.tv_sec - origin) * 1000000000 - now.tv_nsec;
    line->track = first ? 1 : (int)(strtol(head + TRACKS_AT, NULL, 10) % INT32_MAX) + 1;
    snprintf(head, sizeof head, HEAD END, origin, line->track);
    if ((first && ftruncate(line->file, 0)) ||
        !write_at(line->file, head, first ? HEAD_BYTES + END_BYTES : HEAD_BYTES, 0))
        return system_error();
    return lock(line->file, F_OFD_SETLK, F_UNLCK, LOCK_WRITER) ? RMA_OK : system_error();
}

rma_status timeline_open(timeline *line, const char *path, int64_t limit)
{
    struct rlimit most; /* passing it would raise SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &most) == 0 && most.rlim_cur < (rlim_t)limit) limit = (int64_t)most.rlim_cur;
    *line = (timeline){.file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666), .limit = limit};
    rma_status status =
        line->file >= 0 && lock(line->file, F_OFD_SETLKW, F_WRLCK, LOCK_WRITER) ? join(line) : system_error();
    if (status == RMA_OK) return RMA_OK;
    if (line->file >= 0) close(line->file);
    return FAIL(RMA_ERR_SETTING, "RMA_TRACE cannot be written to \"%.200s\": %s", path, rma_last_error());
}

static rma_status append(const timeline *line, const char *events, size_t bytes)
{
    off_t size = lseek(line->file, 0, SEEK_END), at = size - END_BYTES;
    if (at < HEAD_BYTES) return FAIL(RMA_ERR_SYSTEM, "the file has been cut short");
    if (size + (off_t)bytes > line->limit)
        return FAIL(RMA_ERR_LIMIT, "the file has reached %" PRId64 " bytes (RMA_TRACE_LIMIT, or ulimit -f)",
                    line->limit);
    if (write_at(line->file, events, bytes, at) && write_at(line->file, END, END_BYTES, at + (off_t)bytes))
        return RMA_OK;
    rma_status status = system_error();
    if (ftruncate(line->file, size) == 0) write_at(line->file, END, END_BYTES, at);
    return status;
}

rma_status timeline_append(const timeline *line, const char *events, size_t bytes)
{
    if (!lock(line->file, F_OFD_SETLKW, F_WRLCK, LOCK_WRITER)) return system_error();
    rma_status status = append(line, events, bytes);
    lock(line->file, F_OFD_SETLK, F_UNLCK, LOCK_WRITER);
    return status;
}

/* The process stays a member until it ends, so that a later context of its own adds to the same trace. */
void timeline_close(const timeline *line)
{
    static atomic_int kept = -1;
    int earlier = atomic_exchange(&kept, line->file);
    if (earlier >= 0) close(earlier);
}
