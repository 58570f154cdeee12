/* Reads info keys into numbers, and writes them back. */
#include "hints.h"

#include <errno.h>
#include <inttypes.h>

enum { TEXT = 128, INVALID = -1, ORDER_ALL = 0xf };
static const char *const ORDERS[] = {"rar", "raw", "war", "waw", NULL};
static const char *const KINDS[] = {
    "mpi",       "system", "mpi:alloc_mem", "mpi:win_allocate", "mpi:win_allocate_shared",
    "cuda:host", "cuda",   "cuda:device",   "cuda:managed",     NULL};
enum { KINDS_CUDA = 0xf << 5, KINDS_DEVICE = 0x7 << 6 }; /* as sets of those */
static const char *const OP_SETS[] = {"same_op_no_op", "same_op", NULL};
static const char *const BOOLEANS[] = {"false", "true", "0", "1", "no", "yes", "off", "on", NULL};

static int64_t word_index(const char *const *words, const char *text)
{
    for (int i = 0; words[i]; i++)
        if (strcasecmp(words[i], text) == 0) return i;
    return INVALID;
}

/* A list with commas, as one bit for each word. */
static int64_t parse_set(const char *const *words, char *text)
{
    int64_t set = 0;
    for (char *word = NULL; (word = strsep(&text, ","));) {
        int64_t index = word_index(words, word);
        if (index == INVALID) return INVALID;
        set |= INT64_C(1) << index;
    }
    return set;
}

static void print_set(const char *const *words, int64_t set, char *text)
{
    int length = 0;
    for (int i = 0; words[i]; i++)
        if (set >> i & 1)
            length += snprintf(text + length, (size_t)(TEXT - length), "%s%s", length ? "," : "", words[i]);
}

static int64_t parse_number(const char *text)
{
    char *end = NULL;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    return errno || end == text || *end || value < 0 ? INVALID : value;
}

enum syntax { BOOLEAN, OPS, ORDERING, MEMORY_KINDS, NUMBER, ALIGNMENT };

static int64_t parse(enum syntax syntax, char *text)
{
    int64_t value = syntax == MEMORY_KINDS ? parse_set(KINDS, text) : parse_number(text);
    switch (syntax) {
    case BOOLEAN: return word_index(BOOLEANS, text) % 2; /* INVALID stays so */
    case OPS: return word_index(OP_SETS, text);
    case ORDERING: return strcasecmp(text, "none") == 0 ? 0 : parse_set(ORDERS, text);
    case MEMORY_KINDS:
        return value > 0 && (value & KINDS_CUDA) && rma_cuda_usable() != RMA_OK ? INVALID : value;
    /* A hint must not make a call fail, so one beyond the largest page is ignored. */
    case ALIGNMENT: return value > 0 && value <= 1 << 30 && (value & (value - 1)) == 0 ? value : INVALID;
    default: return value;
    }
}

/* Leaves the text empty for a value that is not reported. */
static void print(enum syntax syntax, int64_t value, char *text)
{
    if (syntax == BOOLEAN || syntax == OPS)
        (void)snprintf(text, TEXT, "%s", (syntax == OPS ? OP_SETS : BOOLEANS)[value]);
    if (syntax == ORDERING && !value) (void)snprintf(text, TEXT, "none");
    if (syntax == ORDERING || syntax == MEMORY_KINDS)
        print_set(syntax == ORDERING ? ORDERS : KINDS, value, text);
    if (syntax == NUMBER || (syntax == ALIGNMENT && value)) (void)snprintf(text, TEXT, "%" PRId64, value);
}

#define HINT_ROW(name, key, syntax, initial, changeable) {key, initial, syntax, changeable},
static const struct {
    const char *key;
    int64_t initial;
    enum syntax syntax;
    bool changeable;
} TABLE[HINT_COUNT] = {HINTS(HINT_ROW)};

static void drop_blanks(char *text)
{
    char *kept = text;
    for (; *text; text++)
        if (*text != ' ' && *text != '\t') *kept++ = *text;
    *kept = '\0';
}

static int read_keys(struct hints *hints, MPI_Info info, bool creating)
{
    for (int i = 0; i < HINT_COUNT && info != MPI_INFO_NULL; i++) {
        char text[TEXT] = "";
        int found = 0;
        if (!creating && !TABLE[i].changeable) continue;
        if (host.Info_get(info, TABLE[i].key, TEXT - 1, text, &found) != MPI_SUCCESS)
            return FAIL(MPI_ERR_INFO, "the info object is invalid");
        drop_blanks(text);
        int64_t value = found ? parse(TABLE[i].syntax, text) : INVALID;
        if (value != INVALID) hints->value[i] = value;
    }
    return MPI_SUCCESS;
}

int hints_read(struct hints *hints, MPI_Info info)
{
    for (int i = 0; i < HINT_COUNT; i++) hints->value[i] = TABLE[i].initial;
    return read_keys(hints, info, true);
}

bool hints_need_host_memory(MPI_Info info)
{
    /* Of Open MPI, MPICH and Cray MPICH. */
    static const char *const keys[] = {"mpool_hints", "mpich_buf_type", "bind_memory", "mpi_page_size"};
    int found = 0;
    for (size_t i = 0; i < LENGTH(keys) && info != MPI_INFO_NULL && !found; i++)
        host.Info_get(info, keys[i], TEXT - 1, (char[TEXT]){0}, &found);
    return found;
}

rma_win_options hints_options(const struct hints *hints)
{
    rma_win_options options = RMA_WIN_OPTIONS_INIT;
    if (hints->value[HINT_SINGLE_INTRINSIC] || hints->value[HINT_NIC_ATOMICS])
        options.flags |= RMA_WIN_NIC_ATOMICS;
    if (hints->value[HINT_ORDERING] == 0) options.flags |= RMA_WIN_UNORDERED;
    if (hints->value[HINT_NONCONTIG]) options.flags |= RMA_WIN_SEPARATE;
    int64_t kinds = hints->value[HINT_MEMORY_KINDS];
    if (kinds && !(kinds & KINDS_DEVICE)) options.flags |= RMA_WIN_HOST_BUFFERS;
    options.alignment = hints->value[HINT_ALIGNMENT];
    return options;
}

void hints_update(struct hints *hints, uint64_t flags)
{
    hints->value[HINT_NIC_ATOMICS] = (flags & RMA_WIN_NIC_ATOMICS) != 0;
    hints->value[HINT_NONCONTIG] = (flags & RMA_WIN_SEPARATE) != 0;
    hints->unordered = (flags & RMA_WIN_UNORDERED) != 0;
}

int hints_change(struct hints *hints, MPI_Info info)
{
    TRY(read_keys(hints, info, false));
    if (hints->unordered) hints->value[HINT_ORDERING] = 0;
    return MPI_SUCCESS;
}

int hints_report(const struct hints *hints, MPI_Info *info)
{
    TRY(error_unless_given(info, "info_used"));
    TRY(error_from_host(host.Info_create(info)));
    for (int i = 0; i < HINT_COUNT; i++) {
        char text[TEXT] = "";
        print(TABLE[i].syntax, hints->value[i], text);
        if (*text) TRY(error_from_host(host.Info_set(*info, TABLE[i].key, text)));
    }
    /* Asking must not load the driver, which would slow a program that has no use for it. */
    bool cuda = rma_cuda_loaded() && rma_cuda_usable() == RMA_OK;
    return error_from_host(
        host.Info_set(*info, "mpi_memory_alloc_kinds", cuda ? "mpi,system,cuda" : "mpi,system"));
}
