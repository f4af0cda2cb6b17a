/* Both forms of the command line, turned into parameters. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

/* Options that are short for a parameter. */
static const struct {
    const char *option;
    const char *parameter;
    const char *value; /* NULL if the option takes one */
} shorthands[] = {
    {"ignore", "ignore_column", NULL},      {"categorical", "categorical_feature", NULL},
    {"init", "input_model", NULL},          {"raw", "predict_raw_score", "true"},
    {"leaf", "predict_leaf_index", "true"}, {"no_header", "header", "false"},
    {"verbose", "verbosity", "1"},          {"v", "verbosity", "1"},
    {"quiet", "verbosity", "-1"},           {"q", "verbosity", "-1"},
};

typedef struct parser {
    job task;
    const command *command;
    char **next;
    int n_operands;
} parser;

bool find_parameter(const char *name, qw_param_info *out) {
    const char *wanted = format(",%s,", name);
    char names[512];
    for (int32_t i = 0; qw_param_describe(i, out); i++) {
        (void)snprintf(names, sizeof names, ",%s,%s,", out->name, out->aliases);
        if (*name && strstr(names, wanted)) return true;
    }
    return false;
}

/* `attached` is what follows an equals sign, or NULL. */
static const char *take_value(parser *in, const char *option, const char *attached) {
    if (attached) return attached;
    if (!*in->next) fail(EXIT_USAGE, "%s needs a value", option);
    return *in->next++;
}

static bool is_switch_value(const char *word) {
    return word && strstr(" true false auto ", format(" %s ", word));
}

/* Options name columns without LightGBM's prefix. */
static const char *as_columns(const char *parameter, const char *value) {
    const bool is_constraint = strstr(parameter, "_constraints") && !strstr(parameter, "_method");
    const bool names_columns = is_constraint || strstr(parameter, "_column") ||
                               strcmp(parameter, "categorical_feature") == 0;
    const char *numbers = is_constraint ? "0123456789,[]+-. " : "0123456789,";
    const bool is_indices = value[strspn(value, numbers)] == '\0';
    if (!names_columns || is_indices || strncmp(value, "name:", 5) == 0) return value;
    return format("name:%s", value);
}

static void take_parameter(parser *in, const char *option, const char *key, const char *value) {
    qw_param_info info;
    for (size_t i = 0; i < COUNT_OF(shorthands); i++) {
        if (strcmp(key, shorthands[i].option) != 0) continue;
        if (!value) value = shorthands[i].value;
        key = shorthands[i].parameter;
    }
    if (!find_parameter(key, &info)) {
        fail(EXIT_USAGE, "Unknown option %s. See quickwood %s--help and quickwood params", option,
             in->command ? format("%s ", in->command->word) : "");
    }
    mention_option(format("%.*s", (int)strcspn(option, "="), option), info.name);
    if (!value && strcmp(info.type, "bool") == 0 && !is_switch_value(*in->next)) value = "true";
    value = take_value(in, option, value);
    if (strcmp(info.name, "valid") == 0) {
        in->task.valid[in->task.n_valid++] = value;
    } else {
        add_option(&in->task, info.name, as_columns(info.name, value));
    }
}

static double take_number(parser *in, const char *option, const char *attached) {
    const char *text = take_value(in, option, attached);
    char *end;
    const double number = strtod(text, &end);
    if (end == text || *end || !(number >= 0))
        fail(EXIT_USAGE, "%s needs a number that is not negative, but has %s", option, text);
    return number;
}

/* Those with a value that are no parameters. */
static bool take_own_option(parser *in, const char *option, const char *key, const char *attached) {
    job *task = &in->task;
    if (strcmp(key, "o") == 0) key = "output";
    if (strcmp(key, "nfold") == 0) key = "folds";
    if (strcmp(key, "output") == 0) {
        task->output = take_value(in, option, attached);
    } else if (strcmp(key, "format") == 0) {
        task->format = take_value(in, option, attached);
    } else if (strcmp(key, "keep") == 0) {
        task->kept[task->n_kept++] = take_value(in, option, attached);
    } else if (strcmp(key, "seconds") == 0) {
        task->n_seconds = take_number(in, option, attached);
    } else if (strcmp(key, "holdout") == 0) {
        task->holdout = take_number(in, option, attached);
        if (task->holdout == 0 || task->holdout >= 1)
            fail(EXIT_USAGE, "--holdout is a share of the rows, between 0 and 1, such as 0.2");
    } else if (strcmp(key, "folds") == 0) {
        const double count = take_number(in, option, attached);
        if (count < 2 || count > INT32_MAX || count != (int)count)
            fail(EXIT_USAGE, "--folds is a whole number from 2 up");
        task->n_folds = (int)count;
    } else {
        return false;
    }
    mention_option(format("%.*s", (int)strcspn(option, "="), option), format("--%s", key));
    return true;
}

static void take_option(parser *in, const char *option) {
    const char *name = option + strspn(option, "-");
    const char *equals = strchr(name, '=');
    const char *attached = equals ? equals + 1 : NULL;
    char *key = format("%.*s", (int)strcspn(name, "="), name);
    for (char *dash = key; (dash = strchr(dash, '-'));) *dash = '_';

    if (strcmp(key, "version") == 0) {
        print("quickwood %s\n", qw_version());
        finish();
    }
    if (strcmp(key, "resume") == 0 && !attached) {
        in->task.resume = true;
        mention_option(option, "--resume");
    } else if (!take_own_option(in, option, key, attached)) {
        take_parameter(in, option, key, attached);
    }
}

