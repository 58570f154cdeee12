/* The team routines. */
#include "team.h"

#include <pthread.h>
#include <utlist.h>

#include "context.h"

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct shmem_team *teams, *world, *shared;

struct shmem_team *team_of(shmem_team_t team)
{
    if (UNLIKELY(!world)) job_require_running();
    if (team == SHMEM_TEAM_INVALID) job_fail("the team is SHMEM_TEAM_INVALID");
    return team == SHMEM_TEAM_WORLD ? world : team == SHMEM_TEAM_SHARED ? shared : team;
}

struct shmem_team *team_allocate(int me, int size)
{
    struct shmem_team *made = calloc(1, sizeof *made + (size_t)size * sizeof(int));
    if (!made) job_fail("out of memory");
    *made = (struct shmem_team){.me = me, .size = size};
    return made;
}

/* Collective over `members`. */
static struct shmem_team *team_make(rma_team *members)
{
    struct shmem_team *made = team_allocate(rma_team_rank(members), rma_team_size(members));
    made->team = members;
    JOIN(rma_allgather(members, &job.me, made->members, sizeof job.me));
    pthread_mutex_lock(&list_lock);
    DL_APPEND(teams, made);
    pthread_mutex_unlock(&list_lock);
    return made;
}

static void team_forget(struct shmem_team *gone)
{
    pthread_mutex_lock(&list_lock);
    DL_DELETE(teams, gone);
    pthread_mutex_unlock(&list_lock);
    free(gone);
}

ROUTINE(void, team_destroy, shmem_team_t team)
{
    if (team == SHMEM_TEAM_INVALID || job_is_over()) return;
    if (team_of(team) != team) job_fail("SHMEM_TEAM_WORLD and SHMEM_TEAM_SHARED cannot be destroyed");
    context_destroy_all(team);
    rma_team_free(team->team);
    team_forget(team);
}

/* Collective over `parent`. Either every PE with a colour gets a team, or none does. */
static int split(const struct shmem_team *parent, int colour, int key, const shmem_team_config_t *config,
                 long mask, shmem_team_t *team)
{
    job_require_running();
    bool counted = mask & SHMEM_TEAM_NUM_CONTEXTS;
    uint8_t failed = mask & ~SHMEM_TEAM_NUM_CONTEXTS || (counted && (!config || config->num_contexts < 0));
    if (failed) job_debug("cannot make a team: its configuration or mask is invalid");
    JOIN(rma_allreduce(parent->team, &failed, &failed, 1, RMA_UINT8, RMA_BOR));
    if (failed) return -1;
    rma_team *members;
    JOIN(rma_team_split(parent->team, colour, key, &members));
    *team = members ? team_make(members) : SHMEM_TEAM_INVALID;
    if (*team && counted && config) (*team)->config = *config;
    return 0;
}

void teams_open(void)
{
    int first_mapped = 0;
    while (!job.heap.parts[first_mapped]) first_mapped++;
    world = team_make(job.world);
    split(world, first_mapped, job.me, NULL, 0, &shared);
}

void teams_close(void)
{
    while (teams) team_forget(teams);
    world = shared = NULL;
}

/* The i with start + i * stride == pe and 0 <= i < size, or -1. */
static int index_among(int pe, int start, int stride, int size)
{
    int index = stride ? (pe - start) / stride : 0;
    return index >= 0 && index < size && start + index * stride == pe ? index : -1;
}

ROUTINE(int, team_split_strided, shmem_team_t parent_team, int start, int stride, int size,
        const shmem_team_config_t *config, long config_mask, shmem_team_t *new_team)
{
    *new_team = SHMEM_TEAM_INVALID;
    if (parent_team == SHMEM_TEAM_INVALID) return -1;
    const struct shmem_team *parent = team_of(parent_team);
    int limit = parent->size;
    int64_t last = start + (int64_t)stride * ((int64_t)size - 1);
    if (size < 1 || (size > 1 && !stride) || start < 0 || start >= limit || last < 0 || last >= limit) {
        job_debug("cannot make a team of %d PEs from PE %d with stride %d out of %d", size, start, stride,
                  limit);
        return -1;
    }
    int index = index_among(parent->me, start, stride, size);
    return split(parent, index < 0 ? RMA_NO_COLOUR : 0, index, config, config_mask, new_team);
}

