/* What each thread knows of its own use of workers. */
#include "channel/worker.h"

_Thread_local worker_use thread_use __attribute__((tls_model("initial-exec")));
_Thread_local bool thread_in_handler __attribute__((tls_model("initial-exec")));
