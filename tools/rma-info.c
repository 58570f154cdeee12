/* rma-info: prints the library's facts, as text or as JSON. */
#include <err.h>
#include <getopt.h>
#include <jansson.h>
#include <rma/info.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, DEPTH_MAX = 8, NAME_TEXT = 64, VALUE_COLUMN = 26 };

static const char usage[] = "Usage: rma-info [OPTION...] [SECTION...]\n"
                            "Describes this librma and what it can do on this machine.\n"
                            "\n"
                            "Sections (all by default):\n"
                            "  build       version, compiler and features\n"
                            "  transports  each one's capability flags, or why it is unavailable,\n"
                            "              and the network that a job would take\n"
                            "  ops         the ops that each element type has\n"
                            "  settings    the RMA_* variables with their present values\n"
                            "  cuda        whether device pointers can be used, or why not\n"
                            "\n"
                            "Options:\n"
                            "  -j, --json     print one JSON object\n"
                            "  -h, --help     print this text\n"
                            "  -V, --version  print the version\n";

typedef struct printer {
    char open[DEPTH_MAX][NAME_TEXT]; /* the headings that the latest fact stood under */
    bool in_row;
} printer;

static void end_row(printer *state)
{
    if (state->in_row) putchar('\n');
    state->in_row = false;
}

static void print_label(int depth, const char *name)
{
    printf("%*s%-*s", 2 * depth, "", VALUE_COLUMN - 2 * depth, name);
}

/* The tree is indented, but for the op table, which has a row for each type. */
static void print_fact(const rma_fact *fact, void *argument)
{
    printer *state = argument;
    const bool table = strcmp(fact->path[0], "ops") == 0;
    int depth = 0;
    for (bool fresh = false; fact->path[depth + 1] && depth < DEPTH_MAX - 1; depth++) {
        const char *heading = fact->path[depth];
        fresh |= strcmp(state->open[depth], heading) != 0;
        if (!fresh) continue;
        end_row(state);
        if (depth == 0 && state->open[0][0]) putchar('\n');
        state->in_row = table && !fact->path[depth + 2];
        if (state->in_row)
            print_label(depth, heading);
        else
            printf("%*s%s\n", 2 * depth, "", heading);
        snprintf(state->open[depth], NAME_TEXT, "%s", heading);
    }
    state->open[depth][0] = '\0';

    const char *name = fact->path[depth];
    if (table) {
        printf(" %-*s", (int)strlen(name), fact->number ? name : "-");
        return;
    }
    print_label(depth, name);
    if (fact->help)
        printf(" %-7s (%s)\n", fact->text, fact->help);
    else
        printf(" %s\n", fact->text);
}

/* JSON is UTF-8, and the environment need not be. */
static json_t *text_to_json(const char *text)
{
    json_t *value = json_string(text);
    char *plain = value ? NULL : strdup(text);
    if (!plain) return value;
    for (char *letter = plain; *letter; letter++)
        if ((unsigned char)*letter > 127) *letter = '?';
    value = json_string(plain);
    free(plain);
    return value;
}

static void store_fact(const rma_fact *fact, void *root)
{
    json_t *branch = root;
    const char *const *name = fact->path;
    for (; name[1]; name++) {
        if (!json_object_get(branch, *name)) json_object_set_new(branch, *name, json_object());
        branch = json_object_get(branch, *name);
    }
    json_t *value = fact->kind == RMA_FACT_FLAG     ? json_boolean(fact->number)
                    : fact->kind == RMA_FACT_NUMBER ? json_integer(fact->number)
                                                    : text_to_json(fact->text);
    if (json_object_set_new(branch, *name, value) != 0) errx(EXIT_FAILURE, "cannot put %s into JSON", *name);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'V'},
                                            {0}};
    bool as_json = false;
    for (int option; (option = getopt_long(argc, argv, "jhV", options, NULL)) != -1;) {
        switch (option) {
        case 'j': as_json = true; break;
        case 'h': fputs(usage, stdout); return EXIT_SUCCESS;
        case 'V': printf("rma-info (librma) %s\n", rma_version()); return EXIT_SUCCESS;
        default: errx(EXIT_USAGE, "see rma-info --help");
        }
    }

    json_t *root = json_object();
    printer state = {0};
    rma_status status;
    char **section = argv + optind; /* NULL if none is named, which means all */
    do {
        status =
            as_json ? rma_info_walk(*section, store_fact, root) : rma_info_walk(*section, print_fact, &state);
    } while (status == RMA_OK && *section && *++section);
    end_row(&state);
    if (as_json && status == RMA_OK) {
        json_dumpf(root, stdout, JSON_INDENT(2));
        putchar('\n');
    }
    json_decref(root);
    if (fflush(stdout) != 0 || ferror(stdout)) err(EXIT_FAILURE, "cannot write");
    if (status != RMA_OK) errx(status == RMA_ERR_ARG ? EXIT_USAGE : EXIT_FAILURE, "%s", rma_last_error());
    return EXIT_SUCCESS;
}
