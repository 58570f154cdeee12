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
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static const char USAGE[] =
    "Usage: rma-mpi [OPTION...] PROGRAM [ARGUMENT...]\n"
    "Runs an MPI program with its one-sided calls served by librma.\n"
    "\n"
    "Options:\n"
    "      --check       find the program's own one-sided faults, as RMA_CHECK=on does\n"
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

/* A program's file, mapped. */
struct image {
    const char *bytes;
    size_t size;
};

/* Copies entry `index` of the table at `offset`, and returns whether the file has it. */
static bool read_entry(struct image image, uint64_t offset, uint64_t index, void *into, size_t bytes)
{
    if (offset > image.size || index >= (image.size - offset) / bytes) return false;
    memcpy(into, image.bytes + offset + index * bytes, bytes);
    return true;
}

static const char *string_at(struct image image, const Elf64_Shdr *strings, uint64_t offset)
{
    uint64_t at = strings->sh_offset + offset;
    return at < image.size && memchr(image.bytes + at, 0, image.size - at) ? image.bytes + at : "";
}

static bool is_static(struct image image, const Elf64_Ehdr *header)
{
    Elf64_Phdr segment;
    for (unsigned i = 0; i < header->e_phnum; i++)
        if (!read_entry(image, header->e_phoff, i, &segment, sizeof segment) || segment.p_type == PT_INTERP)
            return false;
    return true;
}

/* The family of the first MPI among the libraries that a dynamic section names, or NULL. */
static const char *family_needed(struct image image, const Elf64_Shdr *dynamic, const Elf64_Shdr *strings)
{
    const char *family = NULL;
    Elf64_Dyn entry;
    for (size_t i = 0;
         !family && read_entry(image, dynamic->sh_offset, i, &entry, sizeof entry) && entry.d_tag != DT_NULL;
         i++)
        if (entry.d_tag == DT_NEEDED) family = family_of_library(string_at(image, strings, entry.d_un.d_val));
    return family;
}

static bool defines_mpi(struct image image, const Elf64_Shdr *table, const Elf64_Shdr *strings)
{
    Elf64_Sym symbol;
    for (size_t i = 0;
         i < table->sh_size / sizeof symbol && read_entry(image, table->sh_offset, i, &symbol, sizeof symbol);
         i++)
        if (symbol.st_shndx != SHN_UNDEF &&
            strcmp(string_at(image, strings, symbol.st_name), "PMPI_Init") == 0)
            return true;
    return false;
}

static const char *unserved(const char *name, const char *why)
{
    (void)fprintf(stderr, WITHOUT_LIBRMA "%s %s\n", name, why);
    return NULL;
}

static const char *family_of_image(struct image image, const char *name)
{
    Elf64_Ehdr header;
    Elf64_Shdr section;
    Elf64_Shdr strings;
    if (!read_entry(image, 0, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return "any";
    if (header.e_ident[EI_CLASS] != ELFCLASS64) return unserved(name, "is not a 64-bit program");
    if (is_static(image, &header))
        return unserved(name, "is linked statically; if it only starts the MPI program, pass --mpi any");
    /* The dynamic section comes before the table of all symbols. */
    for (unsigned i = 0; i < header.e_shnum && read_entry(image, header.e_shoff, i, &section, sizeof section);
         i++) {
        if (!read_entry(image, header.e_shoff, section.sh_link, &strings, sizeof strings)) continue;
        const char *family = section.sh_type == SHT_DYNAMIC ? family_needed(image, &section, &strings) : NULL;
        if (family) return *family ? family : "any";
        if (section.sh_type == SHT_SYMTAB && defines_mpi(image, &section, &strings))
            return unserved(name, "has its MPI linked statically");
    }
    return "any";
}

/* A program that names its MPI gets that shim directly, which saves a call in every call. NULL, after a line
 * that says why, if no shim can be loaded into it. */
static const char *family_of_program(const char *name)
{
    struct stat status;
    int file = open_program(name);
    if (file < 0) return "any";
    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED) return "any";
    const char *family = family_of_image((struct image){bytes, size}, name);
    munmap(bytes, size);
    return family;
}

/* For a family that was only guessed, the stand-in does: it leaves the calls to the MPI, and says so. */
static void find_shim(const char *family, bool guessed, char path[PATH_MAX])
{
    char self[PATH_MAX];
    char folder[2 * PATH_MAX];
    if (!realpath((const char *)getauxval(AT_EXECFN), self))
        family_refuse("cannot find its own file: %s", strerror(errno));
    (void)snprintf(folder, sizeof folder, "%s/lib", dirname(dirname(self)));
    if (!family_shim_path(family, folder, path) && !(guessed && family_shim_path("any", folder, path)))
        family_refuse("there is no shim for %s in %s; build librma with that MPI's headers", family, folder);
}

/* Sets a variable to two lists joined by a colon. Either may be NULL or empty. */
static void set_joined(const char *variable, const char *first, const char *second)
{
    char *list = NULL;
    first = first ? first : "";
    second = second ? second : "";
    if (asprintf(&list, "%s%s%s", first, *first && *second ? ":" : "", second) < 0 ||
        setenv(variable, list, 1) != 0)
        family_refuse("out of memory");
    free(list);
}

/* What is there already stays in front. */
static void preload(char *shim)
{
    /* The loader splits the list at blanks too, so such a folder goes in the search path instead. */
    if (strchr(shim, ':')) family_refuse("the loader cannot preload from a path with a colon: %s", shim);
    if (strchr(shim, ' ')) {
        char *slash = strrchr(shim, '/');
        *slash = '\0';
        set_joined("LD_LIBRARY_PATH", getenv("LD_LIBRARY_PATH"), shim);
        shim = slash + 1;
    }
    set_joined("LD_PRELOAD", getenv("LD_PRELOAD"), shim);
    /* AddressSanitizer refuses to start behind any library, lest that hide its malloc. A shim has none. */
    set_joined("ASAN_OPTIONS", "verify_asan_link_order=0", getenv("ASAN_OPTIONS"));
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
    static const struct option options[] = {
        {"mpi", required_argument, NULL, 'm'}, {"check", no_argument, NULL, 'c'},
        {"print", no_argument, NULL, 'p'},     {"version", no_argument, NULL, 'V'},
        {"help", no_argument, NULL, 'h'},      {NULL, 0, NULL, 0}};
    const char *family = NULL;
    bool print = false;
    for (int option = 0; (option = getopt_long(argc, argv, "+hV", options, NULL)) != -1;) {
        switch (option) {
        case 'm': family = family_named(optarg); break;
        case 'c': set_joined("RMA_CHECK", "on", NULL); break;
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

    char shim[PATH_MAX] = "";
    bool guessed = !family;
    if (guessed) family = family_of_program(*command);
    if (family) find_shim(family, guessed, shim);
    if (print) return puts(shim) == EOF;
    if (family) preload(shim);
    execvp(*command, command);
    int cause = errno;
    (void)fprintf(stderr, "rma-mpi: cannot run %s: %s\n", *command, strerror(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
