/* Category encoding: the binning of one run, in which numerical features stand for category
 * columns. Such a feature holds the bin of a number that each level has, its target mean or count.
 *
 * A threshold on it cuts the levels in two, and a model stores the side that lacks the unseen ones
 * as an ordinary categorical split. But training rows get their means from the other folds, so they
 * must be routed by the threshold and not by that set. A threshold therefore exists only if no
 * other one cuts the column's levels alike, and the set is enough to find it again, even in a model
 * that was read from a file.
 *
 *   levels by their means    c   a   unseen   d   b
 *   bins                     0   1     2      3   4
 *   threshold 1 is stored as {a, c}, and threshold 2 as {b, d} with its children swapped */
#ifndef QW_BINNING_ENCODING_H
#define QW_BINNING_ENCODING_H

#include "binning/binning.h"
#include "binning/level_values.h"

typedef struct qw_binned_level {
    int32_t category;
    int32_t bin; /* in the Dataset's binning */
} qw_binned_level;

/* An input column. It has no levels here unless it is encoded. */
typedef struct qw_encoded_column {
    bool is_encoded;
    int32_t n_levels;
    qw_binned_level *levels; /* those that were seen, by ascending category */
} qw_encoded_column;

/* Where a feature comes from. */
typedef struct qw_feature_source {
    int32_t feature; /* of the Dataset's binning */
    int32_t n_bins;  /* its own */
    int64_t table;   /* as in qw_column_source; -1 unless the feature is an encoded one */
    bool has_folds;
} qw_feature_source;

typedef struct qw_level_cut {
    uint64_t hash; /* of the column and the set; 0 in an empty slot */
    int32_t feature;
    int32_t threshold;
} qw_level_cut;

typedef struct qw_level_encoding {
    qw_binning *plain; /* the Dataset's */
    uint64_t fold_key;
    int32_t n_folds;
    bool keeps_raw;
    qw_encoded_column *columns;
    qw_feature_source *features;
    int32_t n_features;
    uint8_t *tables;
    int64_t n_table_bytes;
    qw_level_cut *cuts; /* a hash table */
    size_t n_slots;
    int32_t *n_below; /* for each cell of an encoded feature: the seen levels in it and before it */
} qw_level_encoding;

typedef struct qw_encoding_job {
    qw_binning *plain;
    const qw_params *params;
    qw_category_encoders encoders;
    uint64_t fold_key;
    qw_level_layout *layouts; /* of each pass over the labels; their records are equally long */
    int32_t n_passes;
    int64_t *records;   /* pass after pass, and in each the encoded columns one after another */
    int64_t n_counters; /* of a pass */
} qw_encoding_job;

bool qw_encodes_feature(const qw_category_encoders *encoders, const qw_feature *feature);

/* A binning with its `encoding`. Its input columns are those of the plain one, and features stay in
 * their order. */
qw_status qw_binning_encode(const qw_encoding_job *job, qw_binning **out, qw_error *err);
void qw_encoding_free(qw_level_encoding *encoding);

/* encoded_layout.c: that binning, which takes `encoding` if it succeeds. */
qw_status qw_encoding_arrange(qw_level_encoding *encoding, qw_binning **out, qw_error *err);

/* How rows are rewritten: a source for each new column, and a new cell or -1 for each old one. */
void qw_encoding_map_columns(const qw_binning *binning, qw_column_source *out);
void qw_encoding_map_cells(const qw_binning *binning, int32_t *out);

/* The binning that Datasets have. */
static inline const qw_binning *qw_binning_plain(const qw_binning *binning) {
    return binning->encoding ? binning->encoding->plain : binning;
}

static inline bool qw_feature_is_encoded(const qw_binning *binning, int32_t feature) {
    return binning->encoding && binning->encoding->features[feature].table >= 0;
}

static inline bool qw_column_is_encoded(const qw_binning *binning, int32_t column) {
    return binning->encoding && binning->encoding->columns[column].is_encoded;
}

/* Whether the rule sends unseen levels left, so that a model has its children the other way. */
bool qw_rule_is_swapped(const qw_binning *binning, const qw_rule *rule);

/* The set of a rule on an encoded feature. `out` may be NULL, to count it. */
int32_t qw_rule_categories(const qw_binning *binning, const qw_rule *rule, int32_t *out);

/* The rule on an encoded feature that has this set, if there is one. */
bool qw_encoding_find_rule(const qw_level_encoding *encoding, int32_t column,
                           const int32_t *categories, int32_t count, qw_rule *out);

#endif
