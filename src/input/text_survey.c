/* What the texts of a column show of how it is written. */
#include <string.h>

#include "input/text_value.h"

static void note_unit(qw_text_survey *survey, const char *unit, bool is_money) {
    if (!*unit) return;
    survey->has_mixed_units |= *survey->unit && strcmp(survey->unit, unit) != 0;
    memcpy(survey->unit, unit, sizeof survey->unit);
    survey->is_money = is_money;
}

static void note_order(qw_text_survey *survey, qw_span text) {
    double as_day;
    double as_month;
    const bool day = qw_text_time(text, QW_DAY_FIRST, &as_day);
    const bool month = qw_text_time(text, QW_MONTH_FIRST, &as_month);
    if (day != month) survey->n_ordered[day ? QW_DAY_FIRST : QW_MONTH_FIRST]++;
    if (day && month && as_day != as_month) survey->n_ordered[QW_ORDER_UNKNOWN]++;
}

void qw_survey_add(qw_text_survey *survey, qw_span text) {
    const qw_meaning meaning = qw_text_meaning(text);
    qw_amount amount;
    double value;
    survey->counts[meaning]++;
    if (meaning == QW_MEANS_TIME) {
        note_order(survey, text);
        survey->n_durations += qw_text_is_duration(text);
    } else if (meaning == QW_MEANS_AMOUNT && qw_text_amount(text, &amount)) {
        survey->counts[qw_text_meaning(amount.digits)]++;
        note_unit(survey, amount.unit, amount.is_money);
    } else if (qw_means_value(meaning)) {
        survey->n_bare += !qw_span_double(text, &value) || value != 0;
    }
}

void qw_survey_merge(qw_text_survey *into, const qw_text_survey *from) {
    for (int i = 0; i < QW_N_MEANINGS; i++) into->counts[i] += from->counts[i];
    for (int i = 0; i <= QW_MONTH_FIRST; i++) into->n_ordered[i] += from->n_ordered[i];
    into->n_bare += from->n_bare;
    into->n_durations += from->n_durations;
    into->has_mixed_units |= from->has_mixed_units;
    note_unit(into, from->unit, from->is_money);
}

int64_t qw_survey_n_values(const qw_text_survey *survey) {
    int64_t count = survey->counts[QW_MEANS_TIME];
    for (int i = QW_MEANS_NUMBER; i < QW_MEANS_AMOUNT; i++) count += survey->counts[i];
    return count;
}

bool qw_survey_is_text(const qw_text_survey *survey) {
    return survey->has_mixed_units || survey->counts[QW_MEANS_WORD] > qw_survey_n_values(survey);
}

/* A unit that few values have is a stray, unless it is a currency. */
qw_notation qw_survey_notation(const qw_text_survey *survey) {
    const int64_t *counts = survey->counts;
    const int64_t *ordered = survey->n_ordered;
    qw_notation out = {.is_time = 2 * counts[QW_MEANS_TIME] > qw_survey_n_values(survey)};
    out.is_duration = out.is_time && 2 * survey->n_durations > counts[QW_MEANS_TIME];
    if (counts[QW_MEANS_POINT] + counts[QW_MEANS_COMMA] > 0)
        out.mark = counts[QW_MEANS_POINT] >= counts[QW_MEANS_COMMA] ? '.' : ',';
    if (ordered[QW_DAY_FIRST] + ordered[QW_MONTH_FIRST] > 0)
        out.order =
            ordered[QW_DAY_FIRST] >= ordered[QW_MONTH_FIRST] ? QW_DAY_FIRST : QW_MONTH_FIRST;
    if (survey->is_money || counts[QW_MEANS_AMOUNT] >= survey->n_bare)
        memcpy(out.unit, survey->unit, sizeof out.unit);
    return out;
}
