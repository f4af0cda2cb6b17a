/* Both forms of the command line, turned into parameters. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static const char help[] =
    "Gradient-boosted trees on GPUs and CPUs.\n"
    "\n"
    "Usage:\n"
    "  quickwood train DATA [-o MODEL]          train, and print the final metrics\n"
    "  quickwood predict MODEL DATA [-o FILE]   print a prediction for each row\n"
    "  quickwood refit MODEL DATA [-o MODEL]    fit the leaf values to new rows\n"
    "  quickwood convert MODEL [--format c|json|text] [-o FILE]\n"
    "  quickwood save-binary DATA [-o FILE]     save binned rows, which load quickly\n"
    "  quickwood info [MODEL]                   describe this machine's GPUs, or a model\n"
    "  quickwood params [NAME]                  describe the parameters\n"
    "  quickwood config=FILE [KEY=VALUE]...     LightGBM's form\n"
    "\n"
    "DATA is CSV, TSV, LibSVM or saved rows; - is standard input.\n"
    "\n"
    "Options:\n"
    "  --label COLUMN           the label's name or index from 0 (default: the first)\n"
    "  --weight COLUMN          a column of weights\n"
    "  --group COLUMN           a column of query ids, for ranking\n"
    "  --ignore COLUMN,...      columns not to use\n"
    "  --categorical COLUMN,... columns of categories (text is that already)\n"
    "  --objective NAME         regression (default), binary, multiclass, lambdarank, ...\n"
    "  --valid FILE             report metrics on this file too; may be repeated\n"
    "  --init MODEL             add trees to this model\n"
    "  --snapshot-freq N        also save the model every N rounds\n"
    "  --resume                 go on from the last such snapshot, if there is one\n"
    "  --raw, --leaf, --contrib predict raw scores, leaf numbers or SHAP values\n"
    "  --config FILE            take parameters from a file of key = value lines\n"
    "  --KEY VALUE, KEY=VALUE   any other parameter, such as --num-leaves 63\n"
    "  -o, --output FILE        where the result goes (train: model.txt)\n"
    "  -v, --verbose            report every round\n"
    "  -q, --quiet              report only errors\n"
    "  -h, --help, --version\n";

typedef struct command {
    const char *word;
    const char *name;
    const char *operands[2]; /* the parameters that they set */
    const char *usage;
} command;

static const command commands[] = {
    {"train", "train", {"data"}, "DATA"},
    {"predict", "predict", {"input_model", "data"}, "MODEL DATA"},
    {"refit", "refit", {"input_model", "data"}, "MODEL DATA"},
    {"convert", "convert_model", {"input_model"}, "MODEL"},
    {"save-binary", "save_binary", {"data"}, "DATA"},
    {"info", "info", {0}, "[MODEL]"},
    {"params", "params", {0}, "[NAME]"},
};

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

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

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
    const bool names_columns =
        strstr(parameter, "_column") || strcmp(parameter, "categorical_feature") == 0;
    const bool is_indices = value[strspn(value, "0123456789,")] == '\0';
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
        fail(EXIT_USAGE, "Unknown option %s. See quickwood --help and quickwood params", option);
    }
    if (!value && strcmp(info.type, "bool") == 0 && !is_switch_value(*in->next)) value = "true";
    value = take_value(in, option, value);
    if (strcmp(info.name, "valid") == 0) {
        in->task.valid[in->task.n_valid++] = value;
    } else {
        add_option(&in->task, info.name, as_columns(info.name, value));
    }
}

static void take_option(parser *in, const char *option) {
    const char *name = option + strspn(option, "-");
    const char *equals = strchr(name, '=');
    const char *attached = equals ? equals + 1 : NULL;
    char *key = format("%.*s", (int)strcspn(name, "="), name);
    for (char *dash = key; (dash = strchr(dash, '-'));) *dash = '_';

    if (strcmp(key, "h") == 0 || strcmp(key, "help") == 0) {
        print("%s", help);
        finish();
    } else if (strcmp(key, "version") == 0) {
        print("quickwood %s\n", qw_version());
        finish();
    } else if (strcmp(key, "o") == 0 || strcmp(key, "output") == 0) {
        in->task.output = take_value(in, option, attached);
    } else if (strcmp(key, "format") == 0) {
        in->task.format = take_value(in, option, attached);
    } else if (strcmp(key, "resume") == 0 && !attached) {
        in->task.resume = true;
    } else {
        take_parameter(in, option, key, attached);
    }
}

static void take_operand(parser *in, const char *word) {
    for (size_t i = 0; !in->command && i < COUNT_OF(commands); i++) {
        if (strcmp(word, commands[i].word) != 0 && strcmp(word, commands[i].name) != 0) continue;
        in->command = &commands[i];
        in->task.command = commands[i].name;
        return;
    }
    if (!in->command) fail(EXIT_USAGE, "Unknown command %s. See quickwood --help", word);
    const char *parameter = in->n_operands < 2 ? in->command->operands[in->n_operands] : NULL;
    if (parameter) {
        add_setting(&in->task, parameter, strcmp(word, "-") == 0 ? "/dev/stdin" : word);
    } else if (in->n_operands == 0) {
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
    const char *name = task->command ? task->command : setting(task, "task");
    if (task->format && strcmp(name, "convert_model") != 0)
        fail(EXIT_USAGE, "--format is for convert");
    if (task->resume && strcmp(name, "train") != 0) fail(EXIT_USAGE, "--resume is for train");
    if (task->output && in->command && !in->command->operands[0]) {
        fail(EXIT_USAGE, "%s writes to standard output, and takes no -o", name);
    }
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
    parser in = {.task.params = format(" "), .next = argv + 1};
    bool takes_options = true;
    in.task.valid = allocate((size_t)argc, sizeof *in.task.valid);
    if (argc < 2) {
        (void)fputs(help, stderr);
        exit(EXIT_USAGE);
    }
    while (*in.next) {
        const char *word = *in.next++;
        if (takes_options && strcmp(word, "--") == 0) {
            takes_options = false;
        } else if (takes_options && word[0] == '-' && word[1]) {
            take_option(&in, word);
        } else if (!in.command && strcmp(word, "help") == 0) {
            take_option(&in, "--help");
        } else if (!takes_options || !take_pair(&in, word)) {
            take_operand(&in, word);
        }
    }
    check_options(&in.task);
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
