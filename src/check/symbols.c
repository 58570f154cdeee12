/* Reads symbols and line numbers with libdw, which is loaded at first need. */
#include "check/symbols.h"

#ifdef LIBDW_SONAME
#include "runtime/library.h"

#include <elfutils/libdwfl.h>

// clang-format off
#define LIBDW_FUNCTIONS(X)                                                                                  \
    X(dwfl_begin) X(dwfl_report_elf) X(dwfl_report_end) X(dwfl_build_id_find_debuginfo)                     \
    X(dwfl_module_nextcu) X(dwfl_module_addrname) X(dwarf_haspc) X(dwarf_getsrc_die) X(dwarf_linesrc)       \
    X(dwarf_lineno)
// clang-format on

static struct {
    LIBDW_FUNCTIONS(LIBRARY_POINTER)
} dw;

typedef struct open_file {
    uint64_t key;
    Dwfl *session;
    Dwfl_Module *module; /* NULL if it cannot be read */
    UT_hash_handle hh;
} open_file;

static bool load(void)
{
    static const char *const names[] = {LIBDW_FUNCTIONS(LIBRARY_NAME) NULL};
    static int loaded;
    if (!loaded) loaded = library_load(LIBDW_SONAME, names, &dw) == RMA_OK ? 1 : -1;
    return loaded > 0;
}

static Dwfl_Module *module_of(const char *path)
{
    static open_file *files;
    static Dwfl_Callbacks callbacks;
    open_file *found;
    uint64_t key = hash_text(0, path);
    HASH_FIND_WORD(files, key, found);
    if (found) return found->module;
    callbacks.find_debuginfo = dw.dwfl_build_id_find_debuginfo; /* which asks no server */
    Dwfl *session = dw.dwfl_begin(&callbacks);
    Dwfl_Module *module = session ? dw.dwfl_report_elf(session, path, path, -1, 0, true) : NULL;
    if (session) dw.dwfl_report_end(session, NULL, NULL);
    return CHECK_INSERT(files, key, (open_file){.key = key, .session = session, .module = module})->module;
}

/* It goes through the units, since Clang writes no table of their addresses. */
static void look_up(const char *path, uint64_t address, symbol *found)
{
    Dwfl_Module *module = load() ? module_of(path) : NULL;
    if (!module) return;
    const char *function = dw.dwfl_module_addrname(module, address);
    if (function) snprintf(found->function, sizeof found->function, "%s", function);
    Dwarf_Addr bias;
    for (Dwarf_Die *unit = NULL; (unit = dw.dwfl_module_nextcu(module, unit, &bias));) {
        if (dw.dwarf_haspc(unit, address - bias) <= 0) continue;
        Dwarf_Line *line = dw.dwarf_getsrc_die(unit, address - bias);
        const char *file = line ? dw.dwarf_linesrc(line, NULL, NULL) : NULL;
        int number;
        if (!file || dw.dwarf_lineno(line, &number) != 0) continue;
        snprintf(found->place, sizeof found->place, "%s:%d", file, number);
        return;
    }
}
#endif

symbol symbol_at(const char *path, uint64_t address)
{
    symbol found = {.function = "?"};
    snprintf(found.place, sizeof found.place, "%s+%#" PRIx64, path, address);
#ifdef LIBDW_SONAME
    look_up(path, address, &found);
#endif
    return found;
}
