/* Operations, and the calls that complete them. */
#pragma once

#include "check/substitute.h"

/* It ends with an empty row. */
extern const substitute completion_substitutes[];

/* The operation_filter. */
bool completion_take_over(const target *to, const operation *what, rma_request **request, rma_status *status);

/* With the session: reports the requests that are still there. */
void completion_report_requests(void);
