/* Reads and changes the dynamic linker's tables of loaded objects. */
#include "object.h"

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const Elf64_Phdr *segment_at(const loaded_object *object, const void *address, Elf64_Word type)
{
    for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++)
        if (segment->p_type == type &&
            (uintptr_t)address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return segment;
    return NULL;
}

bool object_holds(const loaded_object *object, const void *address)
{
    return segment_at(object, address, PT_LOAD) != NULL;
}

struct search {
    const void *address;
    int number; /* if there is no address */
    loaded_object *found;
};

static int take_if_wanted(loaded_object *object, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    *search->found = *object;
    return search->address ? object_holds(object, search->address) : search->number-- == 0;
}

bool object_numbered(int number, loaded_object *object)
{
    return dl_iterate_phdr(take_if_wanted, &(struct search){NULL, number, object}) != 0;
}

bool object_at(const void *address, loaded_object *object)
{
    return dl_iterate_phdr(take_if_wanted, &(struct search){address, -1, object}) != 0;
}

void *object_definition(const loaded_object *object, const char *name)
{
    void *library = dlopen(object->dlpi_name, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) return NULL;
    void *address = dlsym(library, name);
    dlclose(library);
    return address && object_holds(object, address) ? address : NULL;
}

static const Elf64_Dyn *dynamic_section(const loaded_object *object)
{
    static const Elf64_Dyn empty = {DT_NULL, {0}};
    for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_DYNAMIC) return (void *)(object->dlpi_addr + segment->p_vaddr);
    return &empty;
}

/* An entry of that section, or 0. */
static uintptr_t dynamic_value(const loaded_object *object, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = dynamic_section(object); entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

/* The loader turns these offsets into addresses only where the section is writable. */
static void *dynamic_table(const loaded_object *object, Elf64_Sxword tag)
{
    uintptr_t value = dynamic_value(object, tag);
    return (void *)(value && value < object->dlpi_addr ? object->dlpi_addr + value : value);
}

bool object_needs(const loaded_object *object, const char *library)
{
    const char *names = dynamic_table(object, DT_STRTAB);
    for (const Elf64_Dyn *entry = dynamic_section(object); entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && strstr(names + entry->d_un.d_val, library)) return true;
    return false;
}

/* Only a hash table tells it. In GNU's, the last symbol ends the chain of the highest bucket. */
static size_t symbol_count(const loaded_object *object)
{
    const Elf64_Word *hash = dynamic_table(object, DT_HASH);
    if (hash) return hash[1];
    if (!(hash = dynamic_table(object, DT_GNU_HASH))) return 0;
    const Elf64_Word *buckets = hash + 4 + 2 * (size_t)hash[2], *chains = buckets + hash[0];
    Elf64_Word last = 0;
    for (const Elf64_Word *bucket = buckets; bucket < chains; bucket++)
        if (*bucket > last) last = *bucket;
    if (!last) return hash[1];
    while (!(chains[last - hash[1]] & 1)) last++;
    return (size_t)last + 1;
}

struct symbols object_symbols(const loaded_object *object)
{
    return (struct symbols){dynamic_table(object, DT_SYMTAB), dynamic_table(object, DT_STRTAB),
                            symbol_count(object)};
}

bool object_next_reference(const loaded_object *object, struct reference *at)
{
    static const Elf64_Sxword TABLES[2][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    do {
        for (; !at->left; at->table++) {
            if (at->table == 2) return false;
            at->symbols =
                (struct symbols){dynamic_table(object, DT_SYMTAB), dynamic_table(object, DT_STRTAB), 0};
            at->entries = dynamic_table(object, TABLES[at->table][0]);
            at->left = at->entries ? dynamic_value(object, TABLES[at->table][1]) / sizeof *at->entries : 0;
        }
    } while (ELF64_R_SYM(at->entries[--at->left].r_info) == STN_UNDEF);
    at->symbol = at->symbols.list + ELF64_R_SYM(at->entries[at->left].r_info);
    at->name = at->symbols.names + at->symbol->st_name;
    at->slot = (void *)(object->dlpi_addr + at->entries[at->left].r_offset);
    return true;
}

void object_overwrite(const loaded_object *object, void *place, const void *value, size_t bytes)
{
    size_t page_bytes = (size_t)getpagesize();
    char *page = (char *)place - (uintptr_t)place % page_bytes;
    const Elf64_Phdr *segment = segment_at(object, place, PT_LOAD);
    int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    /* After relocation, the loader has protected each page whose end lies in PT_GNU_RELRO. */
    bool writable = segment->p_flags & PF_W && !segment_at(object, page + page_bytes - 1, PT_GNU_RELRO);
    if (!writable && mprotect(page, page_bytes, protection | PROT_WRITE) != 0) return;
    memcpy(place, value, bytes);
    if (!writable) (void)mprotect(page, page_bytes, protection);
}

bool object_redirect(const loaded_object *object, const char *name, void (*function)(void))
{
    bool redirected = false;
    for (struct reference call = {0}; object_next_reference(object, &call);) {
        if (strcmp(call.name, name) != 0) continue;
        object_overwrite(object, call.slot, (void *)&function, sizeof function);
        if (memcmp(call.slot, (void *)&function, sizeof function) != 0) return false;
        redirected = true;
    }
    return redirected;
}
