/* params.def as data, and the code for each type of value. Private to src/params/. */
#ifndef QW_PARAMS_TABLE_H
#define QW_PARAMS_TABLE_H

#include "base/span.h"
#include "params/params.h"

/* The flags of params.def. */
enum { FIRST = 1, UNSAVED = 2, OWN = 4, LOCAL = 8, LOADING = 16 };

typedef enum qw_param_form {
    QW_FORM_INT,
    QW_FORM_DOUBLE,
    QW_FORM_BOOL,
    QW_FORM_STRING,
    QW_FORM_CHOICE,
    QW_FORM_INT_LIST,
    QW_FORM_DOUBLE_LIST,
    QW_FORM_STRING_LIST,
    QW_FORM_METRIC_LIST,
    QW_FORM_INT_SETS,
} qw_param_form;

typedef struct qw_choice {
    const char *name;
    const char *aliases;
} qw_choice;

typedef struct qw_param_type {
    qw_param_form form;
    const char *name;
    const qw_choice *choices; /* one for each value of its enum */
    int32_t n_choices;
    const char *listing; /* the choices, for people */
} qw_param_type;

typedef struct qw_param_entry {
    const char *name;
    const qw_param_type *type;
    const char *default_value;
    const char *range;
    const char *group;
    const char *aliases;
    const char *help;
    size_t offset; /* in qw_params */
    int32_t flags;
} qw_param_entry;

extern const qw_param_entry qw_param_table[QW_N_PARAMS];

/* `*precedence` is 0 for a main name, and from 1 for aliases. The least wins. */
bool qw_param_find(qw_span key, qw_param_id *id, int32_t *precedence);

/* Fails if an unknown name is a slip of the pen. Others may be meant for another library. */
qw_status qw_param_check_unknown(qw_span key, qw_error *err);
bool qw_choice_find(const qw_param_type *type, qw_span name, int32_t *out);

/* The metric that an objective reports by default. False for `custom`. */
bool qw_objective_metric(qw_objective_kind objective, qw_metric_kind *out);

/* Parses `text` into a member that is zero, checking its range. */
qw_status qw_value_parse(qw_params *params, qw_param_id id, const char *text, qw_error *err);
void qw_value_free(qw_params *params, qw_param_id id);

/* Adds a member as text that parses back to it. */
void qw_value_write(const qw_params *params, qw_param_id id, qw_text *text);

/* Sets what follows from other parameters. */
qw_status qw_params_derive(qw_params *params, qw_error *err);

/* The shares of own_objectives.c in that, and in qw_params_check_training(). */
qw_status qw_params_derive_own(qw_params *params, qw_error *err);
qw_status qw_params_check_own(const qw_params *params, qw_error *err);

/* Warns of what the parameters marked in `fresh` cannot do. */
void qw_params_advise(const qw_params *params, const bool *fresh);

/* Whether a value is one that stays empty until qw_params_number_columns(). */
bool qw_param_names_columns(qw_param_id id, const char *text);

/* Takes a column's name off the start of a list, and gives its number, or -1. The name is followed
 * by one of `ends` or by nothing. It may hold those too, so the longest that fits is taken. */
int32_t qw_cut_column_name(qw_span *list, const char *ends, const char *const *names,
                           int32_t n_columns);

/* Whether a built Dataset has settled this parameter. */
bool qw_param_is_fixed(qw_param_id id);

#endif
