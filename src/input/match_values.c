#include "input/match_values.h"

#include <inttypes.h>

#include "base/memory.h"
#include "input/normal_form.h"
#include "input/text_memo.h"

#define REFUSE(...) QW_FAIL(err, QW_ERROR_ARGUMENT, __VA_ARGS__)

/* Among `recoded`, a code whose level is refused. */
#define REFUSED (-0x1.fedcba9876543p1023)

enum { BLOCK_ROWS = 1024, FLOAT32_INTEGERS = 1 << 24 };

static const char *first_level(const qw_level_set *set) {
    const char *level = set->view.count ? set->values[0] : "";
    return level + (*level == *QW_NUMBER_MARK);
}

/* ---- A feature without levels --------------------------------------------------------------- */

static bool parse(const qw_matched_column *column, qw_span text, double *out) {
    qw_notation notation = column->notation;
    if (!notation.mark && !memchr(text.at, ',', qw_span_size(text))) notation.mark = '.';
    if (qw_text_value(text, &notation, out)) return true;
    if (!column->takes_seconds) return false;
    return notation.is_time ? qw_span_double(text, out) && qw_could_be_seconds(*out)
                            : qw_text_time(text, QW_ORDER_UNKNOWN, out);
}

static qw_status to_number(const qw_matched_column *column, const qw_value *value, double *out,
                           qw_error *err) {
    const bool was_time = column->notation.is_time;
    if (value->kind == QW_VALUE_TEXT) {
        const qw_span text = qw_trim_blanks(value->text);
        if (parse(column, text, out)) return QW_OK;
        *out = QW_NAN;
        if (qw_text_is_missing_number(text)) return QW_OK;
        return REFUSE("\"%.*s\" %s. In training the column is read as %s, not as categories; see "
                      "categorical_feature",
                      QW_SPAN(text), qw_text_objection(text, &column->notation),
                      was_time ? "dates or times" : "numbers");
    }
    *out = value->number;
    if ((value->kind == QW_VALUE_TIME) == was_time) return QW_OK;
    if (column->takes_seconds && (!was_time || qw_could_be_seconds(*out))) return QW_OK;
    if (!was_time) return REFUSE("It holds dates or times, but held numbers in training");
    return REFUSE("It holds the number %s, but held dates or times in training",
                  qw_spell(*out).text);
}

/* ---- A feature with levels ------------------------------------------------------------------ */

static double code_of(const qw_matched_column *column, double value) {
    const double code = value - column->first_code;
    return code >= 0 && code < column->levels->view.count ? code : QW_NAN;
}

static qw_status take_position(int32_t position, const qw_value *value, double *out,
                               qw_error *err) {
    *out = position < 0 ? QW_NAN : position;
    if (position != QW_AMBIGUOUS_LEVEL) return QW_OK;
    const qw_spelling number = qw_spell(value->number);
    const qw_span shown = value->text.at ? value->text : qw_span_of(number.text);
    return REFUSE("\"%.*s\" could be more than one of the levels of training. Give the column the "
                  "type and the spelling that it had there",
                  QW_SPAN(shown));
}

qw_status qw_matched_code(const qw_matched_column *column, double value, double *out,
                          qw_error *err) {
    const qw_level_index *index = column->levels->index;
    *out = code_of(column, value);
    if (!index->has_non_code[column->first_code] || isnan(value) || value == -1 ||
        *out == floor(*out))
        return QW_OK;
    const bool is_narrow = column->given.items.dtype == QW_TYPE_FLOAT32;
    const qw_value given = {is_narrow ? QW_VALUE_FLOAT32 : QW_VALUE_REAL, value, QW_NO_LEVEL};
    const int32_t position = qw_level_of_value(column->levels, &given);
    if (position == QW_NEW_LEVEL) return QW_OK;
    if (!index->has_code[column->first_code]) return take_position(position, &given, out, err);
    return REFUSE("%s is one of its levels, but a matrix holds codes, here from %d to %d. Pass the "
                  "codes, or a frame of the values",
                  qw_spell(value).text, column->first_code,
                  column->first_code + column->levels->view.count - 1);
}

