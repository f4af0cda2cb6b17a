/* A set of texts, each with a number. All zeros is an empty one. */
#ifndef QW_READER_TEXT_MAP_H
#define QW_READER_TEXT_MAP_H

#include "input/levels.h"

typedef struct qw_text_map {
    qw_level_set *texts; /* in the order added */
    int64_t *values;
    size_t n_words;
    size_t capacity;
} qw_text_map;

/* The text's number, or NULL if it is not there. */
int64_t *qw_text_map_find(const qw_text_map *text_map, qw_span text);

/* A text that is there already keeps the lesser number. */
qw_status qw_text_map_add(qw_text_map *text_map, qw_span text, int64_t value, qw_error *err);

/* It ends in a NUL. */
qw_span qw_text_map_text(const qw_text_map *text_map, size_t index);
void qw_text_map_free(qw_text_map *text_map);

#endif
