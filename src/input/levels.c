#include "input/levels.h"

#include "base/memory.h"
#include "input/normal_form.h"
#include "math/random.h"

qw_status qw_level_set_create(qw_level_type type, bool ordered, qw_level_set **out, qw_error *err) {
    QW_CHECK(QW_CALLOC(out, 1, err));
    (*out)->view = (qw_levels){.type = type, .ordered = ordered};
    return QW_OK;
}

void qw_level_set_free(qw_level_set *set) {
    if (!set) return;
    for (int32_t i = 0; i < set->view.count; i++) qw_free(set->values[i]);
    qw_free(set->values);
    qw_free(set->slots);
    qw_free(set->index);
    qw_free(set);
}

static uint64_t hash_from(uint64_t hash, qw_span text) {
    size_t at = 0;
    for (uint64_t word = 0; at + sizeof word <= qw_span_size(text); at += sizeof word) {
        memcpy(&word, text.at + at, sizeof word);
        hash = qw_random_bits(hash, word);
    }
    uint64_t tail = 0;
    for (; at < qw_span_size(text); at++) tail = tail << 8 | (uint8_t)text.at[at];
    return qw_random_bits(hash, tail);
}

/* The hash that the normal form of a trimmed text would have, if it were written out. */
static uint64_t hash_of_normal_form(qw_span text) {
    if (qw_is_normal_inside(text)) return hash_from(0, text);
    qw_normal_form form = {.rest = text};
    for (uint64_t hash = 0;;) {
        char word[sizeof(uint64_t)];
        size_t size = 0;
        while (size < sizeof word && (word[size] = qw_normal_form_next(&form))) size++;
        if (size < sizeof word) return hash_from(hash, (qw_span){word, word + size});
        uint64_t bits = 0;
        memcpy(&bits, word, sizeof bits);
        hash = qw_random_bits(hash, bits);
    }
}

static bool is_spelt(const char *value, qw_span text) {
    size_t at = 0;
    while (at < qw_span_size(text) && value[at] && value[at] == text.at[at]) at++;
    return at == qw_span_size(text) && !value[at];
}

/* The slot that holds the text, or the empty one where it belongs. */
static int32_t *slot_of(const qw_level_set *set, qw_span text) {
    for (size_t at = hash_from(0, text);; at++) {
        int32_t *slot = &set->slots[at & (set->n_slots - 1)];
        if (*slot == 0 || is_spelt(set->values[*slot - 1], text)) return slot;
    }
}

int32_t qw_level_set_find(const qw_level_set *set, qw_span text) {
    return set->n_slots && text.at ? *slot_of(set, text) - 1 : -1;
}

/* The slot of the first level with the text's normal form, or the empty one where that belongs. */
static int32_t *slot_of_normal_form(const qw_level_set *set, qw_span text) {
    text = qw_trim_blanks(text);
    for (size_t at = hash_of_normal_form(text);; at++) {
        int32_t *slot = &set->slots[at & (set->n_slots - 1)];
        if (*slot == 0) return slot;
        const char *level = set->values[*slot - 1];
        if (is_spelt(level, text) || qw_normal_forms_equal(qw_span_of(level), text)) return slot;
    }
}

/* Booleans also come as the numbers 0 and 1. */
static qw_span as_boolean(qw_span text) {
    if (qw_span_size(text) != 1 || (*text.at != '0' && *text.at != '1')) return text;
    return qw_span_of(*text.at == '1' ? "true" : "false");
}

int32_t qw_level_set_match(const qw_level_set *set, qw_span text) {
    if (!set->n_slots || !text.at) return -1;
    if (set->view.type == QW_LEVEL_BOOLEAN) text = as_boolean(text);
    const int32_t exact = *slot_of(set, text);
    return (exact ? exact : *slot_of_normal_form(set, text)) - 1;
}

int32_t qw_level_set_first_alike(const qw_level_set *set, qw_span text) {
    return set->n_slots ? *slot_of_normal_form(set, text) - 1 : -1;
}

static void fill_slot(qw_level_set *set, int32_t *slot, int32_t position) {
    if (*slot) return;
    *slot = position + 1;
    set->n_filled++;
}

/* A level that is not in normal form takes a second slot, where that form leads. Levels are entered
 * in order, so a search meets the first of those that share a form before the others. */
static void enter_level(qw_level_set *set, int32_t position) {
    const qw_span text = qw_span_of(set->values[position]);
    fill_slot(set, slot_of(set, text), position);
    if (qw_span_size(qw_trim_blanks(text)) < qw_span_size(text) || !qw_is_normal_inside(text))
        fill_slot(set, slot_of_normal_form(set, text), position);
}

