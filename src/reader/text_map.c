#include "reader/text_map.h"

#include "base/memory.h"

int64_t *qw_text_map_find(const qw_text_map *text_map, qw_span text) {
    const int32_t index = text_map->texts ? qw_level_set_find(text_map->texts, text) : -1;
    return index >= 0 ? &text_map->values[index] : NULL;
}

qw_status qw_text_map_add(qw_text_map *text_map, qw_span text, int64_t value, qw_error *err) {
    int64_t *known = qw_text_map_find(text_map, text);
    if (known) {
        if (value < *known) *known = value;
        return QW_OK;
    }
    if (!text_map->texts)
        QW_CHECK(qw_level_set_create(QW_LEVEL_TEXT, false, &text_map->texts, err));
    QW_CHECK(QW_RESERVE(&text_map->values, &text_map->capacity, text_map->n_words + 1, err));
    QW_CHECK(qw_level_set_add(text_map->texts, text, err));
    text_map->values[text_map->n_words++] = value;
    return QW_OK;
}

qw_span qw_text_map_text(const qw_text_map *text_map, size_t index) {
    return qw_span_of(text_map->texts->values[index]);
}

void qw_text_map_free(qw_text_map *text_map) {
    qw_level_set_free(text_map->texts);
    qw_free(text_map->values);
    *text_map = (qw_text_map){0};
}
