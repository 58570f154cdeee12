/* The calls whose arguments changed in gfortran 16 while their names did not. This file is compiled once for
 * each library. */
#include "allocation.h"
#include "by_accessor.h"
#include "sync.h"
#include "team.h"

#if GFORTRAN_16
typedef char *sync_message;
#define SYNC_OUTCOME ((outcome){stat, message, room})
#else
typedef char **sync_message;
#define SYNC_OUTCOME ((outcome){stat, message ? *message : NULL, room})
#endif

ENTRY(void, sync_all, int *stat, sync_message message, size_t room)
{
    fault_report(allocation_sync_all(), SYNC_OUTCOME);
}

ENTRY(void, sync_images, int count, const int *images, int *stat, sync_message message, size_t room)
{
    fault_report(sync_images(count, images), SYNC_OUTCOME);
}

ENTRY(void, sync_memory, int *stat, sync_message message, size_t room)
{
    sync_memory();
    fault_report(true, SYNC_OUTCOME);
}

/* Only the lower half of a handle counts, since older compilers declare this argument an int. */
ENTRY(int, team_number, unsigned handle)
{
    return team_require(handle)->number;
}

ENTRY(void, stopped_images, descriptor *result, const uintptr_t *handle, const int *kind)
{
    team_list(result, team_require(handle ? *handle : 0), STAT_STOPPED_IMAGE, kind);
}

ENTRY(void, failed_images, descriptor *result, const uintptr_t *handle, const int *kind)
{
    team_list(result, team_require(handle ? *handle : 0), STAT_FAILED_IMAGE, kind);
}

/* gfortran 15 does not pass the source's team. */
ENTRY(void, transfer_between_remotes, coarray *of, const descriptor *shape, size_t *length, int image,
      int index, void *subscripts, size_t subscript_bytes, coarray *source_of, const descriptor *source_shape,
      size_t *source_length, int source_image, int source_index, void *source_subscripts,
      size_t source_subscript_bytes, size_t bytes, bool is_scalar, int *stat, int *source_stat,
      const uintptr_t *handle, const int *number, const uintptr_t *source_handle, const int *source_number)
{
    by_accessor_between(
        (coindexed){.index = index, shape, subscripts, subscript_bytes, length},
        (selector){of, image, stat, handle, number},
        (coindexed){
            .index = source_index, source_shape, source_subscripts, source_subscript_bytes, source_length},
        (selector){source_of, source_image, source_stat, GFORTRAN_16 ? source_handle : NULL,
                   GFORTRAN_16 ? source_number : NULL},
        bytes, is_scalar);
}

/* From gfortran 16, the function takes a scalar coarray as a pointer. */
ENTRY(int32_t, is_present_on_remote, coarray *of, int image, int index, void *subscripts,
      size_t subscript_bytes)
{
    return by_accessor_is_present((coindexed){.index = index, NULL, subscripts, subscript_bytes, NULL},
                                  (selector){.of = of, image}, GFORTRAN_16);
}

/* As in gfortran's own libraries, an image beyond the last counts as stopped. */
static int status_in(const team *in, int image)
{
    return image_check(in, image) ? image_status(in, image - 1) : STAT_STOPPED_IMAGE;
}

#if GFORTRAN_16

ENTRY(int, this_image, uintptr_t handle)
{
    return (handle ? team_require(handle) : job.current)->me + 1;
}

ENTRY(int, num_images, uintptr_t handle, const int *number)
{
    int size = number ? team_size_by_number(*number) : (handle ? team_require(handle) : job.current)->size;
    if (!size) FATAL("there is no sibling team with the number %d", *number);
    return size;
}

ENTRY(int, image_status, int image, const uintptr_t *handle)
{
    return status_in(team_require(handle ? *handle : 0), image);
}

ENTRY(uintptr_t, get_team, const int *level)
{
    enum { INITIAL_TEAM, PARENT_TEAM };
    const team *own = job.current;
    return (level && *level == INITIAL_TEAM                 ? job.initial
            : level && *level == PARENT_TEAM && own->parent ? own->parent
                                                            : own)
        ->handle;
}

ENTRY(void, form_team, int number, uintptr_t *handle, const int *index, int *stat, char *message, size_t room)
{
    fault_report(team_form(number,
                           !index   ? 0
                           : *index ? *index
                                    : -1,
                           handle),
                 (outcome){stat, message, room});
}

ENTRY(void, change_team, uintptr_t handle, int *stat, char *message, size_t room)
{
    fault_report(team_change(handle), (outcome){stat, message, room});
}

ENTRY(void, end_team, int *stat, char *message, size_t room)
{
    fault_report(team_end(), (outcome){stat, message, room});
}

ENTRY(void, sync_team, uintptr_t handle, int *stat, char *message, size_t room)
{
    fault_report(team_sync(handle), (outcome){stat, message, room});
}

#else

static const team *ancestor(int distance)
{
    const team *it = job.current;
    for (; distance > 0 && it->parent; distance--) it = it->parent;
    return it;
}

ENTRY(int, this_image, int distance)
{
    return ancestor(distance)->me + 1;
}

/* `failed` is -1 for all images, 1 for the failed ones, and 0 for the others. */
ENTRY(int, num_images, int distance, int failed)
{
    const team *in = ancestor(distance);
    int count = 0;
    for (int rank = 0; failed >= 0 && rank < in->size; rank++)
        count += (image_status(in, rank) == STAT_FAILED_IMAGE) == failed;
    return failed < 0 ? in->size : count;
}

ENTRY(int, image_status, int image)
{
    return status_in(job.current, image);
}

ENTRY(void, form_team, int number, uintptr_t *handle, int index)
{
    fault_report(team_form(number, index, handle), (outcome){0});
}

ENTRY(void, change_team, const uintptr_t *handle)
{
    fault_report(team_change(*handle), (outcome){0});
}

ENTRY(void, end_team, void)
{
    fault_report(team_end(), (outcome){0});
}

ENTRY(void, sync_team, const uintptr_t *handle)
{
    fault_report(team_sync(*handle), (outcome){0});
}

#endif