static qw_status make_room(qw_level_set *set, qw_error *err) {
    const int32_t count = set->view.count;
    if (count == INT32_MAX - 1) return QW_FAIL(err, QW_ERROR_ARGUMENT, "There are too many levels");
    QW_CHECK(QW_RESERVE(&set->values, &set->capacity, count + 1, err));
    set->view.values = (const char *const *)set->values;
    if (set->n_filled < set->n_slots / 2) return QW_OK;
    const size_t n_slots = QW_MAX(2 * set->n_slots, 16);
    int32_t *slots = NULL;
    QW_CHECK(QW_CALLOC(&slots, n_slots, err));
    qw_free(set->slots);
    set->slots = slots;
    set->n_slots = n_slots;
    set->n_filled = 0;
    for (int32_t i = 0; i < count; i++) enter_level(set, i);
    return QW_OK;
}

qw_status qw_level_set_add(qw_level_set *set, qw_span text, qw_error *err) {
    if (qw_level_set_find(set, text) >= 0) return QW_OK;
    if (memchr(text.at, 0, qw_span_size(text)))
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "A level cannot hold a NUL character");
    QW_CHECK(make_room(set, err));
    QW_CHECK(qw_span_copy(&set->values[set->view.count], text, err));
    enter_level(set, set->view.count++);
    if (set->index) qw_free(atomic_exchange(&set->index, NULL));
    return QW_OK;
}

static bool is_of_type(const char *value, qw_level_type type) {
    const char *end = value + strlen(value);
    const char *digits = value + (*value == '-');
    double number = 0;
    switch (type) {
    case QW_LEVEL_INTEGER: return digits < end && digits + strspn(digits, "0123456789") == end;
    case QW_LEVEL_REAL: return qw_scan_double(value, end, &number) == end;
    case QW_LEVEL_BOOLEAN: return strcmp(value, "false") == 0 || strcmp(value, "true") == 0;
    default: return true;
    }
}

qw_status qw_levels_check(const qw_levels *levels, qw_error *err) {
    static const char *const kinds[] = {"text", "an integer", "a number", "false or true"};
    if ((unsigned)levels->type >= QW_COUNT_OF(kinds))
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Unknown level type %d", (int)levels->type);
    if (levels->count < 0 || (levels->count > 0 && !levels->values))
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The list of %d levels is not there", levels->count);
    for (int32_t i = 0; i < levels->count; i++) {
        const char *value = levels->values[i];
        if (!value) return QW_FAIL(err, QW_ERROR_ARGUMENT, "Level %d is NULL", i);
        if (!is_of_type(value, levels->type))
            return QW_FAIL(err, QW_ERROR_ARGUMENT, "The level \"%.100s\" is not %s", value,
                           kinds[levels->type]);
    }
    return QW_OK;
}

qw_status qw_level_set_copy(const qw_levels *levels, qw_level_set **out, qw_error *err) {
    QW_CHECK(qw_levels_check(levels, err));
    QW_CHECK(qw_level_set_create(levels->type, levels->ordered, out, err));
    for (int32_t i = 0; i < levels->count; i++) {
        qw_spelling buffer;
        QW_CHECK(qw_level_set_add(*out, qw_levels_spell(levels, i, &buffer), err));
        if ((*out)->view.count == i)
            return QW_FAIL(err, QW_ERROR_ARGUMENT, "The level \"%.100s\" is listed twice",
                           levels->values[i]);
    }
    return QW_OK;
}

qw_span qw_level_of_number(double value, qw_spelling *buffer) {
    const bool is_whole = fabs(value) < 0x1p63 && value == floor(value);
    const size_t size = is_whole ? qw_format_int64(buffer->text, (int64_t)value)
                                 : qw_format_short(buffer->text, value);
    return (qw_span){buffer->text, buffer->text + size};
}

qw_span qw_levels_spell(const qw_levels *levels, int64_t index, qw_spelling *buffer) {
    const qw_span text = qw_span_of(levels->values[index]);
    if (levels->type != QW_LEVEL_INTEGER && levels->type != QW_LEVEL_REAL) return text;
    int64_t integer = 0;
    double number = 0;
    if (qw_span_int64(text, &integer))
        return (qw_span){buffer->text, buffer->text + qw_format_int64(buffer->text, integer)};
    if (levels->type == QW_LEVEL_REAL && qw_span_double(text, &number))
        return qw_level_of_number(number, buffer);
    return text;
}

int qw_level_compare(qw_level_type type, qw_span a, qw_span b) {
    int sign = 1;
    if (type == QW_LEVEL_INTEGER || type == QW_LEVEL_REAL) {
        double x = 0;
        double y = 0;
        (void)qw_span_double(a, &x);
        (void)qw_span_double(b, &y);
        const uint64_t x_key = qw_sort_key(x);
        const uint64_t y_key = qw_sort_key(y);
        if (x_key != y_key) return x_key < y_key ? -1 : 1;
        /* Integers that round to one double are told apart by their digits. */
        if (x < 0) sign = -1;
    }
    const int order = memcmp(a.at, b.at, QW_MIN(qw_span_size(a), qw_span_size(b)));
    if (order) return order < 0 ? -sign : sign;
    return sign * ((qw_span_size(a) > qw_span_size(b)) - (qw_span_size(a) < qw_span_size(b)));
}