ROUTINE(int, team_split_2d, shmem_team_t parent_team, int xrange, const shmem_team_config_t *xaxis_config,
        long xaxis_mask, shmem_team_t *xaxis_team, const shmem_team_config_t *yaxis_config, long yaxis_mask,
        shmem_team_t *yaxis_team)
{
    *xaxis_team = *yaxis_team = SHMEM_TEAM_INVALID;
    if (parent_team == SHMEM_TEAM_INVALID || xrange < 1) return -1;
    const struct shmem_team *parent = team_of(parent_team);
    int x = parent->me % xrange, y = parent->me / xrange;
    if (split(parent, y, x, xaxis_config, xaxis_mask, xaxis_team) != 0) return -1;
    if (split(parent, x, y, yaxis_config, yaxis_mask, yaxis_team) == 0) return 0;
    pshmem_team_destroy(*xaxis_team);
    *xaxis_team = SHMEM_TEAM_INVALID;
    return -1;
}

/* The options promise less use than a context always allows. */
ROUTINE(int, team_create_ctx, shmem_team_t team, long options, shmem_ctx_t *ctx)
{
    *ctx = SHMEM_CTX_INVALID;
    if (team == SHMEM_TEAM_INVALID ||
        options & ~(SHMEM_CTX_SERIALIZED | SHMEM_CTX_PRIVATE | SHMEM_CTX_NOSTORE))
        return -1;
    const struct shmem_team *of = team_of(team);
    *ctx = context_create(team, of->size, of->members);
    return *ctx == SHMEM_CTX_INVALID ? -1 : 0;
}

ROUTINE(int, ctx_create, long options, shmem_ctx_t *ctx)
{
    return pshmem_team_create_ctx(SHMEM_TEAM_WORLD, options, ctx);
}

ROUTINE(int, team_my_pe, shmem_team_t team)
{
    return team == SHMEM_TEAM_INVALID ? -1 : team_of(team)->me;
}

ROUTINE(int, team_n_pes, shmem_team_t team)
{
    return team == SHMEM_TEAM_INVALID ? -1 : team_of(team)->size;
}

ROUTINE(int, team_get_config, shmem_team_t team, long config_mask, shmem_team_config_t *config)
{
    if (team == SHMEM_TEAM_INVALID || config_mask & ~SHMEM_TEAM_NUM_CONTEXTS || (config_mask && !config))
        return -1;
    if (config_mask) *config = team_of(team)->config;
    return 0;
}

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static int descending(const void *a, const void *b)
{
    return *(const int *)b - *(const int *)a;
}

/* A split keeps or reverses the order of its parent, so a team's members are sorted. */
ROUTINE(int, team_translate_pe, shmem_team_t src_team, int src_pe, shmem_team_t dest_team)
{
    if (dest_team == SHMEM_TEAM_INVALID || src_pe < 0 || src_pe >= pshmem_team_n_pes(src_team)) return -1;
    const struct shmem_team *to = team_of(dest_team);
    const int *found =
        bsearch(&team_of(src_team)->members[src_pe], to->members, (size_t)to->size, sizeof(int),
                to->members[0] < to->members[to->size - 1] ? ascending : descending);
    return found ? (int)(found - to->members) : -1;
}

ROUTINE(void *, team_ptr, shmem_team_t team, const void *dest, int pe)
{
    return pshmem_ptr(dest, pshmem_team_translate_pe(team, pe, SHMEM_TEAM_WORLD));
}
