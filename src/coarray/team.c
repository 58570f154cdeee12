/* Fortran never frees a team, so a FORM TEAM that repeats an earlier one gives the earlier team. */
#include "team.h"

#include <stdlib.h>
#include <string.h>

#include "allocation.h"
#include "sync.h"

/* What a handle stands for. Two variables have different handles even if they share a team. */
typedef struct name {
    team *of;
    const void *variable;
} name;

static name *names; /* by handle, less 1 */
static uintptr_t name_count;

static uintptr_t handle_for(team *of, const void *variable)
{
    for (uintptr_t i = 0; i < name_count; i++)
        if (names[i].of == of && names[i].variable == variable) return i + 1;
    if (!(names = realloc(names, (name_count + 1) * sizeof *names))) FATAL("no memory for a team");
    names[name_count] = (name){of, variable};
    return ++name_count;
}

void teams_begin(team *initial)
{
    initial->number = -1;
    initial->handle = handle_for(initial, NULL);
}

team *team_find(uintptr_t handle)
{
    if (handle <= name_count) return handle ? names[handle - 1].of : job.current;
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
        if (!found || (is_entered(found) && found->handle == *handle)) return found;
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
                   .elder = parent->children,
                   .number = seats[parent->me].number,
                   .seats = seats,
                   .in_parent = must_allocate_zeroed(parent->size, sizeof(int))};
    int size = 0;

    for (int i = 0; i < parent->size; i++)
        if (seats[i].number == made->number) size++, made->in_parent[seats[i].index - 1] = i;

    rma_team *ranks;
    must(rma_team_subset(parent->ranks, made->in_parent, size, ++parent->child_count, &ranks));
    team_open(made, ranks);
    return parent->children = made;
}

bool team_form(int number, int index, uintptr_t *handle)
{
    team *parent = job.current;
    if (!sync_team(parent, "FORM TEAM")) return false;
    seat *seats = must_allocate_zeroed(parent->size, sizeof *seats);
    must(rma_allgather(parent->ranks, &(seat){number, index}, seats, sizeof *seats));
    bool good = assign_seats(seats, parent->size);
    team *same = parent->children;
    while (same && memcmp(same->seats, seats, (size_t)parent->size * sizeof *seats) != 0) same = same->elder;
    if (!good || same) free(seats);
    if (good) *handle = handle_for(same ? same : make(parent, seats), handle);
    return good;
}

bool team_change(uintptr_t handle)
{
    team *entered = team_require(handle);
    /* Compiled code goes on to END TEAM whatever STAT= says, so this one cannot be caught. */
    if (entered->parent != job.current) FATAL("CHANGE TEAM: the team was not formed by the current team");
    job.current = entered;
    entered->handle = handle;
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

/* The standard asks only for the images that are known to have stopped. For a while that is what the last
 * barrier or survey found, so the list agrees with a SYNC ALL just before, whichever images have ended since.
 */
static bool needs_survey(team *in)
{
    enum { FRESH_MS = 500 };
    int64_t now = image_clock_ms();
    for (const team *each = in; each; each = each->parent)
        if (now - each->surveyed_at < FRESH_MS) return false;
    in->surveyed_at = now;
    return true;
}

void team_list(descriptor *result, team *in, int status, const int *kind)
{
    bool asks = status == STAT_FAILED_IMAGE || needs_survey(in);
    element number = {TYPE_INTEGER, kind ? *kind : 4, kind ? *kind : 4};
    section list = {must_allocate(in->size * number.bytes), number, 1, {{0}}};
    for (int image = 1; image <= in->size; image++)
        if ((asks ? image_status : image_known_status)(in, image - 1) == status)
            convert_row((row){list.base + list.axes->count++ * number.bytes, 0}, number,
                        (row){(char *)&image, 0}, (element){TYPE_INTEGER, sizeof image, sizeof image}, 1);
    section_describe(&list, result);
    /* The compiler takes a function's result to start at 0. */
    result->offset = result->dimensions->lower = 0;
    result->dimensions->upper--;
}
