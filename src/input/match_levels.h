/* Finding a level by its value, whatever the type: 1010 and "1010", True and 1, a float32 and its
 * float64, a date and its text. */
#ifndef QW_INPUT_MATCH_LEVELS_H
#define QW_INPUT_MATCH_LEVELS_H

#include "input/levels.h"
#include "input/text_value.h"

enum { QW_NEW_LEVEL = -1, QW_AMBIGUOUS_LEVEL = -2 };

typedef enum qw_value_kind {
    QW_VALUE_MISSING,
    QW_VALUE_TEXT,
    QW_VALUE_INTEGER,
    QW_VALUE_REAL,
    QW_VALUE_FLOAT32,
    QW_VALUE_BOOLEAN,
    QW_VALUE_TIME,
} qw_value_kind;

/* One item of a table. */
typedef struct qw_value {
    qw_value_kind kind;
    double number;
    qw_span text; /* of a text, and of an integer that is too wide for `number` */
} qw_value;

/* The levels that read as numbers or times, in order of value. It is one block of memory. */
typedef struct qw_level_index {
    int32_t n_numbers;
    int32_t n_whole;
    int32_t n_times;
    bool has_code[2];     /* some level is also a code, of those from 0 and of those from 1 */
    bool has_non_code[2]; /* some level is a number that is no code */
    size_t n_slots;       /* a power of two */
    int32_t *slots; /* texts by loose form: a position + 1, negated if others share the form */
    bool *has_twin; /* for each text: it is the first of several with one normal form */
    size_t count;
    struct qw_level_entry {
        double value;
        int32_t position;
        uint8_t rank;
    } entries[];
} qw_level_index;

/* Makes the set's index, unless it has one. Many threads may do so at once. The functions below
 * need it, and adding a level drops it. */
qw_status qw_level_index_prepare(const qw_level_set *set, qw_error *err);

/* Whether the levels are words, so that a column of integers holds their codes. */
bool qw_levels_take_codes(const qw_level_set *set);

/* These give a position, QW_NEW_LEVEL or QW_AMBIGUOUS_LEVEL. */
int32_t qw_level_of_value(const qw_level_set *set, const qw_value *value);
int32_t qw_level_of_text(const qw_level_set *set, qw_span text, const qw_notation *notation);

/* Whether a column's new texts may be its levels typed otherwise. An identifier's may not, since a
 * model does not keep all of those. */
static inline bool qw_levels_match_loosely(const qw_schema *schema, int32_t column) {
    return !(schema->traits[column] & QW_TRAIT_IDENTIFIER);
}

/* For a text that is new: the only level of its loose form (input/loose_form.h), or QW_NEW_LEVEL.
 * Where there are several, training told such spellings apart, and this is one more. */
int32_t qw_level_typed_otherwise(const qw_level_set *set, qw_span text);

/* What a level of a list that was checked stands for. */
qw_value qw_levels_value(const qw_levels *levels, int64_t index);

#endif