static void take_operand(parser *in, const char *word) {
    if (!in->command) {
        in->command = find_command(word);
        if (!in->command) fail(EXIT_USAGE, "Unknown command %s. See quickwood --help", word);
        in->task.command = in->command->name;
        return;
    }
    const char *parameter = in->n_operands < 2 ? in->command->operands[in->n_operands] : NULL;
    if (parameter) {
        add_setting(&in->task, parameter, strcmp(word, "-") == 0 ? "/dev/stdin" : word);
    } else if (in->n_operands == 0 && *in->command->usage) {
        in->task.topic = word;
    } else {
        fail(EXIT_USAGE, "%s is one too many for: quickwood %s %s", word, in->command->word,
             in->command->usage);
    }
    in->n_operands++;
}

/* A path such as day=1/part.csv is an operand, while one is still wanted. */
static bool take_pair(parser *in, const char *word) {
    const size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_ ");
    qw_param_info info;
    if (length == 0 || word[length] != '=') return false;
    const char *key = format("%.*s", (int)strcspn(word, " ="), word);
    const bool wants_operand =
        in->command && in->n_operands < 2 && in->command->operands[in->n_operands];
    if (wants_operand && !find_parameter(key, &info) && strpbrk(word, "/.")) return false;
    const char *value = word + length + 1 + strspn(word + length + 1, " ");
    const size_t size = strlen(value);
    const bool is_quoted = size >= 2 && strchr("\"'", *value) && value[size - 1] == *value;
    mention_option(key, key);
    add_option(&in->task, key, is_quoted ? format("%.*s", (int)size - 2, value + 1) : value);
    return true;
}

/* The command line beats the config file, whichever names they use. */
static void add_config(job *task) {
    const char *path = setting(task, "config");
    char *config;
    qw_param_info info;
    if (!*path) return;
    check(qw_params_read(path, &config, &failure));
    const job command_line = *task;
    task->params = format("%s %s", task->params, config);
    qw_free(config);
    for (int32_t i = 0; qw_param_describe(i, &info); i++) {
        if (!*info.aliases || !is_given(&command_line, info.name)) continue;
        const char *value = setting(&command_line, info.name);
        if (strcmp(value, setting(task, info.name)) != 0) set_override(task, info.name, value);
    }
}

static void check_command(parser *in) {
    job *task = &in->task;
    for (int i = 0; in->command && i < 2 && in->command->operands[i]; i++) {
        if (is_given(task, in->command->operands[i])) continue;
        fail(EXIT_USAGE, "Usage: quickwood %s %s", in->command->word, in->command->usage);
    }
    if (!in->command) check_options(find_command(setting(task, "task")), false);
}

/* Help comes before any complaint about the rest of the line. */
static void serve_help(char **words) {
    const command *topic = NULL;
    bool is_asked = strcmp(*words, "help") == 0;
    for (; *words && strcmp(*words, "--") != 0; words++) {
        is_asked |= strcmp(*words, "-h") == 0 || strcmp(*words, "--help") == 0;
        if (!topic) topic = find_command(*words);
    }
    if (!is_asked) return;
    print("%s", topic ? command_help(topic) : general_help());
    finish();
}

/* What the command line alone shows, before a config file adds to it. */
static void check_natural_form(parser *in) {
    job *task = &in->task;
    check_options(in->command, true);
    const bool applies_model = in->command->run != run_train && in->command->run != run_cv;
    if (applies_model && is_given(task, "num_iterations"))
        set_default(task, "num_iteration_predict", setting(task, "num_iterations"));
    const bool validates = task->holdout > 0 || task->n_valid > 0 || is_given(task, "valid") ||
                           is_given(task, "config");
    if (in->command->run == run_train && !validates &&
        setting_int(task, "early_stopping_round") > 0)
        fail(EXIT_USAGE,
             "Early stopping needs rows to validate on: give --holdout 0.2 or --valid FILE");
}

static void add_valid_files(job *task) {
    char *list = format("%s", setting(task, "valid"));
    const char **files = allocate((size_t)task->n_valid + strlen(list), sizeof *files);
    memcpy((void *)files, (const void *)task->valid, (size_t)task->n_valid * sizeof *files);
    task->valid = files;
    for (char *rest, *path; (path = strtok_r(list, ",", &rest)); list = NULL) {
        files[task->n_valid++] = path;
    }
}

job parse_arguments(int argc, char **argv) {
    parser in = {.task = {.params = format(" "), .n_folds = 5, .n_seconds = 40}, .next = argv + 1};
    bool takes_options = true;
    in.task.valid = allocate((size_t)argc, sizeof *in.task.valid);
    in.task.kept = allocate((size_t)argc, sizeof *in.task.kept);
    if (argc < 2) {
        (void)fputs(general_help(), stderr);
        exit(EXIT_USAGE);
    }
    serve_help(in.next);
    while (*in.next) {
        const char *word = *in.next++;
        if (takes_options && strcmp(word, "--") == 0) {
            takes_options = false;
        } else if (takes_options && word[0] == '-' && word[1]) {
            take_option(&in, word);
        } else if (!takes_options || !take_pair(&in, word)) {
            take_operand(&in, word);
        }
    }
    if (in.command) check_natural_form(&in);
    add_config(&in.task);
    in.task.names_output = is_given(&in.task, "output_model");
    check_command(&in);
    add_valid_files(&in.task);
    if (in.command) {
        set_default(&in.task, "header", "auto");
        set_default(&in.task, "verbosity", "0");
        set_default(&in.task, "output_model", "model.txt");
        set_default(&in.task, "output_result", "-");
        set_default(&in.task, "convert_model", "-");
    }
    return in.task;
}
