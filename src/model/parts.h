/* What a model is made of, for src/model/, src/predict/ and train/create_model.c.
 *
 * The members of a model that others may hold are read under qw_lock(), except `columns` and
 * `n_classes`, which are fixed. A private qw_model_copy() needs no lock. */
#ifndef QW_MODEL_PARTS_H
#define QW_MODEL_PARTS_H

#include "input/schema.h"
#include "math/link.h"
#include "model/model.h"

/* An entry of `feature_infos`. */
typedef struct qw_column_range {
    bool is_used;
    double least;
    double greatest;
    int32_t n_categories; /* 0 unless categorical */
    int32_t *categories;  /* from -1 */
    bool is_encoded;      /* so its other levels count as unseen, and are not saved */
} qw_column_range;

/* The `pandas_categorical` of a file whose schema has no levels. All zeros means none. */
typedef struct qw_pandas_levels {
    char *json;
    qw_level_set **lists; /* NULL for one that cannot be read */
    int32_t n_lists;
    bool *is_named; /* for each column: whether categorical_feature named it */
} qw_pandas_levels;

/* This and the settings never change once a model has them, and copies of the model share them. */
typedef struct qw_model_columns {
    atomic_int n_references;
    int32_t label_index;
    qw_schema *schema;
    qw_column_range *ranges;
    qw_pandas_levels pandas_levels;
} qw_model_columns;

typedef struct qw_model_settings {
    atomic_int n_references;
    qw_link link;
    bool is_averaged;
    int32_t *monotone;  /* for each column, or NULL */
    char *params_block; /* its lines, or NULL */
} qw_model_settings;

typedef struct qw_record_entry {
    char *name;
    qw_record_scope scope;
    int32_t n_rounds; /* that the model had when it was set */
    int64_t count;
    double *values;
} qw_record_entry;

typedef struct qw_record {
    qw_record_entry *entries;
    int32_t count;
} qw_record;

struct qw_model {
    atomic_int n_references;
    atomic_uint_fast64_t version;
    int32_t n_classes; /* and trees in a round */
    qw_model_columns *columns;
    qw_model_settings *settings;
    bool is_linear;
    int32_t first_round; /* of a copy: where its rounds began in the original */
    int32_t n_trees;
    size_t capacity;
    const qw_tree **trees;
    qw_record record;
    qw_schema *class_names; /* as the levels of its one column, or NULL */
};

/* A model of one class whose columns and settings are there, but all zeros. */
qw_status qw_model_new(qw_model **out, qw_error *err);

/* Gives the model `schema`, even on failure, and a range for each column that says it is unused. */
qw_status qw_model_set_schema(qw_model *model, qw_schema *schema, qw_error *err);

/* Gives a private copy columns of its own, without `pandas_levels`. After a failure it can only be
 * freed. */
qw_status qw_model_own_columns(qw_model *copy, qw_error *err);

/* qw_model_copy(), with only those levels of an identifier that its splits name. */
qw_status qw_model_copy_to_save(const qw_model *model, qw_rounds rounds, qw_model **out,
                                qw_error *err);

/* Whether a level only keeps the place of one that was left out. */
bool qw_level_is_left_out(const char *level);

/* The range within `n_rounds`, with its true count. */
qw_rounds qw_rounds_clamp(qw_rounds rounds, int32_t n_rounds);

/* NULL if there is none. */
qw_record_entry *qw_record_find(const qw_record *record, const char *name);

/* Adds the entry, whose name and values are copied, in place of any of that name. */
qw_status qw_record_set(qw_record *record, const qw_record_entry *entry, qw_error *err);
qw_status qw_record_copy(const qw_record *record, qw_record *out, qw_error *err);

/* Leaves what holds for a model of only these rounds, which must be a true range. */
void qw_record_cut(qw_record *record, qw_rounds kept);

/* Drops what no longer holds once a tree of this round has changed. */
void qw_record_note_edit(qw_record *record, int32_t round);
void qw_record_clear(qw_record *record);

/* Makes the classes that a new model's schema brought from its Dataset the model's own. */
qw_status qw_model_adopt_classes(qw_model *model, qw_error *err);

#endif
