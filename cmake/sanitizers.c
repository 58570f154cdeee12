/* Linked into every program of a sanitizer build: what other libraries do is not ours to report. */
#define HOOK __attribute__((visibility("default"), weak))

HOOK const char *__lsan_default_suppressions(void)
{
    return "leak:libpmix.so\n";
}

HOOK const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}

HOOK const char *__tsan_default_suppressions(void)
{
    return "called_from_lib:libpmix.so\n"
           "called_from_lib:libevent_core\n"
           "called_from_lib:libevent_pthreads\n";
}
