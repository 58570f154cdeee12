/* The facts about transports, on made-up ones that stand in for transport.c. */
#include "base/error.h"
#include "transport/transport.h"

#include <rma/info.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static unsigned offered;
static int open_transports;
static char facts[8192];

static void describe(transport *self, transport_fact_fn fact, void *argument)
{
    (void)self;
    fact(argument, "device", "paper0");
}

static void release(transport *self)
{
    (void)self;
    open_transports--;
}

const char *transport_name(transport_kind kind)
{
    return kind == TRANSPORT_NODE ? "present" : "absent";
}

transport_host transport_host_for(const settings *values, struct heap *memory, uint64_t self, void *argument)
{
    (void)values, (void)memory, (void)argument;
    return (transport_host){.self = self};
}

rma_status transport_open(transport_kind kind, const transport_host *host, transport **opened)
{
    static const transport_ops ops = {.describe = describe, .close = release};
    static transport made = {.ops = &ops};
    assert_int_not_equal(host->self, 0);
    if (kind != TRANSPORT_NODE) return FAIL(RMA_ERR_TRANSPORT, "no cable");
    made.capabilities = offered;
    open_transports++;
    *opened = &made;
    return RMA_OK;
}

static void record(const rma_fact *fact, void *text)
{
    for (const char *const *name = fact->path; *name; name++) fprintf(text, "/%s", *name);
    fprintf(text, "=%s\n", fact->text);
}

static rma_status walk_with(unsigned capabilities)
{
    offered = capabilities;
    FILE *text = fmemopen(facts, sizeof facts, "w");
    rma_status status = rma_info_walk("transports", record, text);
    fclose(text);
    assert_int_equal(open_transports, 0);
    return status;
}

static void every_flag_is_told_under_its_name(void **state)
{
    (void)state;
#define FLAG_NAME(flag, name, meaning) name,
    static const char *const names[] = {TRANSPORT_CAPABILITIES(FLAG_NAME)};
    for (size_t set = 0; set < LENGTH(names); set++) {
        assert_int_equal(walk_with(1U << set), RMA_OK);
        for (size_t i = 0; i < LENGTH(names); i++) {
            char line[128];
            snprintf(line, sizeof line, "/transports/present/capabilities/%s=%s\n", names[i],
                     i == set ? "yes" : "no");
            assert_non_null(strstr(facts, line));
        }
    }
}

static void a_bit_without_a_name_is_an_error(void **state)
{
    (void)state;
    for (int bit = CAP_BITS; bit < 32; bit++) {
        assert_int_equal(walk_with(CAP_MESSAGES | 1U << bit), RMA_ERR_TRANSPORT);
        assert_non_null(strstr(rma_last_error(), "present has capability bits without a name"));
    }
}

static void a_transport_gives_its_details_or_its_reason(void **state)
{
    (void)state;
    assert_int_equal(walk_with(0), RMA_OK);
    assert_non_null(strstr(facts, "/transports/present/details/device=paper0\n"));
    assert_non_null(strstr(facts, "/transports/absent/available=no\n/transports/absent/reason=no cable\n"));
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    assert_int_equal(rma_info_walk("build", NULL, NULL), RMA_ERR_ARG);
    assert_int_equal(rma_info_walk("", record, NULL), RMA_ERR_ARG);
}

static void the_queries_agree_with_the_macros(void **state)
{
    (void)state;
    assert_string_equal(rma_version(), RMA_VERSION);
    assert_int_equal(rma_cuda_aware_support(), RMA_CUDA_AWARE_SUPPORT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_flag_is_told_under_its_name),
        cmocka_unit_test(a_bit_without_a_name_is_an_error),
        cmocka_unit_test(a_transport_gives_its_details_or_its_reason),
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(the_queries_agree_with_the_macros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
