/* Parameters, parsed and checked. Each is a member of qw_params.
 *
 *   params.def  the list: names, aliases, types, defaults, ranges and help
 *   table.c     that list as data, the names of choices, and looking up either
 *   params.c    from "key=value" text to qw_params
 *   values.c    one value: parsed, written and freed
 *   rules.c     how parameters bear on each other: what follows, what warns and what conflicts
 *   encoders.c  the value of `category_encoders`
 *   outputs.c   how many outputs a run has, and which labels and metrics go with them
 *   own_objectives.c  the rules of lists of levels, and of the objectives that LightGBM lacks
 *   dataset.c   which parameters a Dataset fixes, and lists of its columns
 *   named.c     columns that are given by name
 *   config.c    text for programs: as given, from config files, and one value at a time
 *   block.c     all parameters written out: in a model file, as JSON, and for ranks to compare */
#ifndef QW_PARAMS_PARAMS_H
#define QW_PARAMS_PARAMS_H

#include "base/text.h"
#include "math/choices.h"

typedef int32_t qw_param_int;
typedef double qw_param_double;
typedef bool qw_param_bool;
typedef const char *qw_param_string; /* "" if not given, never NULL */
typedef qw_objective_kind qw_param_objective;
typedef qw_boosting qw_param_boosting;
typedef qw_sampling qw_param_sampling;
typedef qw_device_type qw_param_device;
typedef qw_monotone_method qw_param_monotone;
typedef qw_strategy qw_param_strategy;
typedef qw_tree_learner qw_param_learner;
typedef qw_aft_distribution qw_param_distribution;
typedef qw_task qw_param_task;
typedef qw_decimal qw_param_decimal;
typedef qw_toggle qw_param_toggle;

typedef struct qw_param_int_list {
    int32_t *items;
    int32_t count;
} qw_param_int_list;

typedef struct qw_param_double_list {
    double *items;
    int32_t count;
} qw_param_double_list;

typedef struct qw_param_string_list {
    char **items;
    int32_t count;
} qw_param_string_list;

typedef struct qw_param_metric_list {
    qw_metric_kind items[QW_N_METRICS];
    int32_t count;
} qw_param_metric_list;

/* Set i is items[starts[i]] up to items[starts[i + 1]]. */
typedef struct qw_param_int_sets {
    int32_t *items;
    int32_t *starts;
    int32_t count;
} qw_param_int_sets;

typedef enum qw_param_id {
#define QW_PARAM(name, ...) QW_PARAM_##name,
#include "params/params.def"
#undef QW_PARAM
    QW_N_PARAMS
} qw_param_id;

/* The values are those that hold after all rules: seeds derived from `seed`, `num_leaves` from
 * `max_depth`, `metric` from the objective, `eval_at` (ascending) and `label_gain` filled in,
 * boosting=goss resolved, `reg_sqrt` off where the objective has no use for it. */
typedef struct qw_params {
#define QW_PARAM(name, type, ...) qw_param_##type name;
#include "params/params.def"
#undef QW_PARAM
    char *given[QW_N_PARAMS]; /* the text of each value that was given; NULL for the others */
    int32_t n_label_columns;  /* 0 until qw_params_fit_labels() */
} qw_params;

#define QW_GIVEN(params, name) ((params)->given[QW_PARAM_##name] != NULL)

/* `text` is as quickwood.h describes, or NULL. Warns of unknown and repeated keys. */
qw_status qw_params_parse(const char *text, qw_params **out, qw_error *err);

/* The same for text whose warnings have been given, or will be. */
qw_status qw_params_parse_quietly(const char *text, qw_params **out, qw_error *err);

/* New parameters: those given to `base`, then `text` on top. An empty value unsets its key. */
qw_status qw_params_update(const qw_params *base, const char *text, qw_params **out, qw_error *err);
qw_status qw_params_update_quietly(const qw_params *base, const char *text, qw_params **out,
                                   qw_error *err);
qw_status qw_params_copy(const qw_params *params, qw_params **out, qw_error *err);
void qw_params_free(qw_params *params);

/* Fails on what cannot be trained: parameters that conflict, and lists that do not fit the number
 * of columns. Parsing leaves these alone, since a Dataset or a predictor does not mind them. */
qw_status qw_params_check_training(const qw_params *params, int32_t n_columns, qw_error *err);

/* Makes `num_class` the number of outputs, and so of trees in a round, for labels of so many
 * columns. Fails unless the objective and the metrics take such labels. */
qw_status qw_params_fit_labels(qw_params *params, int32_t n_label_columns, qw_error *err);

