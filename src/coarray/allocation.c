/* The images of a team allocate the same sizes in the same order, so they find the same offsets without
 * talking. The next barrier compares a checksum of those sizes. */
#include "allocation.h"

#include <stdlib.h>
#include <string.h>

#include "component.h"
#include "lock.h"
#include "sync.h"

static void describe(coarray *it)
{
    memcpy(&it->shape, it->holder, descriptor_bytes(it->holder->rank));
    it->is_described = true;
}

static bool find_memory(coarray *made, bool has_stat)
{
    team *owner = job.current;
    owner->history = (owner->history ^ (uint32_t)(made->bytes ^ made->bytes >> 32)) * 0x9e3779b1U + 1;
    if (has_stat && !sync_team(owner, "ALLOCATE")) return false;
    return pool_take(owner, made) || ((has_stat || sync_team(owner, "ALLOCATE")) &&
                                      pool_add(owner, made->bytes) && pool_take(owner, made));
}

static bool register_coarray(size_t size, registration kind, void **token, descriptor *holder, bool has_stat)
{
    bool has_words = kind >= REGISTER_STATIC_LOCK && kind <= REGISTER_ALLOCATABLE_EVENT;
    size_t unit = has_words ? sizeof(uint64_t) : 1, most = INT64_MAX / 2 / unit;
    coarray *made = must_allocate(sizeof *made);
    memset(made, 0, offsetof(coarray, shape.dimensions));
    made->bytes = (int64_t)((size < most ? size : most) * unit);
    made->is_intrinsic = (holder->type >= TYPE_INTEGER && holder->type <= TYPE_COMPLEX) ||
                         holder->type == TYPE_CHARACTER || holder->type == TYPE_UNSIGNED;
    made->element_bytes = (int64_t)holder->element_bytes;
    made->is_critical = kind == REGISTER_CRITICAL;
    if ((made->is_alias = kind == REGISTER_ALIAS)) {
        made->memory = holder->base;
        if (!(made->pool = (pool *)pool_holding(made->memory)))
            FATAL("CHANGE TEAM associates a name with something that is no coarray");
    } else if (!find_memory(made, has_stat)) {
        free(made);
        job.current->allocation_failed = true;
        return false;
    }
    if (has_words) memset(made->memory, 0, (size_t)made->bytes);
    holder->base = made->memory;
    *token = made;
    if (kind == REGISTER_ALLOCATABLE || kind == REGISTER_ALLOCATABLE_LOCK ||
        kind == REGISTER_ALLOCATABLE_EVENT || made->is_alias) {
        made->holder = holder;
        made->token = token;
        made->next = job.current->coarrays;
        job.current->coarrays = made;
        if (made->is_alias) describe(made);
    } else {
        made->is_described = true;
    }
    return true;
}

bool allocation_register(size_t size, registration kind, void **token, descriptor *holder, bool has_stat)
{
    if (kind == REGISTER_COMPONENT_TOKEN) {
        *token = holder->base = NULL;
        return true;
    }
    /* An assignment that allocates a component registers it as if it were a coarray. */
    if (kind != REGISTER_COMPONENT_MEMORY && (kind != REGISTER_ALLOCATABLE || !component_owns_token(token)))
        return register_coarray(size, kind, token, holder, has_stat);
    return (holder->base = component_allocate(token, size)) ||
           fault(STAT_NO_MEMORY, "cannot allocate a component of %zu bytes", size);
}

/* The compiler sets a coarray's bounds after registering it. They are copied now, since MOVE_ALLOC may give
 * the coarray to another variable. */
bool allocation_sync_all(void)
{
    team *own = job.current;
    for (coarray *each = own->coarrays; each && !each->is_described; each = each->next) describe(each);
    bool excused = own->allocation_failed; /* its STAT= has told already */
    own->allocation_failed = false;
    return sync_team(own, "SYNC ALL") || excused;
}

static void release(coarray **link, bool all_active)
{
    coarray *old = *link;
    *link = old->next;
    locks_forget(old);
    if (!old->is_alias) pool_give_back(old, all_active);
    free(old);
}

void allocation_end_team(bool all_active)
{
    for (coarray **link = &job.current->coarrays, *each; (each = *link);) {
        /* After MOVE_ALLOC the variable is unknown, and would go on using the memory. */
        if (!each->is_alias && each->holder->base != each->memory) {
            link = &each->next;
            continue;
        }
        if (!each->is_alias) *each->token = each->holder->base = NULL;
        release(link, all_active);
    }
}

/* The one barrier of a coarray's deallocation. Compiled code frees the components first, which other images
 * may still be using, so the first of those brings it forward. */
static enum { NOT_MET, MET, MET_IN_VAIN } deallocation;

static bool meet_for_deallocation(void)
{
    if (deallocation == NOT_MET) deallocation = sync_team(job.current, "DEALLOCATE") ? MET : MET_IN_VAIN;
    return deallocation == MET;
}

/* One that MOVE_ALLOC has kept past END TEAM. No other image may use it any more. */
static void release_from_ended_teams(const team *parent, void **token)
{
    for (team *each = parent->children; each && *token; each = each->elder) {
        coarray **link = &each->coarrays;
        while (*link && *link != *token) link = &(*link)->next;
        if (*link) release(link, false), *token = NULL;
        release_from_ended_teams(each, token);
    }
}

static bool deregister(void **token)
{
    for (team *owner = job.current; owner; owner = owner->parent)
        for (coarray **link = &owner->coarrays; *link; link = &(*link)->next) {
            if (*link != *token) continue;
            if (owner != job.current)
                return fault(STAT_INVALID, "DEALLOCATE: the coarray was allocated outside the current team");
            /* Compiled code keeps a coarray whose STAT= is not 0. */
            if (!meet_for_deallocation()) return false;
            release(link, true);
            *token = NULL;
            return true;
        }
    release_from_ended_teams(job.current, token);
    return true;
}

/* A component keeps its token unless it goes with its whole coarray. */
ENTRY(void, deregister, void **token, int keeps_token, int *stat, char *message, size_t room)
{
    bool is_component = component_owns_token(token);
    if (is_component && !keeps_token) meet_for_deallocation();
    if (is_component) component_free(token);
    fault_report(is_component || deregister(token), (outcome){stat, message, room});
    if (!is_component) deallocation = NOT_MET;
}
