/* rma-mpi: runs a program with the shim for its MPI preloaded. */
#include "family.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <libgen.h>
#include <rma/config.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static const char USAGE[] =
    "Usage: rma-mpi [OPTION...] PROGRAM [ARGUMENT...]\n"
    "Runs an MPI program with its one-sided calls served by librma.\n"
    "\n"
    "Options:\n"
    "      --mpi=FAMILY  use the shim for openmpi, mpich or abi; 'any' chooses when\n"
    "                    the program first calls MPI (default: by the program's\n"
    "                    libraries, else 'any')\n"
    "      --print       print the path of the shim instead of running the program\n"
    "  -h, --help        print this text\n"
    "  -V, --version     print the version\n"
    "\n"
    "Start it in the program's place, on every rank. The exit status is the program's,\n"
    "or 2 for a bad option, 126 if PROGRAM cannot be run and 127 if it is not found.\n"
    "\n"
    "Examples:\n"
    "  mpirun -n 4 rma-mpi ./app\n"
    "\n"
    "  mpirun -n 4 rma-mpi python3 app.py\n";

/* Opens the file that execvp() would run, or returns -1. */
static int open_program(const char *name)
{
    if (strchr(name, '/')) return open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *folders = getenv("PATH");
    for (const char *next = folders ? folders : "/bin:/usr/bin";; next++) {
        char path[PATH_MAX];
        struct stat file;
        int length = (int)strcspn(next, ":");
        (void)snprintf(path, sizeof path, "%.*s%s%s", length, next, length ? "/" : "", name);
        if (access(path, X_OK) == 0 && stat(path, &file) == 0 && S_ISREG(file.st_mode))
            return open(path, O_RDONLY | O_CLOEXEC);
        next += length;
        if (!*next) return -1;
    }
}

static bool read_at(int file, uint64_t offset, void *into, size_t bytes)
{
    return pread(file, into, bytes, (off_t)offset) == (ssize_t)bytes;
}

static bool is_static(int file, const Elf64_Ehdr *header)
{
    Elf64_Phdr segment;
    for (unsigned i = 0; i < header->e_phnum; i++)
        if (!read_at(file, header->e_phoff + i * sizeof segment, &segment, sizeof segment) ||
            segment.p_type == PT_INTERP)
            return false;
    return true;
}

/* The family of the first MPI among the libraries that a dynamic section names, or NULL. */
static const char *family_needed(int file, const Elf64_Ehdr *header, const Elf64_Shdr *dynamic)
{
    Elf64_Shdr strings;
    Elf64_Dyn entry;
    if (!read_at(file, header->e_shoff + dynamic->sh_link * sizeof strings, &strings, sizeof strings))
        return NULL;
    for (uint64_t at = dynamic->sh_offset; read_at(file, at, &entry, sizeof entry) && entry.d_tag != DT_NULL;
         at += sizeof entry) {
        char name[PATH_MAX] = "";
        if (entry.d_tag != DT_NEEDED ||
            pread(file, name, sizeof name - 1, (off_t)(strings.sh_offset + entry.d_un.d_val)) <= 0)
            continue;
        const char *family = family_of_library(name);
        if (family && !*family)
            family_refuse("there is no shim for %s; there are shims for Open MPI 4 and 5 (libmpi.so.40), "
                          "MPICH (libmpi.so.12) and the MPI 5 ABI (libmpi_abi.so)",
                          name);
        if (family) return family;
    }
    return NULL;
}

/* A program that names its MPI gets that shim directly, which saves a jump in every call. */
static const char *family_of_program(const char *name)
{
    const char *family = NULL;
    Elf64_Ehdr header;
    int file = open_program(name);
    if (file < 0) return "any";
    if (read_at(file, 0, &header, sizeof header) && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0) {
        if (header.e_ident[EI_CLASS] != ELFCLASS64) family_refuse("%s is not a 64-bit program", name);
        if (is_static(file, &header))
            family_refuse("%s is linked statically, so no shim can be preloaded; if it only starts the MPI "
                          "program, pass --mpi any",
                          name);
        Elf64_Shdr section;
        for (unsigned i = 0; i < header.e_shnum && !family; i++)
            if (read_at(file, header.e_shoff + i * sizeof section, &section, sizeof section) &&
                section.sh_type == SHT_DYNAMIC)
                family = family_needed(file, &header, &section);
    }
    close(file);
    return family ? family : "any";
}

static void find_shim(const char *family, char path[PATH_MAX])
{
    char self[PATH_MAX];
    char folder[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", self)) family_refuse("cannot find its own file: %s", strerror(errno));
    (void)snprintf(folder, sizeof folder, "%s/lib", dirname(dirname(self)));
    if (!family_shim_path(family, folder, path))
        family_refuse("there is no shim for %s in %s; build librma with that MPI's headers", family, folder);
}

/* What is there already stays in front, so that a profiler sees each call before the shim. */
static void preload(const char *shim)
{
    const char *before = getenv("LD_PRELOAD");
    char *list = NULL;
    char *search = NULL;
    /* The loader splits the list at blanks too, so such a folder goes in the search path instead. */
    if (strchr(shim, ':')) family_refuse("the loader cannot preload from a path with a colon: %s", shim);
    if (strchr(shim, ' ')) {
        const char *others = getenv("LD_LIBRARY_PATH");
        const char *name = strrchr(shim, '/') + 1;
        bool more = others && *others;
        if (asprintf(&search, "%s%s%.*s", more ? others : "", more ? ":" : "", (int)(name - shim), shim) <
                0 ||
            setenv("LD_LIBRARY_PATH", search, 1) != 0)
            family_refuse("out of memory");
        shim = name;
    }
    bool more = before && *before;
    if (asprintf(&list, "%s%s%s", more ? before : "", more ? ":" : "", shim) < 0 ||
        setenv("LD_PRELOAD", list, 1) != 0)
        family_refuse("out of memory");
    free(list);
    free(search);
}

static const char *family_named(const char *text)
{
    static const char *const families[] = {"openmpi", "mpich", "abi", "any"};
    for (size_t i = 0; i < sizeof families / sizeof *families; i++)
        if (strcasecmp(text, families[i]) == 0) return families[i];
    (void)fprintf(stderr, "rma-mpi: --mpi takes openmpi, mpich, abi or any, not '%s'\n", text);
    exit(EXIT_USAGE);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"mpi", required_argument, NULL, 'm'},
                                            {"print", no_argument, NULL, 'p'},
                                            {"version", no_argument, NULL, 'V'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    const char *family = NULL;
    bool print = false;
    for (int option = 0; (option = getopt_long(argc, argv, "+hV", options, NULL)) != -1;) {
        switch (option) {
        case 'm': family = family_named(optarg); break;
        case 'p': print = true; break;
        case 'V': return puts("rma-mpi (librma) " RMA_VERSION) == EOF;
        case 'h': return fputs(USAGE, stdout) == EOF;
        default: (void)fputs(USAGE, stderr); return EXIT_USAGE;
        }
    }
    char **command = argv + optind;
    if (!*command && !(print && family)) {
        (void)fputs(USAGE, stderr);
        return EXIT_USAGE;
    }

    char shim[PATH_MAX];
    find_shim(family ? family : family_of_program(*command), shim);
    if (print) return puts(shim) == EOF;
    preload(shim);
    execvp(*command, command);
    int cause = errno;
    (void)fprintf(stderr, "rma-mpi: cannot run %s: %s\n", *command, strerror(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
