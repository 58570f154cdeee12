/* Parses and prints the settings, and notices mistyped ones. */
#include "runtime/settings.h"

#include "base/error.h"

#include <ctype.h>
#include <pthread.h>
#include <strings.h>
#include <unistd.h>

#define PREFIX "RMA_"

enum { WORDS_MAX = 8, NAME_TEXT = 48, PREFIX_LENGTH = sizeof PREFIX - 1 };

typedef struct setting {
    enum { KIND_CHOICE, KIND_SWITCH, KIND_BYTES, KIND_SECONDS, KIND_NUMBER, KIND_TEXT, KIND_PATH } kind;
    size_t offset;
    const char *variable, *preset, *help;
    int64_t low, high;
    const char *words[WORDS_MAX];
} setting;

#define SETTING_ROW(type, field, name, initial, meaning, ...) \
    {.kind = KIND_##type,                                     \
     .offset = offsetof(settings, field),                     \
     .variable = (name),                                      \
     .preset = (initial),                                     \
     .help = (meaning),                                       \
     __VA_ARGS__},
static const setting table[] = {SETTINGS(SETTING_ROW)};

/* Units rise, and the first spelling is the one that is printed. */
typedef struct unit {
    int64_t factor;
    const char *spellings[WORDS_MAX];
} unit;

static const unit *const units[] = {
    [KIND_BYTES] = (const unit[]){{1, {"", "b", "bytes"}},
                                  {1 << 10, {"k", "kb", "ki", "kib"}},
                                  {1 << 20, {"M", "mb", "mi", "mib"}},
                                  {1 << 30, {"G", "gb", "gi", "gib"}},
                                  {INT64_C(1) << 40, {"T", "tb", "ti", "tib"}},
                                  {0}},
    [KIND_SECONDS] = (const unit[]){{1, {"s", "", "sec", "second", "seconds"}},
                                    {60, {"min", "m", "minute", "minutes"}},
                                    {3600, {"h", "hour", "hours"}},
                                    {0}},
    [KIND_NUMBER] = (const unit[]){{1, {""}}, {0}},
};

static const char *const switch_words[2][WORDS_MAX] = {
    {"off", "0", "no", "n", "false", "disable", "disabled"},
    {"on", "1", "yes", "y", "true", "enable", "enabled"},
};

static int find_word(const char *const words[WORDS_MAX], const char *text)
{
    for (int i = 0; i < WORDS_MAX && words[i]; i++)
        if (strcasecmp(words[i], text) == 0) return i;
    return -1;
}

/* Digits are read here, since strtod() would follow the program's locale. */
static bool parse_quantity(const setting *row, const char *text, int64_t *value)
{
    int64_t number = *text == '-' ? -1 : 1, digits = 0, divisor = 1;
    text += *text == '-' || *text == '+';
    if (!isdigit((unsigned char)*text)) return false;
    if (row->kind == KIND_NUMBER && strncasecmp(text, "0x", 2) == 0) {
        char *end;
        *value = number * strtoll(text, &end, 16);
        return !*end && *value >= row->low && *value <= row->high;
    }
    for (bool fraction = false; isdigit((unsigned char)*text) || (*text == '.' && !fraction); text++) {
        if (*text == '.') {
            fraction = true;
            continue;
        }
        if (max64(digits, divisor) >= INT64_MAX / 10) return false;
        digits = digits * 10 + (*text - '0');
        if (fraction) divisor *= 10;
    }
    while (isspace((unsigned char)*text)) text++;
    const unit *scale = units[row->kind];
    while (scale->factor && find_word(scale->spellings, text) < 0) scale++;
    if (!scale->factor || __builtin_mul_overflow(number * digits, scale->factor, &number)) return false;
    if (number % divisor && row->kind != KIND_BYTES) return false;
    *value = number / divisor;
    return *value >= row->low && *value <= row->high;
}

static bool parse(const setting *row, const char *raw, void *field)
{
    while (isspace((unsigned char)*raw)) raw++;
    size_t length = strlen(raw);
    while (length && isspace((unsigned char)raw[length - 1])) length--;
    if (length >= (row->kind == KIND_PATH ? SETTING_PATH : SETTING_TEXT)) return false;
    char trimmed[SETTING_PATH];
    snprintf(trimmed, sizeof trimmed, "%.*s", (int)length, raw);
    const char *text = length ? trimmed : row->preset;

    switch (row->kind) {
    case KIND_CHOICE:
        for (int on = 0; on < 2; on++)
            if (find_word(switch_words[on], text) >= 0) text = switch_words[on][0];
        return (*(int *)field = find_word(row->words, text)) >= 0;
    case KIND_SWITCH:
        *(bool *)field = find_word(switch_words[true], text) >= 0;
        return *(bool *)field || find_word(switch_words[false], text) >= 0;
    case KIND_PATH:
        if (find_word(switch_words[true], text) >= 0) text = row->words[0];
        if (find_word(switch_words[false], text) >= 0) text = "";
        /* fall through */
    case KIND_TEXT: memcpy(field, text, strlen(text) + 1); return true;
    default: return parse_quantity(row, text, field);
    }
}

static void append(char text[SETTING_TEXT], const char *more)
{
    strncat(text, more, SETTING_TEXT - 1 - strlen(text));
}

