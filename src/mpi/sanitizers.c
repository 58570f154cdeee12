/* ThreadSanitizer sees librma's calls of the C library but not the atomics that order them, so in a program
 * that is built with it they would look like races. It asks for these suppressions when it starts. */

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void)
{
    return "race:librma.so\nrace:librma_mpi_\n";
}
