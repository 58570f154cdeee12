/* A chain that stays inside the coarray is a section like any other. The rest of one that enters a component
 * goes to the image that has it, with the data, in one request. */
#include "by_reference.h"

#include <stdlib.h>
#include <string.h>

#include "chain.h"
#include "component.h"
#include "transfer.h"

typedef enum chain_task { TASK_GET, TASK_PUT, TASK_PRESENCE } chain_task;

/* Comes before packed data. */
typedef struct heading {
    _Alignas(16) element element;
    int64_t rank, counts[RANK_MAX];
} heading;

typedef struct chain_request {
    chain_task task;
    int image, type, kind;
    bool may_reshape;
    int64_t offset;      /* in the window, of the object that has the first component */
    int64_t chain, data; /* positions in the payload */
} chain_request;

static int64_t packed_bytes(const section *it)
{
    return (int64_t)sizeof(heading) + section_count(it) * it->element.bytes;
}

static void write_section(char *to, const section *from)
{
    heading head = {from->element, from->rank, {0}};
    for (int i = 0; i < from->rank; i++) head.counts[i] = from->axes[i].count;
    memcpy(to, &head, sizeof head);
    section_pack(from, to + sizeof head);
}

static void read_section(section *made, const char *from)
{
    const heading *head = (const void *)from;
    for (made->rank = 0; made->rank < head->rank; made->rank++)
        made->axes[made->rank].count = head->counts[made->rank];
    section_packed(made, made, (char *)(head + 1), head->element);
}

static bool put_here(walk *path, section *value, bool may_overlap)
{
    path->wanted = value;
    return chain_finish(path) && section_assign(&path->part, value, may_overlap);
}

rma_status by_reference_serve(rma_invocation *call)
{
    const chain_request *asked = call->payload;
    walk path = {(const void *)((const char *)asked + asked->chain), call->payload, asked->image,
                 .may_reshape = asked->may_reshape};
    section_of_scalar(&path.part, (char *)call->base + asked->offset, (element){asked->type, asked->kind, 0});
    if (asked->task == TASK_PUT) {
        section value;
        read_section(&value, (const char *)asked + asked->data);
        return message_served(call, put_here(&path, &value, false));
    }
    bool good = chain_finish(&path);
    char *answer = good && asked->task == TASK_GET ? message_answer(call, packed_bytes(&path.part)) : NULL;
    if (answer) write_section(answer, &path.part);
    return message_served(call, good);
}

/* Without an `answer` it does not wait. */
static bool send(const place *at, const walk *path, chain_task task, const section *value, int64_t expected,
                 message *answer)
{
    message request;
    message_begin(&request);
    message_add(&request, NULL, sizeof(chain_request));
    chain_request head = {task,
                          at->image,
                          path->part.element.type,
                          path->part.element.kind,
                          path->may_reshape,
                          place_offset(at, path->part.base),
                          chain_write(path, &request),
                          0};
    if (value) {
        head.data = message_add(&request, NULL, packed_bytes(value));
        write_section(request.data + head.data, value);
    }
    memcpy(request.data, &head, sizeof head);
    bool good = answer ? message_ask(at, HANDLER_CHAIN, &request, expected, answer)
                       : message_tell(at, HANDLER_CHAIN, &request);
    message_end(&request);
    return good;
}

/* The side that is read. */
typedef struct source {
    place at;
    walk path;
    bool is_here; /* `path.part` has real addresses, and else those of a section of the coarray */
    message answer;
} source;

/* Finds its shape, and fetches it too if that takes a request. */
static bool open_source(source *it, coarray *of, int image, const chain_link *chain, int type, int kind,
                        int64_t expected_count, const int *stat)
{
    message_begin(&it->answer);
    if (!place_find(&it->at, of, job.current, image) || !place_is_alive(&it->at, stat) ||
        !chain_begin(&it->path, &it->at, chain, type, kind))
        return false;
    if (!(it->is_here = it->path.next)) return true;
    if (place_is_own(&it->at)) return chain_finish(&it->path);
    while (chain->next) chain = chain->next;
    int64_t expected = expected_count < 0 ? (int64_t)sizeof it->answer.small / 2
                                          : expected_count * (int64_t)chain->item_bytes;
    if (!send(&it->at, &it->path, TASK_GET, NULL, (int64_t)sizeof(heading) + expected, &it->answer))
        return false;
    read_section(&it->path.part, it->answer.data);
    return true;
}