static void append_quantity(char text[SETTING_TEXT], const setting *row, int64_t value)
{
    const unit *scale = units[row->kind];
    while (scale[1].factor && value > scale[1].factor - (row->kind == KIND_BYTES) &&
           value % scale[1].factor == 0)
        scale++;
    char number[32];
    snprintf(number, sizeof number, "%" PRId64 "%s", value / scale->factor, scale->spellings[0]);
    append(text, number);
}

bool settings_describe(const settings *values, size_t index, setting_description *description)
{
    if (index >= LENGTH(table)) return false;
    const setting *row = &table[index];
    const void *field = (const char *)values + row->offset;
    *description = (setting_description){.variable = row->variable, .preset = row->preset, .help = row->help};
    char *allowed = description->allowed, *value = description->value;

    switch (row->kind) {
    case KIND_CHOICE:
        for (int i = 0; i < WORDS_MAX && row->words[i]; i++) {
            if (i) append(allowed, i + 1 < WORDS_MAX && row->words[i + 1] ? ", " : " or ");
            append(allowed, row->words[i]);
            if (i == *(const int *)field) append(value, row->words[i]);
        }
        break;
    case KIND_SWITCH:
        append(allowed, "on or off");
        append(value, switch_words[*(const bool *)field][0]);
        break;
    case KIND_TEXT:
        snprintf(allowed, SETTING_TEXT, "text of up to %d bytes", SETTING_TEXT - 1);
        append(value, field);
        break;
    case KIND_PATH:
        snprintf(allowed, SETTING_TEXT, "on, off or a path of up to %d bytes", SETTING_PATH - 1);
        snprintf(value, SETTING_PATH, "%s", (const char *)field);
        break;
    default:
        append_quantity(allowed, row, row->low);
        append(allowed, " to ");
        append_quantity(allowed, row, row->high);
        append_quantity(value, row, *(const int64_t *)field);
    }
    return true;
}

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. Both are below NAME_TEXT. */
static int64_t edit_distance(const char *typed, const char *known)
{
    uint8_t cost[NAME_TEXT][NAME_TEXT];
    size_t rows = strlen(typed), columns = strlen(known);
    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            int64_t best = (int64_t)(i + j);
            if (i && j) {
                int letter = toupper((unsigned char)typed[i - 1]);
                best = min64(cost[i - 1][j - 1] + (letter != known[j - 1]),
                             min64(cost[i - 1][j], cost[i][j - 1]) + 1);
                if (i > 1 && j > 1 && letter == known[j - 2] &&
                    toupper((unsigned char)typed[i - 2]) == known[j - 1])
                    best = min64(best, cost[i - 2][j - 2] + 1);
            }
            cost[i][j] = (uint8_t)best;
        }
    return cost[rows][columns];
}

const char *settings_suggest(const char *variable)
{
    if (strncasecmp(variable, PREFIX, PREFIX_LENGTH) != 0 || strlen(variable) >= NAME_TEXT ||
        strncmp(variable, PREFIX "UCX_", PREFIX_LENGTH + 4) == 0)
        return NULL;
    const char *nearest = NULL;
    int64_t least = INT64_MAX;
    for (const setting *row = table; row < table + LENGTH(table); row++) {
        if (strcmp(variable, row->variable) == 0) return NULL;
        /* Other programs use the prefix too, so a name that is further off is left alone. */
        const char *typed = variable + PREFIX_LENGTH, *known = row->variable + PREFIX_LENGTH;
        int64_t distance = edit_distance(typed, known);
        bool near = distance <= (int64_t)strlen(known) / 3 ||
                    (strlen(typed) >= 4 && strncasecmp(typed, known, strlen(typed)) == 0);
        if (near && distance < least) {
            least = distance;
            nearest = row->variable;
        }
    }
    return nearest;
}

static void warn_of_typos(void)
{
    /* One rank speaks for the job. */
    const char *rank = getenv("PMIX_RANK");
    if (!rank) rank = getenv("PMI_RANK");
    if (rank && strcmp(rank, "0") != 0) return;

    for (char **entry = environ; entry && *entry; entry++) {
        char variable[NAME_TEXT] = "";
        size_t length = strcspn(*entry, "=");
        if (length >= sizeof variable) continue;
        memcpy(variable, *entry, length);
        const char *meant = settings_suggest(variable);
        if (meant) fprintf(stderr, "librma: %s is not a setting; did you mean %s?\n", variable, meant);
    }
}

rma_status settings_read(settings *values)
{
    static pthread_once_t warned = PTHREAD_ONCE_INIT;
    pthread_once(&warned, warn_of_typos);

    settings read = {0};
    for (size_t i = 0; i < LENGTH(table); i++) {
        const char *text = getenv(table[i].variable);
        if (!text) text = "";
        if (parse(&table[i], text, (char *)&read + table[i].offset)) continue;
        setting_description words;
        settings_describe(&read, i, &words);
        return FAIL(RMA_ERR_SETTING, "%s is \"%.*s\", but must be %s%s", words.variable, SETTING_TEXT, text,
                    words.allowed, table[i].kind == KIND_SECONDS ? ", in whole seconds" : "");
    }
    *values = read;
    return RMA_OK;
}
