/* A list of distinct texts that can be searched: a column's category levels.
 *
 * Levels are compared by spelling, so each number has just one: a whole number is spelt as an
 * integer whatever its type, and any other as qw_format_short() spells it. */
#ifndef QW_INPUT_LEVELS_H
#define QW_INPUT_LEVELS_H

#include <stdatomic.h>

#include "base/number.h"
#include "base/span.h"
#include "input/schema.h"

struct qw_level_set {
    qw_levels view;
    char **values;
    size_t capacity;
    int32_t *slots; /* a hash table of positions + 1 */
    size_t n_slots; /* 0 or a power of two */
    size_t n_filled;
    _Atomic(struct qw_level_index *) index; /* see input/match_levels.h; NULL until it is needed */
};

/* Stands for a missing value. */
#define QW_NO_LEVEL ((qw_span){NULL, NULL})

qw_status qw_level_set_create(qw_level_type type, bool ordered, qw_level_set **out, qw_error *err);

/* Fails if two levels are equal, or one is not of its type. `*out` is to be freed even then. */
qw_status qw_level_set_copy(const qw_levels *levels, qw_level_set **out, qw_error *err);
void qw_level_set_free(qw_level_set *set);

/* The position of exactly this text, or -1. */
int32_t qw_level_set_find(const qw_level_set *set, qw_span text);

/* The position of the level that a value of a file or a frame stands for, or -1: the one that is
 * spelt exactly so, or else the first with the same normal form (input/normal_form.h). */
int32_t qw_level_set_match(const qw_level_set *set, qw_span text);

/* The first level with the text's normal form, or -1. */
int32_t qw_level_set_first_alike(const qw_level_set *set, qw_span text);

/* Appends the text unless it is there. */
qw_status qw_level_set_add(qw_level_set *set, qw_span text, qw_error *err);

/* Checks what the caller gave, all but that the levels are distinct. */
qw_status qw_levels_check(const qw_levels *levels, qw_error *err);

/* The one spelling of a level that was checked. It may be written to `buffer`. */
qw_span qw_levels_spell(const qw_levels *levels, int64_t index, qw_spelling *buffer);
qw_span qw_level_of_number(double value, qw_spelling *buffer);

/* The order in which pandas sorts levels: numbers by value, and text by code point. */
int qw_level_compare(qw_level_type type, qw_span a, qw_span b);

#endif