static qw_status refuse_type(const qw_level_set *set, const char *type, qw_error *err) {
    return REFUSE("It holds %s, which can match none of its levels in training, such as \"%.60s\"",
                  type, first_level(set));
}

/* What the value is, if no value of its type could be a level; otherwise NULL. */
static const char *hopeless_type(const qw_level_set *set, const qw_value *value) {
    const qw_level_index *index = set->index;
    const qw_value other = {QW_VALUE_BOOLEAN, 1 - value->number, QW_NO_LEVEL};
    switch (value->kind) {
    case QW_VALUE_TEXT: return NULL; /* see check_texts() */
    case QW_VALUE_TIME: return index->n_times ? NULL : "dates or times";
    case QW_VALUE_BOOLEAN: return qw_level_of_value(set, &other) >= 0 ? NULL : "booleans";
    case QW_VALUE_INTEGER: return index->n_whole ? NULL : "integers";
    default: return index->n_numbers ? NULL : "numbers";
    }
}

static qw_status to_level(const qw_matched_column *column, qw_value value, double *out,
                          qw_error *err) {
    const qw_level_set *set = column->levels;
    const bool is_number = value.kind >= QW_VALUE_INTEGER && value.kind <= QW_VALUE_FLOAT32;
    if (is_number && qw_levels_take_codes(set)) {
        if (set->index->n_times && qw_could_be_seconds(value.number)) {
            value.kind = QW_VALUE_TIME;
        } else if (!column->given.has_codes && value.number == floor(value.number)) {
            *out = code_of(column, value.number);
            return QW_OK;
        }
    }
    int32_t position = qw_level_of_value(set, &value);
    if (position == QW_NEW_LEVEL && value.kind == QW_VALUE_TEXT && column->matches_loosely)
        position = qw_level_typed_otherwise(set, value.text);
    const char *type = position == QW_NEW_LEVEL ? hopeless_type(set, &value) : NULL;
    return type && set->view.count ? refuse_type(set, type, err)
                                   : take_position(position, &value, out, err);
}

/* ---- Any feature ---------------------------------------------------------------------------- */

/* `item` is a code if the column has codes, and otherwise a row. */
static qw_status convert(const qw_matched_column *column, int64_t item, double *out,
                         qw_error *err) {
    qw_spelling buffer;
    *out = QW_NAN;
    if (column->reading == QW_READ_OWN_LEVELS) {
        const qw_span level = qw_frame_level(&column->given, item, &buffer);
        const int32_t position = qw_level_set_match(column->levels, level);
        if (position >= 0) *out = position;
        return QW_OK;
    }
    const qw_value value = qw_frame_value(&column->given, item, &buffer);
    if (value.kind == QW_VALUE_MISSING) return QW_OK;
    if (column->reading == QW_READ_MATRIX) return qw_matched_code(column, value.number, out, err);
    return column->levels ? to_level(column, value, out, err) : to_number(column, &value, out, err);
}

static qw_status convert_code(const qw_matched_column *column, double code, double *out,
                              qw_error *err) {
    *out = QW_NAN;
    if (code >= (double)column->given.n_codes)
        return REFUSE("It has the code %s, but there are %" PRId64 " levels", qw_spell(code).text,
                      column->given.n_codes);
    return code >= 0 ? convert(column, (int64_t)code, out, err) : QW_OK;
}

static double refuse_row(const qw_matched_column *column, int64_t row) {
    _Atomic(int64_t) *first = &((qw_matched_column *)column)->refused;
    for (int64_t seen = *first; seen == 0 || row + 1 < seen;)
        if (atomic_compare_exchange_weak(first, &seen, row + 1)) break;
    return QW_NAN;
}

