/* The commands: what each takes, what it has a use for, and its help. */
#include <string.h>

#include "cli.h"

#define READING "data header decimal_mark precise_float_parser two_round parser_config_file "
#define ROLES "label_column weight_column group_column "
#define ROUNDS "num_iterations start_iteration_predict num_iteration_predict "
#define SAVING "input_model output_model saved_feature_importance_type save_binary "

#define LABEL_HELP                                                                             \
    "  --label COLUMN,...       the label's name, or its index from 0 (default: the first);\n" \
    "                           several give an output each, or a time and its event\n"        \
    "  --weight COLUMN          a column of weights\n"                                         \
    "  --group COLUMN           a column of query ids, for ranking\n"
#define FEATURE_HELP                                                 \
    "  --ignore COLUMN,...      columns not to use, such as an id\n" \
    "  --categorical COLUMN,... numbers that are categories (text is that already)\n"
#define HEADER_HELP "  --header, --no-header    whether DATA has one, if that is not detected\n"
#define LEARNING_HELP                                                                             \
    "  --objective NAME         regression, binary, multiclass, lambdarank, ... (default:\n"      \
    "                           regression, or binary or multiclass for labels that are words)\n" \
    "  --metric NAME,...        such as l1, auc, binary_error or ndcg\n"                          \
    "  --num-iterations N       the most rounds (default: 100)\n"                                 \
    "  --early-stopping N       stop after N rounds without progress, and keep the best\n"        \
    "  --seed N                 for all that is drawn at random\n"                                \
    "  --KEY VALUE, KEY=VALUE   any other parameter of training, such as --num-leaves 63\n"       \
    "  -v, --verbose            report every round\n"
#define ROUNDS_HELP "  --num-iterations N       use only the first N rounds\n"