/* Fails if a set of the run has labels of another number of columns. It may have none. */
qw_status qw_params_check_label_columns(const qw_params *params, int32_t n_columns, qw_error *err);

/* Whether there are several outputs, each with a column of labels to itself. */
bool qw_has_label_for_each_output(const qw_params *params);

/* Whether there are several outputs, each for a level of `alpha`. */
bool qw_has_levels(const qw_params *params);

/* Whether the objective is normal, with `normal_calibration`. */
bool qw_is_calibrated(const qw_params *params);

/* Whether there are several outputs, and a round's trees all have the same splits. */
static inline bool qw_shares_trees(const qw_params *params) {
    return params->multi_strategy == QW_STRATEGY_SHARED_TREES && params->num_class > 1;
}

/* Whether monotone_constraints gives any column a direction. */
static inline bool qw_has_monotone_column(const qw_params *params) {
    for (int32_t i = 0; i < params->monotone_constraints.count; i++)
        if (params->monotone_constraints.items[i]) return true;
    return false;
}

/* Fails if `after` gives a value that a Dataset built with `built` cannot honour. What `after` does
 * not give is not compared. */
qw_status qw_params_check_dataset(const qw_params *built, const qw_params *after, qw_error *err);

/* Fails if the leaf size is below the least for which a Dataset has all its columns. */
qw_status qw_params_check_leaf_size(const qw_params *params, int32_t least_leaf, qw_error *err);

/* New parameters: `params`, with the Dataset group as it is in `built`. */
qw_status qw_params_adopt_dataset(const qw_params *params, const qw_params *built, qw_params **out,
                                  qw_error *err);

/* Sets `marks[column]` for the columns that `categorical_feature` or `ignore_column` lists, by
 * index or by name. `names` may be NULL if the columns have none. */
qw_status qw_params_mark_columns(const qw_params *params, qw_param_id id, const char *const *names,
                                 int32_t n_columns, bool *marks, qw_error *err);

typedef struct qw_column_names {
    const char *const *names; /* NULL if the columns have none */
    const char *const *plain_names;
    int32_t count;
} qw_column_names;

/* New parameters, in which constraints that name their columns have their numbers instead. */
qw_status qw_params_number_columns(const qw_params *params, const qw_column_names *columns,
                                   qw_params **out, qw_error *err);

/* Adds text that qw_params_parse() turns back into the same parameters. */
void qw_params_write_given(const qw_params *params, qw_text *text);

/* Adds the `key = value` lines of a config file as such text. */
qw_status qw_params_from_config(const char *config, size_t size_bytes, qw_text *text,
                                qw_error *err);

/* Adds a `name=value` line for everything on which the ranks of a run must agree. Parameters that
 * mean the same give the same text. */
void qw_params_write_canonical(const qw_params *params, qw_text *text);

/* Adds a model's `[name: value]` lines: what stands between `parameters:` and the blank line. */
void qw_params_write_block(const qw_params *params, qw_text *text);

/* Adds such lines, of ours or LightGBM's, as a JSON object of typed values. Lines that are not
 * understood are passed over. */
void qw_params_block_to_json(const char *block, size_t size_bytes, qw_text *json);

enum { QW_MAX_ENCODERS = 16 };

/* A level's count of rows, or its mean label. */
typedef struct qw_category_encoder {
    bool is_count;
    bool has_prior; /* or the mean of all labels is the prior */
    double prior;   /* what an unseen level gets */
} qw_category_encoder;

typedef struct qw_category_encoders {
    qw_category_encoder items[QW_MAX_ENCODERS];
    int32_t count;
    int32_t fewest_levels; /* of a column that is encoded */
    bool keeps_raw;        /* such a column is still split as categories, too */
} qw_category_encoders;

qw_status qw_params_encoders(const qw_params *params, qw_category_encoders *out, qw_error *err);
bool qw_encoders_read_labels(const qw_category_encoders *encoders);
bool qw_params_encode_alike(const qw_params *a, const qw_params *b);

/* How scores become predictions; math/link.h has the type. */
struct qw_link qw_link_of(const qw_params *params);

/* A copy of one parameter's value in such lines. `*out` is left alone if they have none. */
qw_status qw_params_block_value(const char *block, const char *name, char **out, qw_error *err);

/* Main names, as models and reports spell them. */
const char *qw_objective_name(qw_objective_kind objective);
const char *qw_metric_name(qw_metric_kind metric);

/* Finds an objective by any of its names, in any case. */
bool qw_objective_find(const char *name, size_t size_bytes, qw_objective_kind *out);

#endif