static bool read_source(source *it, section *into)
{
    if (!it->is_here) return transfer_get(&it->at, &it->path.part, into);
    if (into->element.type != TYPE_DERIVED)
        return section_assign(into, &it->path.part, place_is_own(&it->at));
    section copies = *into;
    return section_assign(into, &it->path.part, place_is_own(&it->at)) &&
           component_fetch_all(&it->at, &copies);
}

ENTRY(void, get_by_ref, coarray *of, int image, descriptor *result, const chain_link *chain, int result_kind,
      int kind, bool may_overlap, bool may_allocate, int *stat, int type)
{
    (void)may_overlap;
    source from;
    section into;
    if (result->base) section_of_descriptor(&into, result, result_kind);
    bool good =
        open_source(&from, of, image, chain, type, kind, result->base ? section_count(&into) : -1, stat);
    char *old = result->base;
    if (good && (may_allocate || !old) && from.path.part.rank == result->rank) {
        element what = {result->type, result_kind, (int64_t)result->element_bytes};
        if (what.type == TYPE_CHARACTER && !what.bytes && !old)
            what.bytes = from.path.part.element.bytes / kind * result_kind;
        if (!old || !section_has_shape(&from.path.part, result)) {
            section_temporary(&into, &from.path.part, what);
            section_describe(&into, result);
        }
    }
    if (good && !result->base)
        good =
            fault(STAT_INVALID, "a value from image %d is assigned to an array that is not allocated", image);
    good = good && read_source(&from, &into);
    if (result->base != old) free(old); /* only now, since it may have held the source or its subscripts */
    message_end(&from.answer);
    fault_report(good, (outcome){.stat = stat});
}

static bool put(coarray *of, int image, const chain_link *chain, int type, int kind, section *value,
                bool may_reshape, const int *stat)
{
    place at;
    walk path;
    if (!place_find(&at, of, job.current, image) || !place_is_alive(&at, stat) ||
        !chain_begin(&path, &at, chain, type, kind))
        return false;
    if (!path.next) return transfer_put(&at, &path.part, value);
    path.may_reshape = may_reshape;
    if (place_is_own(&at) && !may_reshape) return put_here(&path, value, true);
    message answer;
    message_begin(&answer);
    bool good = send(&at, &path, TASK_PUT, value, 0, stat || place_is_own(&at) ? &answer : NULL);
    message_end(&answer);
    return good;
}

ENTRY(void, send_by_ref, coarray *of, int image, const descriptor *value, const chain_link *chain, int kind,
      int value_kind, bool may_overlap, bool may_allocate, int *stat, int type)
{
    (void)may_overlap;
    section from;
    section_of_descriptor(&from, value, value_kind);
    fault_report(put(of, image, chain, type, kind, &from, may_allocate, stat), (outcome){.stat = stat});
}

/* The compiler also calls this to assign to a component of this image's own coarray, which may then change
 * its shape. */
ENTRY(void, sendget_by_ref, coarray *of, int image, const chain_link *chain, coarray *source_of,
      int source_image, const chain_link *source_chain, int kind, int source_kind, bool may_overlap,
      int *stat, int *source_stat, int type, int source_type)
{
    (void)may_overlap;
    source from;
    section value, filled;
    char *memory = NULL;
    bool good =
        open_source(&from, source_of, source_image, source_chain, source_type, source_kind, -1, source_stat);
    if (good) {
        memory = section_temporary(&value, &from.path.part, from.path.part.element);
        filled = value;
        good = read_source(&from, &filled);
    }
    fault_report(good, (outcome){.stat = source_stat});
    if (good)
        fault_report(put(of, image, chain, type, kind, &value, image == job.current->me + 1, stat),
                     (outcome){.stat = stat});
    free(memory);
    message_end(&from.answer);
}

ENTRY(int, is_present, coarray *of, int image, const chain_link *chain)
{
    if (!of) return false;
    place at;
    walk path;
    message answer;
    message_begin(&answer);
    bool present = place_find(&at, of, job.current, image) && chain_begin(&path, &at, chain, 0, 0) &&
                   (!path.next || send(&at, &path, TASK_PRESENCE, NULL, 0, &answer));
    message_end(&answer);
    fault_report(present || fault_latest()->code == STAT_NOT_ALLOCATED, (outcome){0});
    return present;
}