static const command commands[] = {
    {"train",
     "train",
     run_train,
     {"data"},
     "DATA",
     "train a model, and print its metrics",
     .uses = "learning objective metric network gpu dataset valid snapshot_freq convert_model "
             "convert_model_language --output --holdout --resume " READING SAVING,
     .but_not = "refit_decay_rate",
     .options = LABEL_HELP FEATURE_HELP HEADER_HELP
     "  --holdout SHARE          validate on this share of the rows, such as 0.2\n"
     "  --valid FILE             validate on this file; may be repeated\n" LEARNING_HELP
     "  --init MODEL             add trees to this model\n"
     "  --snapshot-freq N        also save the model every N rounds\n"
     "  --resume                 go on from the last such snapshot, if there is one\n"
     "  -o, --output MODEL       where the model goes (default: model.txt)\n",
     .example = "sales.csv --label churned --ignore id --holdout 0.2 --early-stopping 20"},
    {"cv",
     "cv",
     run_cv,
     {"data"},
     "DATA",
     "cross-validate, and print the best round's metrics",
     .uses = "learning objective metric gpu dataset --folds " READING,
     .but_not = "refit_decay_rate pre_partition",
     .options = LABEL_HELP FEATURE_HELP HEADER_HELP
     "  --folds K                how many folds (default: 5)\n" LEARNING_HELP,
     .example = "sales.csv --label churned --ignore id --metric auc --early-stopping 20"},
    {"evaluate",
     "evaluate",
     run_evaluate,
     {"input_model", "data"},
     "MODEL DATA",
     "print a model's metrics on rows with labels",
     .uses = "objective metric gpu input_model " READING ROLES ROUNDS,
     .but_not = "metric_freq is_provide_training_metric objective_seed boost_from_average "
                "is_unbalance scale_pos_weight",
     .options = "  --metric NAME,...        in place of those of training\n"
                "  --label, --weight, --group COLUMN\n"
                "                           in place of the columns that had these roles in "
                "training\n" HEADER_HELP ROUNDS_HELP,
     .example = "model.txt test.csv --metric auc,binary_error"},
    {"predict",
     "predict",
     run_predict,
     {"input_model", "data"},
     "MODEL DATA",
     "print a prediction for each row",
     .uses = "predict gpu input_model output_result label_column --output --keep --format " READING
         ROUNDS,
     .options =
         "  --keep COLUMN,...        write CSV with a header: these columns, and then the\n"
         "                           prediction, which for a classifier is the class and\n"
         "                           each class's probability\n"
         "  --format csv             the same, even if no column is kept\n"
         "  --raw, --leaf, --contrib predict raw scores, leaf numbers or SHAP values\n"
         "  --survival-times T,...   predict the chance of surviving past each time\n" HEADER_HELP
             ROUNDS_HELP
         "  -o, --output FILE        where the predictions go (default: standard output)\n",
     .example = "model.txt new.csv --keep id -o scored.csv"},
    {"refit",
     "refit",
     run_refit,
     {"input_model", "data"},
     "MODEL DATA",
     "fit a model's leaf values to new rows",
     .uses = "objective network gpu refit_decay_rate boosting learning_rate lambda_l1 lambda_l2 "
             "max_delta_step path_smooth monotone_constraints linear_tree linear_lambda seed "
             "gradient_bits ignore_column categorical_feature pre_partition --output " READING ROLES
                 SAVING,
     .options = "  --refit-decay-rate SHARE how much of each old value is kept (default: 0.9)\n"
                "  --label, --weight, --group COLUMN\n"
                "                           in place of the columns that had these roles in "
                "training\n" HEADER_HELP
                "  -o, --output MODEL       where the model goes (default: model.txt)\n",
     .example = "model.txt june.csv --refit-decay-rate 0.5 -o june.txt"},
    {"convert",
     "convert_model",
     run_convert,
     {"input_model"},
     "MODEL",
     "write a model as C source, JSON or text",
     .uses = "input_model convert_model convert_model_language saved_feature_importance_type "
             "--output --format " ROUNDS,
     .options = "  --format c|json|text     default: json for a FILE that ends so, otherwise "
                "c\n" ROUNDS_HELP "  -o, --output FILE        default: standard output\n",
     .example = "model.txt -o model.c"},
    {"save-binary",
     "save_binary",
     run_save_binary,
     {"data"},
     "DATA",
     "save binned rows, which load quickly",
     .uses = "dataset gpu min_data_in_leaf num_class output_result --output " READING,
     .but_not = "pre_partition",
     .options = LABEL_HELP FEATURE_HELP HEADER_HELP
     "  --KEY VALUE, KEY=VALUE   any other parameter of a Dataset, such as --max-bin 63\n"
     "  -o, --output FILE        default: DATA.bin\n",
     .example = "sales.csv --label churned --ignore id -o sales.bin"},
    {"bench",
     "bench",
     run_bench,
     {0},
     "",
     "time built-in jobs, and check each GPU against the CPU",
     .uses = "--seconds",
     .options = "  --seconds N              start no job that would end later (default: 40)\n"
                "  --num-threads N          of the CPU (default: all)\n",
     .example = "> report.txt"},
    {"info",
     "info",
     run_info,
     {0},
     "[MODEL]",
     "describe this machine's GPUs, or a model",
     .uses = "",
     .options = "",
     .example = "model.txt"},
    {"params",
     "params",
     run_params,
     {0},
     "[NAME]",
     "describe the parameters, or one of them",
     .uses = "",
     .options = "",
     .example = "num_leaves"},
};

const command *find_command(const char *word) {
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(word, commands[i].word) == 0 || strcmp(word, commands[i].name) == 0)
            return &commands[i];
    return NULL;
}

const char *general_help(void) {
    const char *text = "Gradient-boosted trees on GPUs and CPUs.\n\nUsage:\n";
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        text = format("%s  quickwood %-20s %s\n", text,
                      format("%s %s", commands[i].word, commands[i].usage), commands[i].summary);
    return format("%s  quickwood config=FILE [KEY=VALUE]...    LightGBM's form\n"
                  "  quickwood --version\n\n"
                  "For a command's options and an example: quickwood COMMAND --help (or -h)\n",
                  text);
}

const char *command_help(const command *self) {
    const bool reads_rows = strstr(self->usage, "DATA");
    const bool is_saved_too =
        self->run != run_predict && self->run != run_evaluate && self->run != run_refit;
    return format(
        "Usage: quickwood %s%s%s [OPTION]...\n\n%c%s.\n%s\nOptions:\n%s%s"
        "  -q, --quiet              report only errors\n\n"
        "Example:\n  quickwood %s %s\n",
        self->word, *self->usage ? " " : "", self->usage, self->summary[0] - 'a' + 'A',
        self->summary + 1,
        reads_rows ? format("DATA is CSV, TSV or LibSVM%s; - is standard input.\n",
                            is_saved_too ? ", or saved rows" : "")
                   : "",
        self->options,
        self->operands[0]
            ? "  --config FILE            take parameters from a file of key = value lines\n"
            : "",
        self->word, self->example);
}