static void read_codes(const qw_matched_column *column, qw_row_block rows, double *out,
                       int64_t stride) {
    const double *recoded = column->recoded;
    const double n_recoded = recoded ? (double)column->given.n_codes : 0;
    for (int64_t i = 0; i < rows.count; i++) {
        const double code = out[i * stride];
        double value = code >= 0 && code < n_recoded ? recoded[(int64_t)code] : REFUSED;
        if (value == REFUSED && convert_code(column, code, &value, NULL) != QW_OK)
            value = refuse_row(column, qw_block_row(rows, i));
        out[i * stride] = value;
    }
}

static void read_matrix(const qw_matched_column *column, qw_row_block rows, double *out,
                        int64_t stride) {
    const double first = column->first_code;
    const double count = column->levels->view.count;
    for (int64_t i = 0; i < rows.count; i++) {
        double *value = &out[i * stride];
        const double code = *value - first;
        if (code >= 0 && code < count && code == (int32_t)code)
            *value = code;
        else if (qw_matched_code(column, *value, value, NULL) != QW_OK)
            *value = refuse_row(column, qw_block_row(rows, i));
    }
}

static void read_integers(const qw_matched_column *column, qw_row_block rows, double *out,
                          int64_t stride) {
    const double n_small = (double)column->n_small;
    qw_items_read(&column->given.items, rows, out, stride);
    for (int64_t i = 0; i < rows.count; i++) {
        const double given = out[i * stride];
        double value = given >= 0 && given < n_small ? column->of_small[(int64_t)given] : REFUSED;
        if (value == REFUSED && convert(column, qw_block_row(rows, i), &value, NULL) != QW_OK)
            value = refuse_row(column, qw_block_row(rows, i));
        out[i * stride] = value;
    }
}

static void read_texts(const qw_matched_column *column, qw_row_block rows, double *out,
                       int64_t stride) {
    for (int64_t i = 0; i < rows.count; i++) {
        const int64_t row = qw_block_row(rows, i);
        const qw_span text = qw_items_spell(&column->given.items, row, NULL);
        const qw_memo_slot *slot =
            text.at ? qw_memo_slot_of(column->memo, qw_memo_key(text)) : NULL;
        if (slot && slot->text.at)
            out[i * stride] = slot->value;
        else if (convert(column, row, &out[i * stride], NULL) != QW_OK)
            out[i * stride] = refuse_row(column, row);
    }
}

void qw_matched_read(const qw_matched_column *column, qw_row_block rows, double *out,
                     int64_t stride) {
    const qw_reading reading = column->reading;
    if (reading == QW_READ_CONSTANT) {
        for (int64_t i = 0; i < rows.count; i++) out[i * stride] = column->constant;
    } else if (column->given.has_codes || reading == QW_READ_AS_IT_IS ||
               reading == QW_READ_MATRIX) {
        qw_items_read(&column->given.items, rows, out, stride);
        if (reading == QW_READ_MATRIX) read_matrix(column, rows, out, stride);
        if (column->given.has_codes) read_codes(column, rows, out, stride);
    } else if (column->of_small) {
        read_integers(column, rows, out, stride);
    } else if (column->memo) {
        read_texts(column, rows, out, stride);
    } else {
        for (int64_t i = 0; i < rows.count; i++)
            if (convert(column, qw_block_row(rows, i), &out[i * stride], NULL) != QW_OK)
                out[i * stride] = refuse_row(column, qw_block_row(rows, i));
    }
}

/* The code in a row, or else the row itself. */
static double item_at(const qw_frame_column *given, int64_t row) {
    double item = (double)row;
    if (given->has_codes) qw_items_read(&given->items, (qw_row_block){row, 1, NULL}, &item, 1);
    return item;
}

qw_status qw_matched_verdict(const qw_matched_column *column, qw_error *err) {
    const int64_t row = column->refused - 1;
    double value = 0;
    if (row < 0) return QW_OK;
    const qw_status status = column->given.has_codes
                                 ? convert_code(column, item_at(&column->given, row), &value, err)
                                 : convert(column, row, &value, err);
    qw_error_prefix(err, "Row %" PRId64, row);
    return status;
}

