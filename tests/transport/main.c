/* test_transport shm|ucx|verbs [PATTERN]: holds a transport to the contract in transport.h. */
#include "station.h"

#include <stdio.h>

#define WITH_STATIONS(name) cmocka_unit_test_setup_teardown(name, stations_open, stations_close),
#define WITHOUT_STATIONS(name) cmocka_unit_test_teardown(name, stations_close),

int main(int argc, char **argv)
{
    while (argc > 1 && kind_under_test < TRANSPORT_KINDS &&
           strcmp(argv[1], transport_name(kind_under_test)) != 0)
        kind_under_test++;
    if (argc < 2 || kind_under_test == TRANSPORT_KINDS) {
        fputs("usage: test_transport shm|ucx|verbs [PATTERN]\n", stderr);
        return 2;
    }
    if (argc > 2) cmocka_set_test_filter(argv[2]);
    remember_signals();
    const struct CMUnitTest tests[] = {BARE_TESTS(WITHOUT_STATIONS) STATION_TESTS(WITH_STATIONS)};
    return cmocka_run_group_tests_name(argv[1], tests, NULL, NULL) != 0;
}
