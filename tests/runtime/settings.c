/* Settings: what people type is understood, and what cannot be is refused with the allowed values. */
#include "runtime/settings.h"
#include "transport/transport.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

static int forget_settings(void **state)
{
    (void)state;
#define FORGET(kind, field, variable, ...) unsetenv(variable);
    SETTINGS(FORGET)
    return 0;
}

static settings read_with(const char *variable, const char *text)
{
    settings values;
    setenv(variable, text, 1);
    if (settings_read(&values) != RMA_OK) fail_msg("%s", rma_last_error());
    return values;
}

static void an_empty_value_means_the_default(void **state)
{
    (void)state;
    settings values = read_with("RMA_CMA", " ");
    assert_int_equal(values.transport, 0);
    assert_true(values.cma);
    assert_false(values.stats);
    assert_int_equal(values.flow_window, 2097152);
    assert_int_equal(values.timeout, 60);
    assert_int_equal(values.verbs_gid, -1);
    assert_string_equal(values.verbs_device, "");
}

static void words_are_read_in_any_case(void **state)
{
    (void)state;
    assert_int_equal(read_with("RMA_TRANSPORT", "shm").transport, transport_choice(TRANSPORT_NODE));
    assert_int_equal(read_with("RMA_TRANSPORT", " UCX\n").transport, transport_choice(TRANSPORT_UCX));
    assert_int_equal(read_with("RMA_TRANSPORT", "Verbs").transport, transport_choice(TRANSPORT_VERBS));
    const char *const on[] = {"1", "ON", "true", "Yes ", "y"}, *const off[] = {"0", "Off", "FALSE", " no",
                                                                               "n"};
    for (size_t i = 0; i < LENGTH(on); i++) {
        assert_true(read_with("RMA_STATS", on[i]).stats);
        assert_false(read_with("RMA_CMA", off[i]).cma);
    }
    assert_string_equal(read_with("RMA_VERBS_DEVICE", " Mlx5_0%s ").verbs_device, "Mlx5_0%s");
}

static void quantities_take_units(void **state)
{
    (void)state;
    assert_int_equal(read_with("RMA_FLOW_WINDOW", "262144").flow_window, 262144);
    assert_int_equal(read_with("RMA_FLOW_WINDOW", " 512k").flow_window, 524288);
    assert_int_equal(read_with("RMA_FLOW_WINDOW", "1.5m").flow_window, 1572864);
    assert_int_equal(read_with("RMA_FLOW_WINDOW", "+1 GiB").flow_window, 1073741824);
    assert_int_equal(read_with("RMA_TIMEOUT", "010").timeout, 10);
    assert_int_equal(read_with("RMA_TIMEOUT", "2 min").timeout, 120);
    assert_int_equal(read_with("RMA_TIMEOUT", "0.5h").timeout, 1800);
    assert_int_equal(read_with("RMA_VERBS_PKEY", "0x800A").verbs_pkey, 0x800a);
    assert_int_equal(read_with("RMA_OFI_RMA", " TRUE").ofi_rma, 1);
    assert_int_equal(read_with("RMA_VERBS_GID", "-1").verbs_gid, -1);
}

