/* A shim stands in front of every library of the program, but must act as if it were the host. So when it is
 * loaded it withdraws three kinds of name:
 *
 *   - a call that a PMPI tool behind it wraps, which then reaches the shim by its PMPI_ name;
 *   - a call that the host lacks, which a program that probes by dlsym or a weak symbol then does not find;
 *   - every call, if the host is not one that it serves, or the program uses windows in a way that only the
 * host can.
 *
 * To withdraw a name is to hide its symbol from later look-ups, and to rebind what is bound to it already. */
#include "exports.h"
#include "family.h"
#include "object.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char anchor; /* an address in this library */

void *exports_next(const char *name)
{
    Dl_info info;
    struct link_map *map = NULL;
    loaded_object object;
    void *address = NULL;
    if (!dladdr1(&anchor, &info, (void **)&map, RTLD_DL_LINKMAP)) return NULL;
    while (map->l_prev) map = map->l_prev;
    for (bool behind = false; map && !address; map = map->l_next) {
        bool is_shim = strncmp(basename(map->l_name), "librma_mpi_", strlen("librma_mpi_")) == 0;
        if (behind && !is_shim && object_at(map->l_ld, &object)) address = object_definition(&object, name);
        behind |= is_shim;
    }
    return address;
}

/* How the definition of a call that lies behind the shim goes on. */
enum wrapper {
    NO_WRAPPER, /* the host and its Fortran bindings, which define both names of a call */
    BY_PMPI,
    BY_LOOKUP, /* by dlsym(RTLD_NEXT), which from there finds the host and never the shim */
};

struct imports {
    char twin[64]; /* the call's PMPI name */
    bool has_twin, has_dlsym;
};

static void note_import(const struct reference *reference, void *argument)
{
    struct imports *imports = argument;
    size_t length = strlen(imports->twin);
    while (imports->twin[length - 1] == '_') length--; /* a Fortran wrapper may go on in C */
    imports->has_twin |= strncasecmp(reference->name, imports->twin, length) == 0;
    imports->has_dlsym |= strcmp(reference->name, "dlsym") == 0;
}

static enum wrapper wrapper_of(const char *name, const void *address)
{
    struct imports imports = {0};
    loaded_object object;
    if (strncasecmp(name, "mpi", 3) != 0 || strncmp(name, "MPII_", 5) == 0 || !object_at(address, &object))
        return NO_WRAPPER;
    (void)snprintf(imports.twin, sizeof imports.twin, "%c%s", *name == 'M' ? 'P' : 'p', name);
    if (object_definition(&object, imports.twin) || object_definition(&object, "PMPI_Comm_rank"))
        return NO_WRAPPER;
    object_each_reference(&object, note_import, &imports);
    return imports.has_dlsym && !imports.has_twin ? BY_LOOKUP : BY_PMPI;
}

bool exports_is_wrapper(const char *name, const void *address)
{
    return wrapper_of(name, address) == BY_PMPI;
}

struct withdrawal {
    Elf64_Sym *symbol;
    const char *name;
    void *ours, *next;
    bool needed; /* nothing else defines it, and some object cannot do without it */
};

struct withdrawals {
    struct withdrawal *list;
    size_t count;
    void (*step)(const struct reference *, struct withdrawal *);
};

static void note_need(const struct reference *reference, struct withdrawal *withdrawal)
{
    withdrawal->needed |= !withdrawal->next && reference->symbol->st_shndx == SHN_UNDEF &&
                          ELF64_ST_BIND(reference->symbol->st_info) != STB_WEAK;
}

static void rebind(const struct reference *reference, struct withdrawal *withdrawal)
{
    if (!withdrawal->needed && memcmp(reference->slot, &withdrawal->ours, sizeof(void *)) == 0)
        object_overwrite(reference->object, reference->slot, &withdrawal->next, sizeof(void *));
}

static void step_if_withdrawn(const struct reference *reference, void *argument)
{
    const struct withdrawals *all = argument;
    /* Each name begins with MPI, PMPI or OMPI, in either case. */
    if (!*reference->name ||
        (strncasecmp(reference->name, "mpi", 3) != 0 && strncasecmp(reference->name + 1, "mpi", 3) != 0))
        return;
    for (size_t i = 0; i < all->count; i++)
        if (strcmp(reference->name, all->list[i].name) == 0) all->step(reference, &all->list[i]);
}

