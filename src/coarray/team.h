/* Forming and changing teams. A program's TEAM_TYPE value is a handle, and 0 stands for the current team. */
#pragma once

#include "image.h"

void teams_begin(team *initial);

/* NULL after a fault. */
team *team_find(uintptr_t handle);

/* The same for a caller without STAT=. */
team *team_require(uintptr_t handle);

/* The team that an image selector names by either pointer, with the image's index there. For a sibling of the
 * current team, that is their parent. NULL after a fault. */
COLD const team *team_select_slowly(const uintptr_t *handle, const int *number, int *image);

static inline const team *team_select(const uintptr_t *handle, const int *number, int *image)
{
    return LIKELY(!handle && !number) ? job.current : team_select_slowly(handle, number, image);
}

/* Of the initial team, or a sibling of the current one; 0 if there is none with that number. */
int team_size_by_number(int number);

/* `index` is 0 for no wish. */
bool team_form(int number, int index, uintptr_t *handle);
bool team_change(uintptr_t handle);
bool team_end(void);
bool team_sync(uintptr_t handle);

/* The result of STOPPED_IMAGES or FAILED_IMAGES. */
void team_list(descriptor *result, team *in, int status, const int *kind);