static void a_bad_value_names_the_allowed_ones_and_changes_nothing(void **state)
{
    char too_long[SETTING_TEXT + 1] = "";
    memset(too_long, 'x', SETTING_TEXT);
    const char *const cases[][3] = {
        {"RMA_TRANSPORT", "tcp", "auto, shm, ucx, verbs or ofi"},
        {"RMA_STATS", "maybe", "on or off"},
        {"RMA_FLOW_WINDOW", "262143", "256k to 1G"},
        {"RMA_FLOW_WINDOW", "1073741825", "256k to 1G"},
        {"RMA_FLOW_WINDOW", "-2M", "256k to 1G"},
        {"RMA_FLOW_WINDOW", "2M 2", "256k to 1G"},
        {"RMA_FLOW_WINDOW", "1.2.3M", "256k to 1G"},
        {"RMA_FLOW_WINDOW", "18446744073711648768", "256k to 1G"}, /* 2M, modulo 2^64 */
        {"RMA_FLOW_WINDOW", "17179869185G", "256k to 1G"},         /* 1G, likewise */
        {"RMA_TIMEOUT", "0", "1s to 24h"},
        {"RMA_TIMEOUT", "500ms", "1s to 24h"},
        {"RMA_TIMEOUT", "1.5", "1s to 24h"},
        {"RMA_VERBS_PORT", "-", "0 to 255"},
        {"RMA_VERBS_DEVICE", too_long, "up to 127 bytes"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        forget_settings(state);
        setenv(cases[i][0], cases[i][1], 1);
        settings values = {.transport = -7};
        assert_int_equal(settings_read(&values), RMA_ERR_SETTING);
        assert_int_equal(values.transport, -7);
        for (size_t part = 0; part < 3; part++)
            if (!strstr(rma_last_error(), cases[i][part]))
                fail_msg("'%s' lacks '%s'", rma_last_error(), cases[i][part]);
    }
}

static void a_printed_size_reads_back_the_same(void **state)
{
    (void)state;
    unsigned seed = 1;
    for (int round = 0; round < 200; round++) {
        int shift = rand_r(&seed) % 21;
        settings values = {.flow_window = (int64_t)((1 << 20) + rand_r(&seed) % (1 << 29)) >> shift << shift};
        setting_description row = {.variable = ""};
        for (size_t i = 0; strcmp(row.variable, "RMA_FLOW_WINDOW") != 0; i++)
            assert_true(settings_describe(&values, i, &row));
        assert_int_equal(read_with(row.variable, row.value).flow_window, values.flow_window);
    }
}

static void only_near_misses_get_a_suggestion(void **state)
{
    (void)state;
    const char *const typos[][2] = {{"RMA_TRANPSORT", "RMA_TRANSPORT"},
                                    {"RMA_TRANSPORTS", "RMA_TRANSPORT"},
                                    {"rma_stats", "RMA_STATS"},
                                    {"RMA_STAT", "RMA_STATS"},
                                    {"RMA_CAM", "RMA_CMA"},
                                    {"RMA_FLOWWINDOW", "RMA_FLOW_WINDOW"},
                                    {"RMA_VERBS_DEV", "RMA_VERBS_DEVICE"},
                                    {"RMA_VERBS_GDI", "RMA_VERBS_GID"}};
    for (size_t i = 0; i < LENGTH(typos); i++) {
        assert_non_null(settings_suggest(typos[i][0]));
        assert_string_equal(settings_suggest(typos[i][0]), typos[i][1]);
    }
    const char *const others[] = {"RMA_STATS", "RMA_UCX_TLS", "RMA_MPI", "RMA_TEST_SEED",
                                  "RMA_",      "RMARUN_RANK", ""};
    for (size_t i = 0; i < LENGTH(others); i++) assert_null(settings_suggest(others[i]));
}

static void the_manual_has_the_same_table(void **state)
{
    (void)state;
    FILE *manual = fopen(SETTINGS_MANUAL, "r");
    assert_non_null(manual);
    settings values = {0};
    setting_description row;
    size_t rows = 0;
    char line[1024], expected[1024];
    while (fgets(line, sizeof line, manual)) {
        if (strncmp(line, "| `RMA_", 7) != 0) continue;
        assert_true(settings_describe(&values, rows++, &row));
        snprintf(expected, sizeof expected,
                 *row.preset ? "| `%s` | `%s` | %s | %s |\n" : "| `%s` | %s| %s | %s |\n", row.variable,
                 row.preset, row.allowed, row.help);
        assert_string_equal(line, expected);
    }
    fclose(manual);
    if (settings_describe(&values, rows, &row)) fail_msg("the manual lacks %s", row.variable);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_empty_value_means_the_default, forget_settings),
        cmocka_unit_test_setup(words_are_read_in_any_case, forget_settings),
        cmocka_unit_test_setup(quantities_take_units, forget_settings),
        cmocka_unit_test_setup(a_bad_value_names_the_allowed_ones_and_changes_nothing, forget_settings),
        cmocka_unit_test_setup(a_printed_size_reads_back_the_same, forget_settings),
        cmocka_unit_test(only_near_misses_get_a_suggestion),
        cmocka_unit_test(the_manual_has_the_same_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