static int step_through_object(loaded_object *object, size_t size, void *all)
{
    (void)size;
    object_each_reference(object, step_if_withdrawn, all);
    return 0;
}

/* Fortran's names are in one case, and their library may be loaded later. */
static bool is_c_name(const char *name)
{
    return strstr(name, "MPI") && strpbrk(name, "abcdefghijklmnopqrstuvwxyz");
}

static bool is_export(const Elf64_Sym *symbol)
{
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
}

static void withdraw(const loaded_object *self, bool everything)
{
    size_t count = 0;
    Elf64_Sym *symbols = object_symbols(self, &count);
    struct withdrawals all = {.list = count ? calloc(count, sizeof *all.list) : NULL};
    for (size_t i = 0; all.list && i < count; i++) {
        if (!is_export(&symbols[i])) continue;
        const char *name = object_symbol_name(self, &symbols[i]);
        void *next = dlsym(RTLD_NEXT, name);
        if (everything || (next ? exports_is_wrapper(name, next) : is_c_name(name)))
            all.list[all.count++] = (struct withdrawal){
                &symbols[i], name, (void *)(self->dlpi_addr + symbols[i].st_value), next, false};
    }
    all.step = note_need;
    if (all.count) dl_iterate_phdr(step_through_object, &all);
    all.step = rebind;
    if (all.count) dl_iterate_phdr(step_through_object, &all);
    const unsigned char local = ELF64_ST_INFO(STB_LOCAL, STT_FUNC);
    for (size_t i = 0; i < all.count; i++)
        if (!all.list[i].needed) object_overwrite(self, &all.list[i].symbol->st_info, &local, sizeof local);
    free(all.list);
}

/* Intel MPI's notified access, and the callbacks of the C++ bindings, reach into the host's own windows. */
static void note_host_only_call(const struct reference *reference, void *found)
{
    const char *name = reference->name;
    if (reference->symbol->st_shndx != SHN_UNDEF || ELF64_ST_BIND(reference->symbol->st_info) == STB_WEAK ||
        (strncasecmp(name, "mpix_", 5) != 0 && strncmp(name, "_ZN3MPI3Win", 11) != 0))
        return;
    if (fnmatch("@(mpix_*_notify|_ZN3MPI3Win*Create_@(keyval|errhandler))*", name,
                FNM_EXTMATCH | FNM_CASEFOLD) == 0)
        *(const char **)found = name;
}

static int look_for_host_only_call(loaded_object *object, size_t size, void *found)
{
    (void)size;
    bool is_binding = strncmp(basename(object->dlpi_name), "libmpi", 6) == 0;
    if (!is_binding) object_each_reference(object, note_host_only_call, found);
    return 0;
}

/* Whether the program or one of its tools would hand the shim's windows to the host. If so, says it. */
static bool needs_host_windows(const loaded_object *self)
{
    const char *call = NULL;
    dl_iterate_phdr(look_for_host_only_call, &call);
    if (call) {
        (void)fprintf(stderr, WITHOUT_LIBRMA "the program calls %s, which needs the host's own windows\n",
                      call);
        return true;
    }
    size_t count = 0;
    const Elf64_Sym *symbols = object_symbols(self, &count);
    for (size_t i = 0; i < count; i++) {
        loaded_object tool;
        call = object_symbol_name(self, &symbols[i]);
        void *next = is_export(&symbols[i]) && is_c_name(call) ? dlsym(RTLD_NEXT, call) : NULL;
        if (!next || wrapper_of(call, next) != BY_LOOKUP || !object_at(next, &tool)) continue;
        (void)fprintf(stderr, WITHOUT_LIBRMA "%s wraps %s without PMPI; name it in LD_PRELOAD to have both\n",
                      tool.dlpi_name, call);
        return true;
    }
    return false;
}

void exports_settle(const char *family)
{
    char library[PATH_MAX];
    char shim[PATH_MAX];
    loaded_object self;
    const char *loaded = family_loaded(library);
    if (!loaded || !object_at(&anchor, &self)) return;
    bool served = family ? strcmp(loaded, family) == 0 : family_shim_beside(loaded, shim);
    if (!served) family_explain_unserved(library, loaded, family);
    /* A shim that was opened after its host stands in front of nothing. */
    if (!served || dlsym(RTLD_NEXT, "PMPI_Init")) withdraw(&self, !served || needs_host_windows(&self));
    (void)dlerror(); /* a failed look-up is not the program's error to find */
}
