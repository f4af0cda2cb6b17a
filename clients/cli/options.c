/* Options that are repeated, and options that a command has no use for. */
#include <string.h>

#include "cli.h"

/* What the command line has given, as it was typed and by its main name. */
typedef struct mention {
    struct mention *next;
    const char *typed;
    const char *name;
} mention;

static mention *mentions;

static bool is_listed(const char *words, const char *word) {
    return words && strstr(format(" %s ", words), format(" %s ", word));
}

void mention_option(const char *typed, const char *name) {
    mention **last = &mentions;
    while (*last) last = &(*last)->next;
    *last = allocate(1, sizeof **last);
    **last = (mention){NULL, typed, name};
}

void add_option(job *task, const char *name, const char *value) {
    static const char *const lists[] = {"ignore_column", "categorical_feature", "metric", "eval_at",
                                        "label_column"};
    static const char *so_far[sizeof lists / sizeof *lists];
    qw_param_info info;
    for (size_t i = 0; task->command && i < sizeof lists / sizeof *lists; i++) {
        if (!find_parameter(name, &info) || strcmp(info.name, lists[i]) != 0) continue;
        const char *old = so_far[i];
        if (!old) {
            add_setting(task, lists[i], so_far[i] = value);
            return;
        }
        const bool has_names = strncmp(value, "name:", 5) == 0;
        if (has_names != (strncmp(old, "name:", 5) == 0))
            fail(EXIT_USAGE, "Give the columns of %s all by name or all by index", lists[i]);
        so_far[i] = format("%s,%s", old, value + (has_names ? 5 : 0));
        replace_setting(task, lists[i], old, so_far[i]);
        return;
    }
    add_setting(task, name, value);
}

/* LightGBM's form takes every parameter for every task, as LightGBM does. */
static void check_option(const mention *given, const command *wanted, bool is_natural) {
    qw_param_info info = {.name = given->name, .group = given->name};
    const bool is_own = *given->name == '-';
    if (!is_own && !is_natural) return;
    if (!is_own && !find_parameter(given->name, &info))
        fail(EXIT_USAGE, "Unknown parameter %s. See quickwood params", given->typed);
    if (is_listed("verbosity num_threads", info.name)) return;
    if (strcmp(info.name, "config") == 0 && wanted->operands[0]) return;
    if (!is_listed(wanted->but_not, info.name) &&
        (is_listed(wanted->uses, info.name) || is_listed(wanted->uses, info.group)))
        return;
    fail(EXIT_USAGE, "%s has no use for %s. See quickwood %s --help", wanted->word, given->typed,
         wanted->word);
}

void check_options(const command *wanted, bool is_natural) {
    for (const mention *given = mentions; given; given = given->next)
        check_option(given, wanted, is_natural);
}
