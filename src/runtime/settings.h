/* The one table of settings. It drives parsing, the help text and rma-info. */
#ifndef RUNTIME_SETTINGS_H
#define RUNTIME_SETTINGS_H

#include "base/base.h"

typedef enum transport_choice { CHOICE_AUTO, CHOICE_SHM, CHOICE_UCX, CHOICE_VERBS } transport_choice;

enum { SETTING_TEXT = 128 };

typedef struct settings {
    int transport;       /* RMA_TRANSPORT: a transport_choice */
    bool stats;          /* RMA_STATS */
    bool cma;            /* RMA_CMA: use cross-memory attach where permitted; on */
    int64_t flow_window; /* RMA_FLOW_WINDOW: unacknowledged bytes to one peer; 2M, from 256k to 1G */
    int64_t timeout;     /* RMA_TIMEOUT: seconds until a silent link counts as lost; 60 */
    char verbs_device[SETTING_TEXT]; /* RMA_VERBS_DEVICE: empty for the nearest */
    int64_t verbs_port;              /* RMA_VERBS_PORT: 0 for the first active one */
    int64_t verbs_gid;               /* RMA_VERBS_GID: an index, or -1 to prefer RoCE v2 */
} settings;

/* Reads the environment. RMA_ERR_SETTING names the variable, its value and what is allowed. */
rma_status settings_read(settings *values);

#endif
