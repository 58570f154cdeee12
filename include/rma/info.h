/** @file
 * What the running library is and can do. None of these calls needs a context.
 */
#ifndef RMA_INFO_H
#define RMA_INFO_H

#include <rma/status.h>
#include <stdbool.h>
#include <stdint.h>

RMA_BEGIN_DECLS

/** The version of the library in use, as static text. RMA_VERSION is that of its headers. */
RMA_API const char *rma_version(void);

/** Whether the library in use accepts device pointers. It agrees with its own RMA_CUDA_AWARE_SUPPORT. */
RMA_API bool rma_cuda_aware_support(void);

/** RMA_OK if device pointers can be used now: CUDA is built in, `RMA_CUDA` is on, and the driver has a
 * device. Otherwise rma_last_error() says why not. It loads and starts the driver. */
RMA_API rma_status rma_cuda_usable(void);

/** Whether CUDA is built in and the process has started its driver, so that device pointers may exist. It is
 * false until the first window or rma_cuda_usable(). It loads nothing. */
RMA_API bool rma_cuda_loaded(void);

/** What a fact's value is. Values never change; new ones are added at the end. */
typedef enum rma_fact_kind { RMA_FACT_TEXT, RMA_FACT_FLAG, RMA_FACT_NUMBER } rma_fact_kind;

/** One leaf of a tree of facts. Only the library makes these, so it may add members at the end. */
typedef struct rma_fact {
    /** The names from the root, ending in NULL: "transports", "shm", "capabilities", "direct". */
    const char *const *path;
    rma_fact_kind kind;
    const char *text; /**< The value in words, whatever its kind. */
    int64_t number;   /**< The value of a number; 0 or 1 for a flag. */
    const char *help; /**< What the fact means, or NULL. */
} rma_fact;

/** Takes one fact, which is valid during the call. */
typedef void (*rma_fact_fn)(const rma_fact *fact, void *argument);

/** Calls `visit` for each fact, in the order of the tree. `section` is "build", "transports", "ops",
 * "settings" or "cuda", or NULL for all. The section "transports" opens and closes each transport, which
 * loads its libraries, and ends with the facts under "network", on the one that a job would take; "cuda"
 * calls rma_cuda_usable(); what is unavailable is a fact and no error. An error ends the walk early. */
RMA_API rma_status rma_info_walk(const char *section, rma_fact_fn visit, void *argument);

RMA_END_DECLS

#endif
