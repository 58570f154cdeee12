/* Extensions to OpenSHMEM. There are none, but the specification requires this header. */
#include <shmem.h>