qw_status qw_matched_check(const qw_matched_column *column, qw_error *err) {
    double values[BLOCK_ROWS];
    const int64_t n_rows = column->given.items.length;
    const bool cannot_fail = column->reading <= QW_READ_CONSTANT ||
                             (column->reading == QW_READ_OWN_LEVELS && !column->given.has_codes);
    for (int64_t first = 0; !cannot_fail && first < n_rows && !column->refused; first += BLOCK_ROWS)
        qw_matched_read(column,
                        (qw_row_block){first, (int32_t)QW_MIN(BLOCK_ROWS, n_rows - first), NULL},
                        values, 1);
    return qw_matched_verdict(column, err);
}

/* ---- Opening -------------------------------------------------------------------------------- */

const qw_level_set *qw_target_levels(const qw_match_target *target, int32_t feature) {
    return (target->levels ? target->levels : target->schema->levels)[feature];
}

/* Trees send what is no category of theirs the way of missing values, so codes from 0 can mostly
 * pass as they are. */
qw_status qw_matrix_column_needs_matching(const qw_match_target *target, int32_t feature,
                                          int32_t first_code, bool *out, qw_error *err) {
    const qw_level_set *set = qw_target_levels(target, feature);
    *out = false;
    if (!set || target->is_own || !(qw_target_use(target, feature) & QW_USE_READ)) return QW_OK;
    QW_CHECK(qw_level_index_prepare(set, err));
    *out = first_code != 0 || set->view.ordered || set->index->has_non_code[0];
    return QW_OK;
}

/* Among texts that read as the levels do, a word is a new level. Words alone are another type. */
static qw_status check_texts(const qw_matched_column *column, qw_error *err) {
    const qw_level_set *set = column->levels;
    const qw_frame_column *given = &column->given;
    bool has_words = false;
    if (given->level_type != QW_LEVEL_TEXT || set->view.count == 0 ||
        (set->view.type == QW_LEVEL_TEXT && set->index->n_times < set->view.count))
        return QW_OK;
    for (int64_t row = 0; row < given->items.length; row++) {
        qw_spelling buffer;
        const double item = item_at(given, row);
        if (!(item >= 0) || (given->has_codes && item >= (double)given->n_codes)) continue;
        const qw_value value = qw_frame_value(given, (int64_t)item, &buffer);
        if (value.kind == QW_VALUE_MISSING) continue;
        if (value.kind != QW_VALUE_TEXT) return QW_OK;
        const qw_span text = qw_trim_blanks(value.text);
        double number = 0;
        if (set->index->n_times ? qw_text_meaning(text) == QW_MEANS_TIME
                                : qw_text_number(text, '.', &number))
            return QW_OK;
        has_words |= !qw_text_is_missing_number(text);
    }
    return has_words ? refuse_type(set, "words", err) : QW_OK;
}

static qw_status choose_reading(qw_matched_column *column, const qw_match_target *target,
                                int32_t feature, qw_error *err) {
    const qw_frame_column *given = &column->given;
    if (given->is_of_matrix) {
        bool is_matched = false;
        QW_CHECK(
            qw_matrix_column_needs_matching(target, feature, column->first_code, &is_matched, err));
        column->reading = is_matched ? QW_READ_MATRIX : QW_READ_AS_IT_IS;
    } else if (!column->levels) {
        const bool is_plain = !given->has_codes && !qw_items_are_text(&given->items) &&
                              given->items.is_time == column->notation.is_time;
        column->reading = is_plain ? QW_READ_AS_IT_IS : QW_READ_NUMBERS;
    } else if (target->is_own) {
        column->reading = QW_READ_OWN_LEVELS;
    } else {
        column->reading = QW_READ_LEVELS;
        QW_CHECK(qw_level_index_prepare(column->levels, err));
        return check_texts(column, err);
    }
    return QW_OK;
}

