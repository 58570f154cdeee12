/* Finds the executable's variables and constants in its program headers. */
#include "executable.h"

#include "../linker/object.h"

#include <dlfcn.h>

/* The executable's program headers. */
static const ElfW(Phdr) * headers, *headers_end;
static uintptr_t load_address;
static span sealed;

static span span_of(const ElfW(Phdr) * header)
{
    uintptr_t low = load_address + header->p_vaddr;
    return (span){low, low + header->p_memsz};
}

static int read_headers(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    headers = object->dlpi_phdr;
    headers_end = headers + object->dlpi_phnum;
    load_address = object->dlpi_addr;
    for (const ElfW(Phdr) *header = headers; header < headers_end; header++)
        if (header->p_type == PT_GNU_RELRO) sealed = span_of(header);
    return 1; /* the executable comes first */
}

span executable_writable(int index)
{
    for (const ElfW(Phdr) *header = headers; header < headers_end; header++) {
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_W)) continue;
        span all = span_of(header);
        span before = {all.low, all.high < sealed.low ? all.high : sealed.low};
        span after = {all.low > sealed.high ? all.low : sealed.high, all.high};
        if (before.low < before.high && !index--) return before;
        if (after.low < after.high && !index--) return after;
    }
    return (span){0, 0};
}

int executable_read(void)
{
    dl_iterate_phdr(read_headers, NULL);
    int count = 1;
    while (executable_writable(count).high) count++;
    return count;
}

bool executable_may_be_shared(void)
{
    for (const ElfW(Phdr) *header = headers; header < headers_end; header++)
        if (header->p_type == PT_LOAD && (header->p_flags & PF_W) && (header->p_flags & PF_X)) return false;
    loaded_object program;
    return object_numbered(0, &program) && object_needs(&program, "librma-shmem.so") &&
           !executable_is_constant(dlsym(RTLD_DEFAULT, "malloc"), 1);
}

span executable_relocated(void)
{
    return sealed;
}

bool executable_is_constant(const void *address, size_t bytes)
{
    uintptr_t low = (uintptr_t)address;
    for (const ElfW(Phdr) *header = headers; header < headers_end; header++) {
        span all = span_of(header);
        if (header->p_type == PT_LOAD && !(header->p_flags & PF_W) && low >= all.low && low < all.high)
            return bytes <= all.high - low;
    }
    return false;
}
