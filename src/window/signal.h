/* Words in the caller's own part that other ranks change. */
#pragma once

#include "protocol/target.h"

/* An error unless `bytes` at the offset are exposed, and aligned to that size. */
rma_status signal_check_word(exposure *own, int64_t offset, int64_t bytes);
