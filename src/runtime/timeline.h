/* The file of RMA_TRACE, which all contexts of a job add to. It is a JSON array in the Trace Event Format,
 * and whole after every addition. */
#pragma once

#include "base/base.h"

typedef struct timeline {
    int file;
    int track;      /* this writer's number in the file, from 1 */
    int64_t origin; /* the file's time 0, on clock_ns() */
    int64_t limit;  /* on the file's size */
} timeline;

/* Joins the processes that have the file open. If there are none, it replaces an earlier trace. Any other
 * file with something in it is refused. */
rma_status timeline_open(timeline *line, const char *path, int64_t limit);

/* Adds events, each of which starts with ",\n". After an error the file is as it was. */
rma_status timeline_append(const timeline *line, const char *events, size_t bytes);

void timeline_close(const timeline *line);
