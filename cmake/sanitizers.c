/* Linked into every program of a sanitizer build: what other libraries do is not ours to report. */
#define HOOK __attribute__((visibility("default"), weak))

HOOK const char *__lsan_default_suppressions(void)
{
    return "leak:libpmix.so\n";
}

/* Up to GCC 13 and Clang 16, the runtime misreads a loaded module's thread-local block if it happens to
 * start 16 bytes into a page, and the leak check then crashes. It scans those blocks anyway. */
HOOK const char *__asan_default_options(void)
{
    return "intercept_tls_get_addr=0";
}

HOOK const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}

/* The callbacks that pmix.c's pass_event_on() and rmarun's finish_fence() make end in a jump to unlock one of
 * libevent's mutexes, which then seems to be ours, and never locked. visit_set() learns of UCX's descriptors
 * from the kernel, which is an order that the sanitizer cannot see. */
HOOK const char *__tsan_default_suppressions(void)
{
    return "mutex:^pass_event_on$\n"
           "mutex:^finish_fence$\n"
           "race:^visit_set$\n"
           "called_from_lib:libpmix.so\n"
           "called_from_lib:libevent_core\n"
           "called_from_lib:libevent_pthreads\n";
}
