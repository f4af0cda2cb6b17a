/* What a Dataset and its models know of the input's columns: their names and category levels. */
#ifndef QW_INPUT_SCHEMA_H
#define QW_INPUT_SCHEMA_H

#include "input/origin.h"

typedef struct qw_level_set qw_level_set;

enum {
    QW_TRAIT_IGNORED = 1,    /* named in ignore_column; its list of levels, if any, is empty */
    QW_TRAIT_IDENTIFIER = 2, /* text that hardly repeats: a model keeps only the levels it names */
};

typedef struct qw_schema {
    int32_t n_columns;
    char **names;        /* as given: any text, possibly repeated */
    char **plain_names;  /* distinct, and fit for LightGBM's formats */
    char **source_names; /* NULL, or those of the table, which `names` replaced */
    uint8_t *traits;
    qw_level_set **levels; /* each may be NULL; read them with qw_schema_levels() */
    bool has_names;        /* false while they are Column_0, Column_1, ... */
    qw_origin origin;
} qw_schema;

/* `names` may be NULL. */
qw_status qw_schema_create(int32_t n_columns, const char *const *names, qw_schema **out,
                           qw_error *err);
qw_status qw_schema_copy(const qw_schema *schema, qw_schema **out, qw_error *err);
void qw_schema_free(qw_schema *schema);

/* Takes n_columns names, or NULL for the defaults. A name that LightGBM's formats can hold is its
 * own plain name, unless an earlier column has it. On failure the old names stay. */
qw_status qw_schema_set_names(qw_schema *schema, const char *const *names, qw_error *err);

/* NULL changes nothing. */
qw_status qw_schema_set_source_names(qw_schema *schema, const char *const *names, qw_error *err);

/* False if either list is NULL. */
bool qw_names_equal(char *const *own, const char *const *names, int32_t count);

/* LightGBM separates names by spaces, and writes them into JSON without escaping anything. */
bool qw_is_plain_byte(char byte);

/* Copies the levels in; NULL removes them. Fails if two are equal, or one is not of its type. */
qw_status qw_schema_set_levels(qw_schema *schema, int32_t column, const qw_levels *levels,
                               qw_error *err);
const qw_levels *qw_schema_levels(const qw_schema *schema, int32_t column);
bool qw_schema_has_levels(const qw_schema *schema);

/* Fills in the names and levels, and zeroes the rest. Fails if there is no such column. */
qw_status qw_schema_describe(const qw_schema *schema, int32_t column, qw_feature_info *out,
                             qw_error *err);

#endif
