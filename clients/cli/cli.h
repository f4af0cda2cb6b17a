/* The quickwood program. It runs one job and ends, so any failure goes straight to fail(), after
 * the library has removed what it had half written. */
#ifndef QW_CLI_H
#define QW_CLI_H

#include "base/platform.h"
#include "quickwood.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { EXIT_USAGE = 2 };

/* What the command line asks for. */
typedef struct job {
    const char *command; /* NULL in LightGBM's form, where `task` says what to do */
    char *params;        /* the command line's, then the config file's */
    const char **valid;  /* files given with --valid, which may have commas in their names */
    int n_valid;
    const char *output; /* -o */
    const char *format; /* --format */
    const char *topic;  /* the operand of info and params */
    bool names_output;  /* output_model is not a default */
    bool resume;
    const char **kept; /* --keep */
    int n_kept;
    double holdout; /* 0 without one */
    int n_folds;
    double n_seconds; /* that bench may take */
} job;

/* ---- commands.c ----------------------------------------------------------------------------- */

typedef struct command {
    const char *word;
    const char *name; /* as a value of `task`, where it is one */
    void (*run)(job *task);
    const char *operands[2]; /* the parameters that they set */
    const char *usage;
    const char *summary;
    const char *uses; /* groups of parameters, single ones, and the program's own --options */
    const char *but_not;
    const char *options; /* as its help lists them */
    const char *example;
} command;

/* By its word or its name; otherwise NULL. */
const command *find_command(const char *word);
const char *general_help(void);
const char *command_help(const command *self);

/* ---- arguments.c ---------------------------------------------------------------------------- */

/* Serves --help and --version itself. */
job parse_arguments(int argc, char **argv);

/* By its name or an alias. */
bool find_parameter(const char *name, qw_param_info *out);

/* ---- options.c ------------------------------------------------------------------------------ */

/* A value of the command line. In the natural form, one for a list adds to those before it. */
void add_option(job *task, const char *name, const char *value);

/* Notes that the command line has a parameter, or one of the program's own --options. */
void mention_option(const char *typed, const char *name);

/* Fails on the first of those that the command has no use for. */
void check_options(const command *wanted, bool is_natural);

/* ---- settings.c ----------------------------------------------------------------------------- */

/* Text that lasts until the program ends. */
char *format(const char *pattern, ...) QW_PRINTF(1);
void *allocate(size_t count, size_t size_bytes);

/* A parameter's value after aliases, defaults and rules. */
const char *setting(const job *task, const char *name);
int setting_int(const job *task, const char *name);
bool is_given(const job *task, const char *name);

/* Fails, saying that the task needs it, if the value is empty. */
const char *required(const job *task, const char *name);

/* A value that yields to those already there. */
void add_setting(job *task, const char *name, const char *value);
void set_default(job *task, const char *name, const char *value);

/* `old` is the value that add_setting() was given for this name. */
void replace_setting(job *task, const char *name, const char *old, const char *value);

/* A value that beats those already there. `name` is a main name. */
void set_override(job *task, const char *name, const char *value);

const char *folder_of(const char *path);

/* The output's path: -o, or else the parameter. Fails now if it could not be written later, or is
 * the data. */
const char *output_path(const job *task, const char *name);

/* ---- console.c ------------------------------------------------------------------------------ */

/* Takes the library's messages and progress, and Ctrl-C. */
void console_start(const job *task);
void console_rounds(int32_t done, int32_t total);

/* For when results are about to go to standard output, which may be the same terminal. */
void console_hide_bar(void);

/* On standard error, if `verbosity` admits it. */
void tell(const char *pattern, ...) QW_PRINTF(1);

/* A name may hold anything, and must neither start a line nor steer the terminal. */
const char *printable(const char *name);

/* On standard output. */
void print(const char *pattern, ...) QW_PRINTF(1);

_Noreturn void fail(int exit_status, const char *pattern, ...) QW_PRINTF(2);
_Noreturn void finish(void);

/* For the library to report into: check(qw_call(..., &failure)). */
extern qw_error failure;
void check(qw_status status);

/* Its other ranks hear of a failure here. */
extern qw_cluster *cluster;

/* ---- rows.c --------------------------------------------------------------------------------- */

qw_dataset *read_rows(const job *task, const char *path, const qw_dataset *reference,
                      const qw_model *base);

/* The natural form also numbers the classes, and says what it has found. `base` may be NULL. */
qw_dataset *read_training_rows(job *task, const char *path, const qw_model *base);

/* The first few, for people. */
const char *list_classes(const qw_levels *classes, int32_t most);

/* ---- The tasks ------------------------------------------------------------------------------ */

void run_train(job *task);
void run_cv(job *task);
void run_evaluate(job *task);
void run_bench(job *task);
void run_refit(job *task);
void run_save_binary(job *task);
void run_predict(job *task);
void run_convert(job *task);
void run_info(job *task);
void run_params(job *task);

qw_model *load_model(const char *path);
qw_rounds chosen_rounds(const job *task);

#endif
