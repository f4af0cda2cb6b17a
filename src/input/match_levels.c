#include "input/match_levels.h"

#include <stdlib.h>

#include "base/memory.h"
#include "input/loose_form.h"
#include "input/normal_form.h"
#include "math/values.h"

typedef struct qw_level_entry entry;

/* How closely an entry stands for its level. The closest of equal entries wins. */
enum {
    RANK_NUMBER,
    RANK_TEXT,    /* the level is a text that reads as the number */
    RANK_NEAR,    /* the level's float32, or the short decimal of a level that is a float32 */
    RANK_FLOAT32, /* the level's float32, which is whole and so could be a level in its own right */
    RANK_TIME,
    MAX_ENTRIES_PER_LEVEL = 2,
    FLOAT32_DIGITS = 9,
};

static bool is_whole(double value) {
    return value == floor(value);
}

static bool is_wide(qw_span text, double number) {
    if (fabs(number) < 0x1p53) return false;
    (void)qw_span_skip(&text, "-");
    while (text.at < text.end && *text.at >= '0' && *text.at <= '9') text.at++;
    return text.at == text.end;
}

qw_value qw_levels_value(const qw_levels *levels, int64_t index) {
    qw_span text = qw_span_of(levels->values[index]);
    qw_value value = {QW_VALUE_TEXT, 0, text};
    if (levels->type == QW_LEVEL_BOOLEAN)
        return (qw_value){QW_VALUE_BOOLEAN, *text.at == 't', QW_NO_LEVEL};
    if (levels->type == QW_LEVEL_TEXT && !qw_span_skip(&text, QW_NUMBER_MARK)) return value;
    if (!qw_span_double(text, &value.number)) return value;
    value.kind = levels->type == QW_LEVEL_INTEGER ? QW_VALUE_INTEGER : QW_VALUE_REAL;
    if (isnan(value.number)) value.kind = QW_VALUE_MISSING;
    value.text = is_wide(text, value.number) ? text : QW_NO_LEVEL;
    return value;
}

/* ---- The index ------------------------------------------------------------------------------ */

static double short_decimal(double narrow) {
    double value = narrow;
    for (int32_t n_digits = 1; n_digits <= FLOAT32_DIGITS; n_digits++) {
        char text[QW_NUMBER_BYTES];
        (void)qw_scan_double(text, text + qw_format_double(text, narrow, n_digits), &value);
        if ((double)(float)value == narrow) break;
    }
    return value;
}

static void add_number(qw_level_index *index, entry level, int32_t n_levels) {
    const double value = level.value;
    index->entries[index->count++] = level;
    index->n_numbers++;
    index->n_whole += is_whole(value);
    for (int32_t first = 0; first < 2; first++) {
        const bool is_code =
            is_whole(value) && (value == -1 || (value >= first && value - first < n_levels));
        (is_code ? index->has_code : index->has_non_code)[first] = true;
    }
    if (qw_fits_float(value) && is_whole(value)) return;
    level.value = qw_fits_float(value) ? short_decimal(value) : (double)(float)value;
    level.rank = is_whole(level.value) ? RANK_FLOAT32 : RANK_NEAR;
    if (level.value != value) index->entries[index->count++] = level;
}

/* The slot of the levels with the text's loose form, or the empty one where they belong. */
static int32_t *loose_slot(const qw_level_index *index, const qw_levels *levels, qw_span text) {
    for (size_t at = qw_loose_form_hash(text);; at++) {
        int32_t *slot = &index->slots[at & (index->n_slots - 1)];
        if (!*slot || qw_loose_forms_equal(qw_span_of(levels->values[abs(*slot) - 1]), text))
            return slot;
    }
}

static void add_level(qw_level_index *index, const qw_levels *levels, int32_t position) {
    const qw_value value = qw_levels_value(levels, position);
    entry level = {value.number, position, RANK_NUMBER};
    if (value.kind == QW_VALUE_MISSING) return;
    if (value.kind == QW_VALUE_TEXT) {
        const qw_span text = qw_trim_blanks(value.text);
        int32_t *slot = loose_slot(index, levels, text);
        *slot = *slot ? -abs(*slot) : position + 1;
        level.rank = RANK_TEXT;
        if (!qw_text_number(text, '.', &level.value) || isinf(level.value)) {
            if (!qw_text_time(text, QW_ORDER_UNKNOWN, &level.value)) return;
            index->entries[index->count++] = (entry){level.value, position, RANK_TIME};
            index->n_times++;
            return;
        }
    }
    add_number(index, level, levels->count);
}

static int compare_entries(const void *left, const void *right) {
    const entry *a = left;
    const entry *b = right;
    return a->value != b->value ? (a->value > b->value) - (a->value < b->value) : a->rank - b->rank;
}

