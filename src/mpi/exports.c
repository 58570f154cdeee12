/* A shim stands in front of every library of the program, but must act as if it were the host. So when it is
 * loaded it withdraws three kinds of name:
 *
 *   - a call that a PMPI tool behind it wraps, which then reaches the shim by its PMPI_ name;
 *   - a call that the host lacks, which a program that probes by dlsym or a weak symbol then does not find;
 *   - every call, if the host is not one that it serves, or the program uses windows in a way that only
 *     the host can.
 *
 * To withdraw a name is to hide its symbol from later look-ups, and to rebind what is bound to it already. */
#include "exports.h"
#include "../linker/object.h"
#include "family.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char anchor; /* an address in this library */

void *exports_next(const char *name)
{
    loaded_object object;
    void *address = NULL;
    bool behind = false;
    for (int i = 0; !address && object_numbered(i, &object); i++) {
        bool is_shim = strncmp(basename(object.dlpi_name), "librma_mpi_", strlen("librma_mpi_")) == 0;
        if (behind && !is_shim) address = object_definition(&object, name);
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

static enum wrapper wrapper_of(const char *name, const void *address)
{
    char twin[64]; /* the call's PMPI name */
    loaded_object object;
    if (strncasecmp(name, "mpi", 3) != 0 || strncmp(name, "MPII_", 5) == 0 || !object_at(address, &object))
        return NO_WRAPPER;
    size_t length = (size_t)snprintf(twin, sizeof twin, "%c%s", *name == 'M' ? 'P' : 'p', name);
    if (object_definition(&object, twin) || object_definition(&object, "PMPI_Comm_rank")) return NO_WRAPPER;
    while (twin[length - 1] == '_') length--; /* a Fortran wrapper may go on in C */
    bool has_dlsym = false;
    for (struct reference import = {0}; object_next_reference(&object, &import);) {
        if (strncasecmp(import.name, twin, length) == 0) return BY_PMPI;
        has_dlsym |= strcmp(import.name, "dlsym") == 0;
    }
    return has_dlsym ? BY_LOOKUP : BY_PMPI;
}

bool exports_is_wrapper(const char *name, const void *address)
{
    return wrapper_of(name, address) == BY_PMPI;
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

static bool is_required(const struct reference *reference)
{
    return reference->symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(reference->symbol->st_info) != STB_WEAK;
}

struct withdrawal {
    Elf64_Sym *symbol;
    const char *name;
    void *ours, *next;
    bool needed; /* nothing else defines it, and some object cannot do without it */
};

/* Goes through all references to the names: first to see which are needed, and then to rebind the others. */
static void visit_references(struct withdrawal *list, size_t count, bool rebind)
{
    loaded_object object;
    for (int i = 0; count && object_numbered(i, &object); i++) {
        for (struct reference at = {0}; object_next_reference(&object, &at);) {
            /* Each name begins with MPI, PMPI or OMPI, in either case. */
            if (!*at.name || (strncasecmp(at.name, "mpi", 3) != 0 && strncasecmp(at.name + 1, "mpi", 3) != 0))
                continue;
            for (struct withdrawal *call = list; call < list + count; call++) {
                if (strcmp(at.name, call->name) != 0) continue;
                call->needed |= !call->next && is_required(&at);
                if (rebind && !call->needed && memcmp(at.slot, &call->ours, sizeof(void *)) == 0)
                    object_overwrite(&object, at.slot, &call->next, sizeof(void *));
            }
        }
    }
}

static void withdraw(const loaded_object *self, bool everything)
{
    struct symbols symbols = object_symbols(self);
    struct withdrawal *list = calloc(symbols.count, sizeof *list);
    size_t count = 0;
    for (Elf64_Sym *symbol = symbols.list; list && symbol < symbols.list + symbols.count; symbol++) {
        if (!is_export(symbol)) continue;
        const char *name = symbols.names + symbol->st_name;
        void *next = dlsym(RTLD_NEXT, name);
        if (everything || (next ? exports_is_wrapper(name, next) : is_c_name(name)))
            list[count++] =
                (struct withdrawal){symbol, name, (void *)(self->dlpi_addr + symbol->st_value), next, false};
    }
    visit_references(list, count, false);
    visit_references(list, count, true);
    const unsigned char local = ELF64_ST_INFO(STB_LOCAL, STT_FUNC);
    for (size_t i = 0; i < count; i++)
        if (!list[i].needed) object_overwrite(self, &list[i].symbol->st_info, &local, sizeof local);
    free(list);
}

/* Bull's notified access, and the callbacks of the C++ bindings, reach into the host's own windows. */
static bool is_host_only(const struct reference *call)
{
    const char *name = call->name;
    if (strcmp(name, "_ZN3MPI23ERRORS_THROW_EXCEPTIONSE") == 0)
        return true; /* a program may hold a copy of it */
    return is_required(call) &&
           (strncasecmp(name, "mpix_", 5) == 0 || strncmp(name, "_ZN3MPI3Win", 11) == 0) &&
           fnmatch("@(mpix_win_@(allocate|wait|test)_notify|_ZN3MPI3Win*Create_@(keyval|errhandler))*", name,
                   FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* Whether the program or one of its tools would hand the shim's windows to the host. If so, says it. */
static bool needs_host_windows(const loaded_object *self)
{
    loaded_object object;
    for (int i = 0; object_numbered(i, &object); i++) {
        bool is_binding = strncmp(basename(object.dlpi_name), "libmpi", 6) == 0;
        for (struct reference call = {0}; !is_binding && object_next_reference(&object, &call);)
            if (is_host_only(&call)) {
                (void)fprintf(stderr,
                              WITHOUT_LIBRMA "the program uses %s, which needs the host's own windows\n",
                              call.name);
                return true;
            }
    }
    struct symbols symbols = object_symbols(self);
    for (size_t i = 0; i < symbols.count; i++) {
        const char *call = symbols.names + symbols.list[i].st_name;
        void *next = is_export(&symbols.list[i]) && is_c_name(call) ? dlsym(RTLD_NEXT, call) : NULL;
        if (next && wrapper_of(call, next) == BY_LOOKUP && object_at(next, &object)) {
            (void)fprintf(stderr,
                          WITHOUT_LIBRMA "%s wraps %s without PMPI; name it in LD_PRELOAD to have both\n",
                          object.dlpi_name, call);
            return true;
        }
    }
    return false;
}

void exports_withdraw(const char *family)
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
