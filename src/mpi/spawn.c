/* Starts the processes of MPI_Comm_spawn under the shim, as their parent runs.
 *
 * A launcher gives children its own environment, not their parent's, and only some hosts have an info key
 * to add to that. So the host is told to start rma-mpi, with the program as its argument. */
#include "errors.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static bool can_run(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

static bool find_wrapper(char path[PATH_MAX])
{
    char shim[PATH_MAX];
    Dl_info library = {0};
    return dladdr(&host, &library) && realpath(library.dli_fname, shim) &&
           snprintf(path, PATH_MAX, "%s/bin/rma-mpi", dirname(dirname(shim))) < PATH_MAX && can_run(path);
}

/* Empty if the key is not set. */
static void read_key(MPI_Info info, const char *key, char value[MPI_MAX_INFO_VAL + 1])
{
    int found = 0;
    if (info != MPI_INFO_NULL) host.Info_get(info, key, MPI_MAX_INFO_VAL, value, &found);
    if (!found) *value = '\0';
}

/* `folders` has colons between them, and relative ones count from `start`, which is absolute. */
static bool search(const char *start, const char *folders, const char *command, char path[PATH_MAX])
{
    for (const char *next = folders; next && *next; next += *next == ':') {
        int length = (int)strcspn(next, ":");
        if (snprintf(path, PATH_MAX, "%s/%.*s/%s", *next == '/' ? "" : start, length, next, command) <
                PATH_MAX &&
            can_run(path))
            return true;
        next += length;
    }
    return false;
}

/* Looks wherever a host would. */
static bool find_program(const char *command, MPI_Info info, char path[PATH_MAX])
{
    char value[MPI_MAX_INFO_VAL + 1];
    char start[PATH_MAX];
    if (*command == '/') return snprintf(path, PATH_MAX, "%s", command) < PATH_MAX && can_run(path);
    read_key(info, "wdir", value);
    if (!realpath(*value ? value : ".", start)) return false;
    read_key(info, "path", value);
    if (!strchr(command, '/') &&
        (search(start, value, command, path) || search(start, getenv("PATH"), command, path)))
        return true;
    return search(start, ".", command, path) || (realpath(".", start) && search(start, ".", command, path));
}

/* Replaces a command's arguments by those of rma-mpi, in one block from malloc(), and perhaps its info. */
static int wrap(const char *program, char ***arguments, MPI_Info *info)
{
    size_t count = 0;
    while ((*arguments)[count]) count++;
    char **list = malloc((count + 2) * sizeof *list + strlen(program) + 1);
    TRY(error_unless_allocated(list));
    list[0] = memcpy(list + count + 2, program, strlen(program) + 1);
    memcpy(list + 1, *arguments, (count + 1) * sizeof *list);
    *arguments = list;

    /* Hydra puts the folder of the key "path" before any command, also an absolute one. */
    char path[MPI_MAX_INFO_VAL + 1];
    read_key(*info, "path", path);
    if (!*path) return MPI_SUCCESS;
    TRY(error_from_host(host.Info_dup(*info, info)));
    return error_from_host(host.Info_delete(*info, "path"));
}

/* Only the root's commands count; the other ranks may pass anything. */
static bool is_root(int root, MPI_Comm comm)
{
    int rank = 0;
    return comm != MPI_COMM_NULL && host.Comm_rank(comm, &rank) == MPI_SUCCESS && rank == root;
}

/* Either call, in the terms of MPI_Comm_spawn_multiple. A command that is not found here is left alone, so
 * that the host gives its own error. */
static int spawn(bool single, int count, char *commands[], char **arguments[], const int processes[],
                 const MPI_Info infos[], int root, MPI_Comm comm, MPI_Comm *children, int codes[])
{
    char wrapper[PATH_MAX];
    char program[PATH_MAX];
    char *none[] = {NULL};
    host_bind();
    bool wraps = is_root(root, comm) && count > 0 && commands && infos && find_wrapper(wrapper);
    char **new_commands = wraps ? calloc((size_t)count, 2 * sizeof(void *) + sizeof(MPI_Info)) : commands;
    int code = wraps ? error_unless_allocated(new_commands) : MPI_SUCCESS;
    char ***new_arguments = wraps && new_commands ? (char ***)(new_commands + count) : arguments;
    MPI_Info *new_infos = wraps && new_commands ? (MPI_Info *)(new_arguments + count) : (MPI_Info *)infos;
    int made = 0;
    for (; wraps && made < count && code == MPI_SUCCESS; made++) {
        char **given = new_arguments[made] = arguments && arguments[made] ? arguments[made] : none;
        new_infos[made] = infos[made];
        if (commands[made] && find_program(commands[made], infos[made], program))
            code = wrap(program, &new_arguments[made], &new_infos[made]);
        new_commands[made] = new_arguments[made] == given ? commands[made] : wrapper;
    }
    if (code != MPI_SUCCESS)
        error_raise_on_comm(comm, single ? "MPI_Comm_spawn" : "MPI_Comm_spawn_multiple", code);
    else if (single)
        code = host.Comm_spawn(*new_commands, *new_arguments, *processes, *new_infos, root, comm, children,
                               codes);
    else
        code = host.Comm_spawn_multiple(count, new_commands, new_arguments, processes, new_infos, root, comm,
                                        children, codes);
    for (int i = 0; i < made; i++) {
        if (new_commands[i] == wrapper) free(new_arguments[i]);
        if (new_infos[i] != infos[i]) host.Info_free(&new_infos[i]);
    }
    if (wraps) free(new_commands);
    return code;
}

EXPORT(int, Comm_spawn,
       (const char *command, char *arguments[], int processes, MPI_Info info, int root, MPI_Comm comm,
        MPI_Comm *children, int codes[]))
{
    return spawn(true, 1, (char **)&command, &arguments, &processes, &info, root, comm, children, codes);
}

EXPORT(int, Comm_spawn_multiple,
       (int count, char *commands[], char **arguments[], const int processes[], const MPI_Info infos[],
        int root, MPI_Comm comm, MPI_Comm *children, int codes[]))
{
    return spawn(false, count, commands, arguments, processes, infos, root, comm, children, codes);
}