/* Finding them in advance costs a small part of what finding each row's would. */
static qw_status find_small_integers(qw_matched_column *column, qw_error *err) {
    enum { ROWS_PER_INTEGER = 32, MAX_INTEGERS = 1 << 17 };
    const qw_frame_column *given = &column->given;
    if (column->reading != QW_READ_LEVELS || given->level_type != QW_LEVEL_INTEGER ||
        given->items.is_boolean || given->items.length < ROWS_PER_INTEGER)
        return QW_OK;
    column->n_small = QW_MIN(given->items.length / ROWS_PER_INTEGER, MAX_INTEGERS);
    QW_CHECK(QW_MALLOC(&column->of_small, column->n_small, err));
    for (int64_t i = 0; i < column->n_small; i++) {
        const qw_value value = {QW_VALUE_INTEGER, (double)i, QW_NO_LEVEL};
        if (to_level(column, value, &column->of_small[i], NULL) != QW_OK)
            column->of_small[i] = REFUSED;
    }
    return QW_OK;
}

/* From rows all along the column. Where texts hardly repeat, looking them up would only cost. */
static qw_status find_common_texts(qw_matched_column *column, qw_error *err) {
    enum { ROWS_PER_SAMPLE = 16, MIN_SAMPLES = 512, MAX_SAMPLES = 8192 };
    const qw_column_items *items = &column->given.items;
    const int64_t n_samples = QW_MIN(items->length / ROWS_PER_SAMPLE, MAX_SAMPLES);
    int64_t n_new = 0;
    if (n_samples < MIN_SAMPLES) return QW_OK;
    QW_CHECK(QW_CALLOC(&column->memo, 1, err));
    for (int64_t i = 0, step = items->length / n_samples; i < n_samples; i++) {
        const int64_t row = i * step + i % step;
        qw_memo_slot key = qw_memo_key(qw_items_spell(items, row, NULL));
        if (!key.text.at) continue;
        qw_memo_slot *slot = qw_memo_slot_of(column->memo, key);
        if (slot && slot->text.at) continue;
        n_new++;
        if (slot && convert(column, row, &key.value, NULL) == QW_OK) *slot = key;
    }
    if (2 * n_new > n_samples) {
        qw_free(column->memo);
        column->memo = NULL;
    }
    return QW_OK;
}

qw_status qw_matched_open(qw_matched_column *column, const qw_match_target *target, int32_t feature,
                          qw_error *err) {
    const qw_frame_column *given = &column->given;
    column->levels = qw_target_levels(target, feature);
    column->notation = qw_schema_notation(target->schema, feature);
    column->takes_seconds = qw_target_use(target, feature) & QW_USE_SECONDS;
    column->matches_loosely = qw_levels_match_loosely(target->schema, feature);
    QW_CHECK(choose_reading(column, target, feature, err));
    if (qw_items_are_text(&given->items)) return find_common_texts(column, err);
    if (!given->has_codes) return find_small_integers(column, err);
    if (given->n_codes > given->items.length) return QW_OK;
    QW_CHECK(QW_MALLOC(&column->recoded, given->n_codes, err));
    for (int64_t code = 0; code < given->n_codes; code++)
        if (convert(column, code, &column->recoded[code], NULL) != QW_OK)
            column->recoded[code] = REFUSED;
    return QW_OK;
}

void qw_matched_close(qw_matched_column *column) {
    qw_free(column->recoded);
    qw_free(column->of_small);
    qw_free(column->memo);
}

bool qw_matched_is_narrow(const qw_matched_column *column) {
    const qw_column_items *items = &column->given.items;
    const bool has_few_levels = column->levels && column->levels->view.count <= FLOAT32_INTEGERS;
    switch (column->reading) {
    case QW_READ_CONSTANT: return true;
    case QW_READ_NUMBERS: return false;
    case QW_READ_OWN_LEVELS:
    case QW_READ_LEVELS: return has_few_levels;
    default: break;
    }
    if (items->is_time || items->kind == QW_ITEMS_DECIMALS) return false;
    return items->kind != QW_ITEMS_NUMBERS || qw_type_is_narrow(items->dtype);
}
