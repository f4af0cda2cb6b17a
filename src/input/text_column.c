#include "input/text_column.h"

#include "base/memory.h"
#include "input/normal_form.h"
#include "math/values.h"

#define REMEDY "Correct it, or name the column in categorical_feature or in ignore_column"

enum {
    FEW_AMOUNTS = 12, /* such as 3G, 4G and 5G, which may well be joined by a word */
    FEW_VALUES = 100, /* such as the numbers of shops, or of versions */
};

static qw_span string_at(const qw_levels *strings, int32_t index) {
    return qw_trim_blanks(qw_span_of(strings->values[index]));
}

/* Digits that a number would not keep: 00123, or more than a double holds. */
static bool is_code(qw_span text) {
    const size_t size = qw_span_size(text);
    return size > 1 && strspn(text.at, "0123456789") >= size && (*text.at == '0' || size > 15);
}

/* Returns the first string that is neither a value nor missing, or -1. */
static int32_t read_all(const qw_levels *strings, const qw_notation *notation, double *values) {
    for (int32_t i = 0; i < strings->count; i++) {
        if (qw_text_value(string_at(strings, i), notation, &values[i])) continue;
        values[i] = QW_NAN;
        if (!qw_text_is_missing_number(string_at(strings, i))) return i;
    }
    return -1;
}

/* Few strings are numbers only if some have fractions or units, and no two are one number. */
static bool are_few_numbers(const qw_text_survey *survey, const double *values, int32_t count) {
    bool has_fraction = false;
    for (int32_t i = 0; i < count; i++) {
        if (isnan(values[i])) continue;
        has_fraction |= values[i] != floor(values[i]);
        for (int32_t other = 0; other < i; other++)
            if (values[other] == values[i]) return false;
    }
    const int64_t n_amounts = survey->counts[QW_MEANS_AMOUNT];
    return n_amounts ? n_amounts > FEW_AMOUNTS || survey->is_money : has_fraction;
}

static qw_status judge(const qw_levels *strings, const qw_text_survey *survey,
                       const qw_notation *notation, double *values, bool *is_numbers,
                       qw_error *err) {
    const int64_t n_values = qw_survey_n_values(survey);
    const int32_t stray = read_all(strings, notation, values);
    if (stray < 0) {
        *is_numbers = notation->is_time || n_values > FEW_VALUES ||
                      are_few_numbers(survey, values, strings->count);
        return QW_OK;
    }
    if (n_values <= FEW_VALUES) return QW_OK;
    const qw_span text = string_at(strings, stray);
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "Its strings are %s, but \"%.*s\" %s. " REMEDY,
                   notation->is_time ? "dates or times" : "numbers", QW_SPAN(text),
                   qw_text_objection(text, notation));
}

qw_status qw_text_column_values(const qw_levels *strings, qw_notation *notation, double **values,
                                qw_error *err) {
    qw_text_survey survey = {0};
    *values = NULL;
    for (int32_t i = 0; i < strings->count; i++) {
        const qw_span text = string_at(strings, i);
        qw_survey_add(&survey, text);
        if (is_code(text) || 10 * survey.counts[QW_MEANS_WORD] > strings->count) return QW_OK;
    }
    if (qw_survey_n_values(&survey) == 0) return QW_OK;
    qw_notation found = qw_survey_notation(&survey);
    if (!found.mark && !survey.counts[QW_MEANS_ONE_COMMA]) found.mark = '.';
    bool is_numbers = false;
    QW_CHECK(QW_MALLOC(values, strings->count, err));
    const qw_status status = judge(strings, &survey, &found, *values, &is_numbers, err);
    if (is_numbers) {
        *notation = found;
    } else {
        qw_free(*values);
        *values = NULL;
    }
    return status;
}