qw_status qw_level_index_prepare(const qw_level_set *set, qw_error *err) {
    if (set->index) return QW_OK;
    qw_level_index *index = NULL;
    const size_t most = MAX_ENTRIES_PER_LEVEL * (size_t)set->view.count;
    size_t n_slots = 1;
    while (set->view.type == QW_LEVEL_TEXT && n_slots < most) n_slots *= 2;
    const size_t slot_bytes = n_slots * sizeof *index->slots + (size_t)set->view.count;
    QW_CHECK(qw_alloc(&index, 1, sizeof *index + most * sizeof(entry) + slot_bytes, false, err));
    memset(index, 0, sizeof *index);
    index->n_slots = n_slots;
    index->slots = memset(index->entries + most, 0, slot_bytes);
    for (int32_t i = 0; i < set->view.count; i++) add_level(index, &set->view, i);
    index->has_twin = (bool *)(index->slots + n_slots);
    for (int32_t i = 0; set->view.type == QW_LEVEL_TEXT && i < set->view.count; i++) {
        const int32_t first = qw_level_set_first_alike(set, qw_span_of(set->values[i]));
        if (first >= 0 && first != i) index->has_twin[first] = true;
    }
    qsort(index->entries, index->count, sizeof(entry), compare_entries);
    qw_level_index *none = NULL;
    if (!atomic_compare_exchange_strong(&((qw_level_set *)set)->index, &none, index))
        qw_free(index);
    return QW_OK;
}

bool qw_levels_take_codes(const qw_level_set *set) {
    return set->view.type == QW_LEVEL_TEXT && set->index->n_numbers == 0;
}

/* ---- Finding -------------------------------------------------------------------------------- */

/* A float32 cannot tell the levels that round to it apart, so for one all ranks are alike. */
static int32_t search(const qw_level_index *index, double number, qw_value_kind kind) {
    const entry *at = index->entries;
    const entry *end = at + index->count;
    for (size_t count = index->count; count > 1; count -= count / 2)
        at += at[count / 2 - 1].value < number ? count / 2 : 0;
    const entry *best = NULL;
    for (; at < end && at->value == number; at++) {
        if ((at->rank == RANK_TIME) != (kind == QW_VALUE_TIME)) continue;
        if (at->rank == RANK_FLOAT32 && kind != QW_VALUE_FLOAT32) continue;
        if (!best)
            best = at;
        else if (at->rank == best->rank || (kind == QW_VALUE_FLOAT32 && at->rank >= RANK_NEAR))
            return QW_AMBIGUOUS_LEVEL;
    }
    return best ? best->position : QW_NEW_LEVEL;
}

/* Integers that round to one double are told apart by their digits. */
static int32_t find_wide(const qw_level_set *set, qw_span digits, double number) {
    const int32_t exact = qw_level_set_match(set, digits);
    if (exact >= 0) return exact;
    const int32_t near = search(set->index, number, QW_VALUE_REAL);
    if (near < 0 || set->view.type == QW_LEVEL_REAL) return QW_MAX(near, QW_NEW_LEVEL);
    const qw_span own = qw_levels_value(&set->view, near).text;
    return qw_span_size(own) && qw_span_same(own, digits) ? near : QW_NEW_LEVEL;
}

/* As programs print a number. "007" and "1.10" were typed so, and are levels of their own. */
static bool is_printed(qw_span text, double number) {
    qw_spelling buffer;
    const qw_span plain = qw_level_of_number(number, &buffer);
    if (qw_span_is(text, "true") || qw_span_is(text, "false")) return true;
    return qw_span_skip(&text, plain.at) && (text.at == text.end || qw_span_is(text, ".0"));
}

/* Blanks are passed over, unless training told levels apart by them, or they are all that tells a
 * level from a missing value. */
static int32_t find_spelling(const qw_level_set *set, qw_span text) {
    const int32_t exact = qw_level_set_find(set, text);
    if (exact >= 0 || !text.at) return exact;
    const int32_t alike = qw_level_set_first_alike(set, text);
    if (alike < 0) return QW_NEW_LEVEL;
    const qw_span bare = qw_trim_blanks(text);
    if (qw_text_is_missing_mark(bare)) return qw_level_set_find(set, bare);
    return set->index->has_twin[alike] ? QW_AMBIGUOUS_LEVEL : alike;
}

int32_t qw_level_of_text(const qw_level_set *set, qw_span text, const qw_notation *notation) {
    const bool is_text = set->view.type == QW_LEVEL_TEXT;
    const qw_level_index *index = set->index;
    const int32_t spelt = is_text ? find_spelling(set, text) : QW_NEW_LEVEL;
    double number = 0;
    if (spelt != QW_NEW_LEVEL || !text.at || index->count == 0) return spelt;
    text = qw_trim_blanks(text);
    if (index->n_numbers && qw_text_number(text, notation->mark ? notation->mark : '.', &number)) {
        if (is_wide(text, number)) return find_wide(set, text, number);
        return !is_text || is_printed(text, number) ? search(index, number, QW_VALUE_REAL)
                                                    : QW_NEW_LEVEL;
    }
    if (index->n_times && qw_text_time(text, notation->order, &number))
        return search(index, number, QW_VALUE_TIME);
    const bool is_other_date =
        index->n_times == set->view.count && qw_text_meaning(text) == QW_MEANS_TIME;
    return is_other_date ? QW_AMBIGUOUS_LEVEL : QW_NEW_LEVEL;
}

int32_t qw_level_typed_otherwise(const qw_level_set *set, qw_span text) {
    const int32_t slot = *loose_slot(set->index, &set->view, text);
    return slot > 0 && !qw_text_is_missing_mark(qw_trim_blanks(text)) ? slot - 1 : QW_NEW_LEVEL;
}

int32_t qw_level_of_value(const qw_level_set *set, const qw_value *value) {
    if (value->kind == QW_VALUE_MISSING) return QW_NEW_LEVEL;
    if (value->kind == QW_VALUE_TEXT) return qw_level_of_text(set, value->text, &(qw_notation){0});
    if (value->text.at) return find_wide(set, value->text, value->number);
    return search(set->index, value->number, value->kind);
}
