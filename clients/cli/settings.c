/* Asking the library what the parameters say, and adding to them. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "cli.h"

/* Blocks stay on a list, so that leak checkers know that they are meant to last. */
typedef struct block {
    struct block *next;
    max_align_t bytes[];
} block;

static block *blocks;

void *allocate(size_t count, size_t size_bytes) {
    block *fresh = calloc(1, sizeof *fresh + count * size_bytes);
    if (!fresh) fail(EXIT_FAILURE, "Out of memory");
    fresh->next = blocks;
    blocks = fresh;
    return fresh->bytes;
}

char *format(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    const size_t size_bytes = (size_t)vsnprintf(NULL, 0, pattern, arguments) + 1;
    va_end(arguments);
    char *text = allocate(size_bytes, 1);
    va_start(arguments, pattern);
    (void)vsnprintf(text, size_bytes, pattern, arguments);
    va_end(arguments);
    return text;
}

static const char *look_up(const job *task, const char *name, bool *given) {
    char *value;
    const qw_status status = qw_params_value(task->params, name, &value, given, &failure);
    if (status == QW_ERROR_ARGUMENT) fail(EXIT_USAGE, "%s", failure.message);
    check(status);
    const char *copy = format("%s", value);
    qw_free(value);
    return copy;
}

const char *setting(const job *task, const char *name) {
    return look_up(task, name, NULL);
}

int setting_int(const job *task, const char *name) {
    return (int)strtol(setting(task, name), NULL, 10);
}

bool is_given(const job *task, const char *name) {
    bool given;
    look_up(task, name, &given);
    return given;
}

const char *required(const job *task, const char *name) {
    const char *value = setting(task, name);
    if (!*value) fail(EXIT_USAGE, "task=%s needs %s=FILE", setting(task, "task"), name);
    return value;
}

static const char *pair(const char *name, const char *value) {
    char *escaped = allocate(2 * strlen(value) + 1, 1);
    for (char *to = escaped; *value; *to++ = *value++) {
        if (*value == '"' || *value == '\\') *to++ = '\\';
    }
    return format("%s=\"%s\"", name, escaped);
}

void add_setting(job *task, const char *name, const char *value) {
    task->params = format("%s %s", task->params, pair(name, value));
}

void replace_setting(job *task, const char *name, const char *old, const char *value) {
    const char *stale = pair(name, old);
    const char *at = strstr(task->params, stale);
    task->params = format("%.*s%s%s", (int)(at - task->params), task->params, pair(name, value),
                          at + strlen(stale));
}

void set_default(job *task, const char *name, const char *value) {
    if (!is_given(task, name)) add_setting(task, name, value);
}

void set_override(job *task, const char *name, const char *value) {
    task->params = format("%s %s", pair(name, value), task->params);
}

const char *folder_of(const char *path) {
    return format("%.*s.", (int)(qw_path_name(path) - path), path);
}

static bool is_same_file(const char *a, const char *b) {
    const qw_path_info first = qw_path_describe(a);
    const qw_path_info second = qw_path_describe(b);
    return first.kind == QW_PATH_FILE && second.kind == QW_PATH_FILE &&
           memcmp(first.identity, second.identity, sizeof first.identity) == 0;
}

const char *output_path(const job *task, const char *name) {
    const char *path = task->output ? task->output : setting(task, name);
    if (strcmp(path, "-") == 0) return "/dev/stdout";
    bool is_input = is_same_file(path, setting(task, "data"));
    for (int i = 0; i < task->n_valid; i++) is_input |= is_same_file(path, task->valid[i]);
    if (strcmp(name, "output_model") != 0)
        is_input |= is_same_file(path, setting(task, "input_model"));
    else if (!task->output && !task->names_output &&
             is_same_file(path, setting(task, "input_model")))
        fail(EXIT_USAGE, "The output would replace the input model %s. To mean that, give -o %s",
             path, path);
    if (is_input) fail(EXIT_USAGE, "The output would replace %s, which is an input", path);

    const qw_path_kind kind = qw_path_describe(path).kind;
    if (kind == QW_PATH_FOLDER) fail(EXIT_FAILURE, "Could not write %s: it is a folder", path);
    if (!qw_path_is_writable(kind == QW_PATH_MISSING ? folder_of(path) : path))
        fail(EXIT_FAILURE, "Could not write %s: %s", path, qw_last_reason().text);
    return path;
}
