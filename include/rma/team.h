/** @file
 * Teams: the groups of processes that share windows.
 *
 * A collective call is made by every rank of the team, in the same order, by one thread at a time.
 */
#ifndef RMA_TEAM_H
#define RMA_TEAM_H

#include <rma/context.h>

RMA_BEGIN_DECLS

/** An ordered group of processes, with ranks from 0. */
typedef struct rma_team rma_team;

/** The caller's own allgather: gathers `bytes` from every rank into `all`, in rank order, on every rank.
 * Returns 0 on success. */
typedef int (*rma_allgather_fn)(const void *mine, void *all, size_t bytes, void *argument);

/** The colour of a rank that joins no team in rma_team_split(). */
#define RMA_NO_COLOUR (-1)

/** Starts the library: makes a context and the team of the whole job. Collective over the job. */
RMA_API rma_status rma_init(rma_team **world);

/** Waits for all of `world`, then destroys its context as rma_context_destroy() does, also when it returns
 * RMA_ERR_PEER. Collective. */
RMA_API rma_status rma_finalize(rma_team *world);

/** Makes the team of all processes that the launcher started, through PMIx or PMI-1, or of this process
 * alone if there is no launcher. Collective over the job. */
RMA_API rma_status rma_team_world(rma_context *context, rma_team **team);

/** Makes a team of `size` processes, in which the caller has `rank`. It calls `allgather` several times,
 * with `argument`, on the calling thread and only before it returns. Collective. */
RMA_API rma_status rma_team_create(rma_context *context, int rank, int size, rma_allgather_fn allgather,
                                   void *argument, rma_team **team);

/** Makes one team for each colour, ranked by key and then by rank in `parent`. A colour is 0 or
 * more; a rank that passes RMA_NO_COLOUR gets NULL. Collective over `parent`. */
RMA_API rma_status rma_team_split(rma_team *parent, int colour, int key, rma_team **team);

/** Makes the team of the `count` distinct `ranks` of `parent`, in that order, without any communication. Each
 * of them, and no other rank, calls it with the same list and `tag`. No two teams that exist at once, or of
 * which one rank still uses the earlier, may have the same parent, list and tag. */
RMA_API rma_status rma_team_subset(rma_team *parent, const int *ranks, int count, uint64_t tag,
                                   rma_team **team);

/** Releases the caller's handle. Local; the team's windows go on working. NULL is ignored. */
RMA_API void rma_team_free(rma_team *team);

/** The caller's rank in the team. */
RMA_API int rma_team_rank(const rma_team *team);

/** The number of ranks in the team. */
RMA_API int rma_team_size(const rma_team *team);

/** The lowest rank of the team on the same node as `rank`; -1 for a bad rank. */
RMA_API int rma_team_node(const rma_team *team, int rank);

/** Each context has one word in shared memory, which starts at 0 and which librma leaves to the program. This
 * gives the address of the word of `rank`'s context, which is valid as long as the caller's context;
 * RMA_ERR_NOT_MAPPED if that rank is on another node. `word` is the address of a pointer to a 64-bit integer,
 * for atomic loads and stores. The word of a process that has ended may read as 0. Local. */
RMA_API rma_status rma_team_word(rma_team *team, int rank, void *word);

/** The context that the team belongs to. */
RMA_API rma_context *rma_team_context(const rma_team *team);

/** Returns when every rank has called it. It completes no operations: flush them first. Collective. */
RMA_API rma_status rma_barrier(rma_team *team);

/** Gathers `bytes` from every rank into `all`, in rank order. After an error `all` may be partly written.
 * Collective. */
RMA_API rma_status rma_allgather(rma_team *team, const void *mine, void *all, int64_t bytes);

/** Asks the launcher that rma_init() or rma_team_world() joined to end every process of the job and to exit
 * with `status`, 0 included. It may return, and does at once without a launcher, so exit after it. */
RMA_API rma_status rma_job_abort(int status);

RMA_END_DECLS

#endif
