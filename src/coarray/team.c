/* Fortran never frees a team, so a FORM TEAM that repeats an earlier one gives the earlier team. */
#include "team.h"

#include <stdlib.h>
#include <string.h>

#include "allocation.h"
#include "sync.h"

static team **teams; /* by handle, less 1 */
static uintptr_t team_count;

static void enrol(team *made)
{
    if (!(teams = realloc(teams, (team_count + 1) * sizeof *teams))) FATAL("no memory for a team");
    teams[team_count] = made;
    made->handle = ++team_count;
}

void teams_begin(team *initial)
{
    initial->number = -1;
    enrol(initial);
}

team *team_find(uintptr_t handle)
{
    if (handle <= team_count) return handle ? teams[handle - 1] : job.current;
    fault(STAT_NO_TEAM, "a team variable has not been defined by FORM TEAM");
    return NULL;
}

team *team_require(uintptr_t handle)
{
    team *found = team_find(handle);
    if (!found) fault_deliver((outcome){0});
    return found;
}

static bool is_entered(const team *it)
{
    const team *each = job.current;
    while (each && each != it) each = each->parent;
    return each;
}

int team_size_by_number(int number)
{
    const team *own = job.current;
    if (number == -1) return job.initial->size;
    int size = 0;
    for (int i = 0; own->parent && i < own->parent->size; i++) size += own->seats[i].number == number;
    return size;
}

const team *team_select_slowly(const uintptr_t *handle, const int *number, int *image)
{
    const team *own = job.current;
    if (handle) {
        const team *found = team_find(*handle);
        if (!found || is_entered(found)) return found;
        fault(STAT_NO_TEAM, "the team of image %d is neither the current team nor an ancestor", *image);
        return NULL;
    }
    if (*number == -1) return job.initial;
    if (*number == own->number) return own;
    for (int i = 0; own->parent && i < own->parent->size; i++)
        if (own->seats[i].number == *number && own->seats[i].index == *image) {
            *image = i + 1;
            return own->parent;
        }
    fault(STAT_NO_TEAM, "there is no image %d in a sibling team with the number %d", *image, *number);
    return NULL;
}

/* Orders ranks by team, then those with a wish by that, then the others. */
static int compare_seats(const void *one, const void *other, void *seats)
{
    int i = *(const int *)one, j = *(const int *)other;
    seat a = ((const seat *)seats)[i], b = ((const seat *)seats)[j];
    if (a.number != b.number) return a.number < b.number ? -1 : 1;
    return a.index == b.index ? i - j : (unsigned)a.index - 1 < (unsigned)b.index - 1 ? -1 : 1;
}

/* Gives every image its index. Each image comes to the same result. */
static bool assign_seats(seat *seats, int count)
{
    int *order = must_allocate_zeroed(count, sizeof *order);
    for (int i = 0; i < count; i++) order[i] = i;
    qsort_r(order, (size_t)count, sizeof *order, compare_seats, seats);
    bool good = true;
    for (int i = 0, index = 0; i < count && good; i++) {
        seat *each = &seats[order[i]];
        index = i && seats[order[i - 1]].number == each->number ? index + 1 : 1;
        if (each->number < 1)
            good = fault(STAT_INVALID, "FORM TEAM: the team number %d of image %d is not positive",
                         each->number, order[i] + 1);
        else if (each->index && each->index != index)
            good = fault(STAT_INVALID, "FORM TEAM: the new index %d of image %d is repeated or out of range",
                         each->index, order[i] + 1);
        each->index = index;
    }
    free(order);
    return good;
}

static team *make(team *parent, seat *seats)
{
    team *made = must_allocate_zeroed(1, sizeof *made);
    *made = (team){.parent = parent,
                   .number = seats[parent->me].number,
                   .seats = seats,
                   .in_parent = must_allocate_zeroed(parent->size, sizeof(int))};
    int size = 0;
    uint64_t elder = 0;
    for (int i = 0; i < parent->size; i++)
        if (seats[i].number == made->number) size++, made->in_parent[seats[i].index - 1] = i;
    for (uintptr_t i = 0; i < team_count; i++) elder += teams[i]->parent == parent;
    rma_team *ranks;
    must(rma_team_subset(parent->ranks, made->in_parent, size, elder + 1, &ranks));
    team_open(made, ranks);
    enrol(made);
    return made;
}

bool team_form(int number, int index, uintptr_t *handle)
{
    team *parent = job.current;
    if (!sync_team(parent, "FORM TEAM")) return false;
    seat *seats = must_allocate_zeroed(parent->size, sizeof *seats);
    must(rma_allgather(parent->ranks, &(seat){number, index}, seats, sizeof *seats));
    bool good = assign_seats(seats, parent->size);
    uintptr_t i = 0;
    while (i < team_count && (teams[i]->parent != parent ||
                              memcmp(teams[i]->seats, seats, (size_t)parent->size * sizeof *seats) != 0))
        i++;
    if (!good || i < team_count)
        free(seats);
    else
        make(parent, seats);
    if (good) *handle = teams[i]->handle;
    return good;
}

bool team_change(uintptr_t handle)
{
    team *entered = team_require(handle);
    /* Compiled code goes on to END TEAM whatever STAT= says, so this one cannot be caught. */
    if (entered->parent != job.current) FATAL("CHANGE TEAM: the team was not formed by the current team");
    job.current = entered;
    return sync_team(entered, "CHANGE TEAM");
}

bool team_end(void)
{
    team *left = job.current;
    bool all_active = sync_team(left, "END TEAM");
    allocation_end_team(all_active);
    must(rma_flush_all(left->win)); /* the image may end now */
    job.current = left->parent;
    return all_active;
}

bool team_sync(uintptr_t handle)
{
    team *it = team_find(handle);
    if (!it) return false;
    if (is_entered(it)) return sync_team(it, "SYNC TEAM");
    if (it->parent != job.current)
        return fault(STAT_NO_TEAM,
                     "SYNC TEAM: the team is neither the current team, an ancestor nor a child");
    bool all_active = sync_team(it, "SYNC TEAM");
    must(rma_flush_all(it->win));
    return all_active;
}

void team_list(descriptor *result, const team *in, int status, const int *kind)
{
    element number = {TYPE_INTEGER, kind ? *kind : 4, kind ? *kind : 4};
    section list = {must_allocate(in->size * number.bytes), number, 1, {{0}}};
    for (int image = 1; image <= in->size; image++)
        if (image_status(in, image - 1) == status)
            convert_row((row){list.base + list.axes->count++ * number.bytes, 0}, number,
                        (row){(char *)&image, 0}, (element){TYPE_INTEGER, sizeof image, sizeof image}, 1);
    section_describe(&list, result);
    /* The compiler takes a function's result to start at 0. */
    result->offset = result->dimensions->lower = 0;
    result->dimensions->upper--;
}
