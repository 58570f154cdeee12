/* test_transport shm|ucx|verbs|ofi [PATTERN]: holds a transport to the contract in transport.h. */
#include "station.h"

#include <fenv.h>
#include <stdio.h>

#define WITH_STATIONS(name) cmocka_unit_test_setup_teardown(name, stations_open, stations_close),
#define WITHOUT_STATIONS(name) cmocka_unit_test_teardown(name, stations_close),

int main(int argc, char **argv)
{
    while (argc > 1 && kind_under_test < TRANSPORT_KINDS &&
           strcmp(argv[1], transport_name(kind_under_test)) != 0)
        kind_under_test++;
    if (argc < 2 || kind_under_test == TRANSPORT_KINDS) {
        fputs("usage: test_transport shm|ucx|verbs|ofi [PATTERN]\n", stderr);
        return 2;
    }
    if (argc > 2) cmocka_set_test_filter(argv[2]);
    station_settings.ofi_rma = getenv("RMA_OFI_RMA") != NULL;
    remember_process();
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW); /* as under -ffpe-trap */
    const int traps = fegetexcept();
    const struct CMUnitTest tests[] = {BARE_TESTS(WITHOUT_STATIONS) STATION_TESTS(WITH_STATIONS)};
    int failed = cmocka_run_group_tests_name(argv[1], tests, NULL, NULL);
    if (fegetexcept() == traps && !fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT))
        return failed != 0; /* cmocka rounds */
    fprintf(stderr, "the floating-point traps are now %#x, and the flags %#x\n", fegetexcept(),
            fetestexcept(FE_ALL_EXCEPT));
    return 1;
}
