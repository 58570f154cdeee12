/* Starts the processes of MPI_Comm_spawn under the shim, as their parent runs. */
#include "errors.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A launcher gives children its own environment, not their parent's, and only some hosts have an info key
 * to add to that. So the host is told to start rma-mpi, with the program as its argument. */
struct child {
    char program[PATH_MAX];
    char **arguments; /* of rma-mpi; NULL if the command goes to the host as it is */
    MPI_Info info;    /* if there are arguments: a copy, or MPI_INFO_NULL */
};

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

/* A command that is not found here is left alone, so that the host gives its own error. */
static int child_prepare(struct child *child, const char *command, char *const *arguments, MPI_Info info)
{
    if (!command || !find_program(command, info, child->program)) return MPI_SUCCESS;
    size_t count = 0;
    while (arguments && arguments[count]) count++;
    child->arguments = calloc(count + 2, sizeof *child->arguments);
    TRY(error_unless_allocated(child->arguments));
    child->arguments[0] = child->program;
    for (size_t i = 0; i < count; i++) child->arguments[i + 1] = arguments[i];

    /* Hydra puts the folder of the key "path" before any command, also an absolute one. */
    char path[MPI_MAX_INFO_VAL + 1];
    child->info = MPI_INFO_NULL;
    if (info != MPI_INFO_NULL) TRY(error_from_host(host.Info_dup(info, &child->info)));
    read_key(info, "path", path);
    return *path ? error_from_host(host.Info_delete(child->info, "path")) : MPI_SUCCESS;
}

static void child_clear(struct child *child)
{
    if (child->arguments && child->info != MPI_INFO_NULL) host.Info_free(&child->info);
    free(child->arguments);
}

/* Only the root's commands count; the other ranks may pass anything. */
static bool is_root(int root, MPI_Comm comm)
{
    int rank = 0;
    return comm != MPI_COMM_NULL && host.Comm_rank(comm, &rank) == MPI_SUCCESS && rank == root;
}

EXPORT(int, Comm_spawn,
       (const char *command, char *arguments[], int processes, MPI_Info info, int root, MPI_Comm comm,
        MPI_Comm *children, int codes[]))
{
    host_bind();
    char wrapper[PATH_MAX];
    struct child child = {0};
    if (!is_root(root, comm) || !find_wrapper(wrapper))
        return host.Comm_spawn(command, arguments, processes, info, root, comm, children, codes);
    int code = error_raise_on_comm(comm, "MPI_Comm_spawn", child_prepare(&child, command, arguments, info));
    if (code == MPI_SUCCESS && child.arguments)
        code = host.Comm_spawn(wrapper, child.arguments, processes, child.info, root, comm, children, codes);
    else if (code == MPI_SUCCESS)
        code = host.Comm_spawn(command, arguments, processes, info, root, comm, children, codes);
    child_clear(&child);
    return code;
}

EXPORT(int, Comm_spawn_multiple,
       (int count, char *commands[], char **arguments[], const int processes[], const MPI_Info infos[],
        int root, MPI_Comm comm, MPI_Comm *children, int codes[]))
{
    host_bind();
    char wrapper[PATH_MAX];
    if (!is_root(root, comm) || count <= 0 || !commands || !infos || !find_wrapper(wrapper))
        return host.Comm_spawn_multiple(count, commands, arguments, processes, infos, root, comm, children,
                                        codes);

    char *none[] = {NULL};
    struct child *each = calloc((size_t)count, sizeof *each);
    char **new_commands = calloc((size_t)count, sizeof *new_commands);
    char ***new_arguments = calloc((size_t)count, sizeof *new_arguments);
    MPI_Info *new_infos = calloc((size_t)count, sizeof(MPI_Info));
    int code =
        each && new_commands && new_arguments && new_infos ? MPI_SUCCESS : error_unless_allocated(NULL);
    for (int i = 0; i < count && code == MPI_SUCCESS; i++) {
        char **given = arguments && arguments[i] ? arguments[i] : none;
        code = child_prepare(&each[i], commands[i], given, infos[i]);
        new_commands[i] = each[i].arguments ? wrapper : commands[i];
        new_arguments[i] = each[i].arguments ? each[i].arguments : given;
        new_infos[i] = each[i].arguments ? each[i].info : infos[i];
    }
    code = code == MPI_SUCCESS ? host.Comm_spawn_multiple(count, new_commands, new_arguments, processes,
                                                          new_infos, root, comm, children, codes)
                               : error_raise_on_comm(comm, "MPI_Comm_spawn_multiple", code);
    for (int i = 0; each && i < count; i++) child_clear(&each[i]);
    free(each);
    free(new_commands);
    free(new_arguments);
    free(new_infos);
    return code;
}
