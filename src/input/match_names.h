/* Which of a table's columns holds each feature of a model or a Dataset. docs/inputs.md has the
 * rules. */
#ifndef QW_INPUT_MATCH_NAMES_H
#define QW_INPUT_MATCH_NAMES_H

#include "input/schema.h"

/* What is done with a feature's column. */
enum {
    QW_USE_READ = 1,    /* it is read if it is there */
    QW_USE_NEEDED = 2,  /* it must be there */
    QW_USE_SECONDS = 4, /* its values in training could be seconds since 1970 */
};

/* What a table is matched to. All is borrowed. */
typedef struct qw_match_target {
    const qw_schema *schema;
    const uint8_t *uses;         /* for each feature; NULL if all are read and needed */
    bool is_lenient;             /* predict_disable_shape_check: absent columns are 0 */
    bool is_own;                 /* the levels were collected from these very tables */
    qw_level_set *const *levels; /* NULL, or those that stand in for the schema's */
} qw_match_target;

static inline uint8_t qw_target_use(const qw_match_target *target, int32_t feature) {
    return target->uses ? target->uses[feature] : QW_USE_READ | QW_USE_NEEDED;
}

/* From 1973 to 2286, or as long before 1970. Other units of time lie far from that. */
static inline bool qw_could_be_seconds(double value) {
    const double size = value < 0 ? -value : value;
    return size >= 1e8 && size < 1e10;
}

/* QW_USE_SECONDS or 0, for a feature with this range in training. */
uint8_t qw_use_of_range(const qw_schema *schema, int32_t feature, double least, double greatest);

/* False for NULL, for Column_N, and for 0, 1, 2 in order. */
bool qw_are_real_names(const char *const *names, int32_t count);

/* qw_schema_set_names(), after which the schema still answers to its table's own names. */
qw_status qw_schema_rename(qw_schema *schema, const char *const *names, qw_error *err);

/* Whether a caller's names, one for each feature, say where the features are. If not, they are new
 * names for them. */
qw_status qw_names_place_features(const qw_schema *schema, const char *const *names, bool *out,
                                  qw_error *err);

/* Whether it has real names, of its own or its table's. */
bool qw_schema_has_real_names(const qw_schema *schema);

/* Sets each feature's place among the names, or -1. If `*by_name` is false, the columns go by
 * position, and their number has not been checked. `names` may be NULL. */
qw_status qw_match_names(const qw_match_target *target, const char *const *names, int32_t count,
                         int32_t *places, bool *by_name, qw_error *err);

/* How many of the features the names stand for, whether or not that is enough. */
qw_status qw_count_shared_names(const qw_schema *schema, const char *const *names, int32_t count,
                                int32_t *out, qw_error *err);

#endif
