/* The one table of settings. It drives parsing, the help text and rma-info. */
#pragma once

#include "base/base.h"

enum { SETTING_TEXT = 128, SETTING_PATH = 4096 };

/* X(kind, field, variable, default, help, limits...). A CHOICE's value is its word's position. A
 * PATH may also be written as a switch: off is empty, and on is its word. */
#define SETTINGS(X)                                                                                          \
    X(CHOICE, transport, "RMA_TRANSPORT", "auto",                                                            \
      "What carries traffic between processes; auto takes shared memory within a node and the best "         \
      "network between nodes",                                                                               \
      .words = {"auto", "shm", "ucx", "verbs", "ofi"})                                                       \
    X(SWITCH, stats, "RMA_STATS", "off", "Print each rank's operations, bytes and waiting time at exit", )   \
    X(SWITCH, check, "RMA_CHECK", "off", "Find and report the program's own one-sided faults", )             \
    X(PATH, check_suppress, "RMA_CHECK_SUPPRESS", "",                                                        \
      "A file of places that RMA_CHECK keeps silent about; on means rma.supp", .words = {"rma.supp"})        \
    X(SWITCH, profile, "RMA_PROFILE", "off",                                                                 \
      "Print each rank's calls, bytes and time by call and window at exit", )                                \
    X(PATH, trace, "RMA_TRACE", "", "The file for a timeline of the job; on means rma-trace.json",           \
      .words = {"rma-trace.json"})                                                                           \
    X(BYTES, trace_limit, "RMA_TRACE_LIMIT", "1G", "The size at which that file stops growing",              \
      .low = 64 << 10, .high = INT64_C(1) << 40)                                                             \
    X(SWITCH, cma, "RMA_CMA", "on", "Use cross-memory attach where the kernel permits it", )                 \
    X(SWITCH, share_static, "RMA_SHARE_STATIC", "on",                                                        \
      "Let a node's PEs map each other's static variables", )                                                \
    X(SWITCH, cuda, "RMA_CUDA", "on", "Accept device pointers in a process that has loaded CUDA", )          \
    X(SWITCH, place_progress, "RMA_PLACE_PROGRESS", "on",                                                    \
      "Let the progress thread of a bound process use a free hardware thread or core nearby", )              \
    X(NUMBER, workers, "RMA_WORKERS", "8", "The most workers that a context spreads competing threads over", \
      .low = 1, .high = 16)                                                                                  \
    X(BYTES, flow_window, "RMA_FLOW_WINDOW", "2M", "The most unacknowledged bytes to one peer",              \
      .low = 256 << 10, .high = 1 << 30)                                                                     \
    X(SECONDS, timeout, "RMA_TIMEOUT", "60s", "How long a link may be silent before it is lost", .low = 1,   \
      .high = 86400)                                                                                         \
    X(SECONDS, stall, "RMA_STALL", "0s",                                                                     \
      "After how long a waiting call prints what it waits for; 0 for never", .low = 0, .high = 86400)        \
    X(SWITCH, trust_network, "RMA_TRUST_NETWORK", "off", "Let any process connect to UCX's TCP ports", )     \
    X(CHOICE, ofi_rma, "RMA_OFI_RMA", "auto",                                                                \
      "Use libfabric's put and get; auto does so where they are in hardware",                                \
      .words = {"auto", "on", "off"})                                                                        \
    X(TEXT, verbs_device, "RMA_VERBS_DEVICE", "", "The verbs device; empty for the nearest", )               \
    X(NUMBER, verbs_port, "RMA_VERBS_PORT", "0", "The verbs port; 0 for the first active one", .low = 0,     \
      .high = 255)                                                                                           \
    X(NUMBER, verbs_gid, "RMA_VERBS_GID", "-1", "The verbs GID index; -1 prefers RoCE v2", .low = -1,        \
      .high = 255)                                                                                           \
    X(NUMBER, verbs_pkey, "RMA_VERBS_PKEY", "0",                                                             \
      "The InfiniBand partition key; 0 for the first of which the port is a full member", .low = 0,          \
      .high = 0xffff)                                                                                        \
    X(SWITCH, verbs_relaxed_ordering, "RMA_VERBS_RELAXED_ORDERING", "on",                                    \
      "Let the adapter write to memory in any order, which some CPUs need for full speed", )                 \
    X(NUMBER, verbs_service_level, "RMA_VERBS_SERVICE_LEVEL", "0",                                           \
      "The verbs service level; on RoCE, the VLAN priority", .low = 0, .high = 15)                           \
    X(NUMBER, verbs_traffic_class, "RMA_VERBS_TRAFFIC_CLASS", "0",                                           \
      "The verbs traffic class; on RoCE v2, four times the DSCP plus the ECN bits", .low = 0, .high = 255)

typedef int setting_CHOICE;
typedef bool setting_SWITCH;
typedef int64_t setting_BYTES, setting_SECONDS, setting_NUMBER;
typedef char setting_TEXT[SETTING_TEXT], setting_PATH[SETTING_PATH];

typedef struct settings {
#define SETTING_FIELD(kind, field, ...) setting_##kind field;
    SETTINGS(SETTING_FIELD)
} settings;

/* Reads the environment. RMA_ERR_SETTING names the variable, its value and what is allowed. The first
 * call in a process warns of variables that look like mistyped settings. */
rma_status settings_read(settings *values);

/* One setting, in words. */
typedef struct setting_description {
    const char *variable;
    const char *preset;
    const char *help;
    char allowed[SETTING_TEXT];
    char value[SETTING_PATH];
} setting_description;

/* Describes the setting at `index` of the table; false past its end. */
bool settings_describe(const settings *values, size_t index, setting_description *description);

/* The setting that `variable` was probably meant to be; NULL if it is one or resembles none. */
const char *settings_suggest(const char *variable);
