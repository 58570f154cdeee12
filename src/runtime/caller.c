/* Holds what is known of the program's calls. */
#include "runtime/caller.h"

_Thread_local caller thread_caller __attribute__((tls_model("initial-exec")));
_Atomic int64_t process_label = -1;
