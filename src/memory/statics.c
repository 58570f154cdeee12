/* Moves a program's static data into shared memory. */
#include "memory/statics.h"

#include "base/error.h"
#include "runtime/settings.h"
#include <rma/context.h>

#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <unistd.h>

/* Every page must be read, which takes a fraction of a second for each GiB. */
#define STATICS_MAX (INT64_C(4) << 30)

static segments statics;
static struct stat identity; /* of their file */
static atomic_bool claimed;

/* The file is opened before main(), and a program may close the descriptors that it seems to have inherited.
 */
segments *statics_shared(void)
{
    struct stat file;
    if (!statics.all) return NULL;
    if (statics.file >= 0 &&
        (fstat(statics.file, &file) || file.st_dev != identity.st_dev || file.st_ino != identity.st_ino))
        statics.file = -1;
    return &statics;
}

segments *statics_claim(void)
{
    return atomic_exchange(&claimed, true) || !statics_shared() || statics.file < 0 ? NULL : &statics;
}

static rma_status check_harmless(int64_t bytes)
{
    settings values;
    struct rlimit file;
    if (claimed || !__libc_single_threaded)
        return FAIL(RMA_ERR_SYNC,
                    "static data can be shared only before the first context and the first thread");
    TRY(settings_read(&values));
    if (!values.share_static) return FAIL(RMA_ERR_NOT_MAPPED, "RMA_SHARE_STATIC is off");
    /* The room in the file is the heap's. */
    if (bytes > STATICS_MAX || getrlimit(RLIMIT_FSIZE, &file) || file.rlim_cur != RLIM_INFINITY)
        return FAIL(RMA_ERR_LIMIT, "static data is not shared above 4 GiB, or under ulimit -f");
    return RMA_OK;
}

rma_status rma_mem_share(void *base, int64_t bytes)
{
    if (!base || bytes <= 0) return FAIL(RMA_ERR_ARG, "rma_mem_share: %" PRId64 " bytes at %p", bytes, base);
    TRY(check_harmless(bytes));
    int64_t page = getpagesize(), low = (intptr_t)base & -page, high = round_up((intptr_t)base + bytes, page);
    if (!statics_shared()) {
        TRY(segments_open(&statics, NULL));
        fstat(statics.file, &identity);
    }
    rma_status status = segment_adopt(&statics, address_at(NULL, low), high - low);
    if (!statics.all) segments_close(&statics);
    return status;
}
