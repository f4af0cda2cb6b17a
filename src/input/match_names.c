#include "input/match_names.h"

#include <string.h>

#include "base/memory.h"
#include "input/levels.h"
#include "input/loose_form.h"
#include "input/normal_form.h"
#include "math/portable.h"

/* Names are compared in these forms, one after another. A later one sees only what is left. */
typedef enum name_form { EXACT, UNDERSCORED, TRIMMED, FOLDED, N_FORMS } name_form;

enum { ABSENT = -1, AMBIGUOUS = -2, LIST_BYTES = 300 };

uint8_t qw_use_of_range(const qw_schema *schema, int32_t feature, double least, double greatest) {
    const bool first = qw_could_be_seconds(least);
    const bool last = qw_could_be_seconds(greatest);
    const bool fits = qw_schema_notation(schema, feature).is_time ? first || last : first && last;
    return fits ? QW_USE_SECONDS : 0;
}

static bool is_numbered(qw_span name, int64_t *number) {
    const size_t size = strlen("Column_");
    return qw_span_size(name) > size && qw_span_is((qw_span){name.at, name.at + size}, "Column_") &&
           qw_span_int64((qw_span){name.at + size, name.end}, number);
}

bool qw_are_real_names(const char *const *names, int32_t count) {
    for (int32_t i = 0; names && i < count; i++) {
        const qw_span name = qw_span_of(names[i] ? names[i] : "");
        int64_t number = 0;
        if (!is_numbered(name, &number) && !(qw_span_int64(name, &number) && number == i))
            return true;
    }
    return false;
}

qw_status qw_schema_rename(qw_schema *schema, const char *const *names, qw_error *err) {
    const char *const *old = (const char *const *)schema->names;
    if (qw_names_equal(schema->names, names, schema->n_columns)) return QW_OK;
    if (!schema->source_names && qw_are_real_names(old, schema->n_columns))
        QW_CHECK(qw_schema_set_source_names(schema, old, err));
    return qw_schema_set_names(schema, names, err);
}

/* ---- Forms ---------------------------------------------------------------------------------- */

static void fold_case(char *text) {
    for (uint8_t *at = (uint8_t *)text; *at; at++) {
        if (*at >= 'A' && *at <= 'Z') *at += 'a' - 'A';
        if ((at[0] & 0xE0) != 0xC0 || (at[1] & 0xC0) != 0x80) continue;
        const uint32_t letter = qw_small_letter((at[0] & 0x1FU) << 6 | (at[1] & 0x3FU));
        at[0] = (uint8_t)(0xC0 | letter >> 6);
        at[1] = (uint8_t)(0x80 | (letter & 0x3F));
    }
}

static qw_status spell_name(const char *name, name_form form, qw_text *out, qw_error *err) {
    qw_span text = qw_span_of(name);
    out->size_bytes = 0;
    qw_text_add(out, form < TRIMMED ? name : "");
    if (form >= TRIMMED) {
        (void)qw_span_skip(&text, "\xEF\xBB\xBF");
        qw_normal_form normal = {.rest = qw_trim_blanks(text)};
        for (char byte; (byte = qw_normal_form_next(&normal));) qw_text_append(out, &byte, 1);
    }
    QW_CHECK(qw_text_check(out, err));
    for (size_t i = 0; form != EXACT && i < out->size_bytes; i++)
        if (!qw_is_plain_byte(out->data[i])) out->data[i] = '_';
    if (form == FOLDED) fold_case(out->data);
    return QW_OK;
}

/* ---- Pairing -------------------------------------------------------------------------------- */

/* The features and the columns that share a spelling. */
typedef struct namesakes {
    int32_t n_features;
    int32_t n_columns;
    int32_t first_column;
} namesakes;

typedef struct pairing {
    int32_t n_features;
    const char *const *names;
    int32_t count;
    int32_t *places;
    int32_t n_found;
    bool *is_taken;       /* for each column */
    int32_t *next_column; /* of the same spelling */
    int32_t *group_of;    /* for each feature */
    namesakes *groups;
} pairing;

static qw_status group_names(pairing *job, char *const *own, name_form form, qw_error *err) {
    qw_status status = QW_OK;
    qw_level_set *spellings = NULL;
    qw_text text = {0};
    memset(job->groups, 0, (size_t)job->n_features * sizeof *job->groups);
    QW_CHECK(qw_level_set_create(QW_LEVEL_TEXT, false, &spellings, err));
    for (int32_t i = 0; i < job->n_features; i++) {
        if (job->places[i] != ABSENT) continue;
        QW_TRY(spell_name(own[i], form, &text, err));
        QW_TRY(qw_level_set_add(spellings, qw_span_of(text.data), err));
        job->group_of[i] = qw_level_set_find(spellings, qw_span_of(text.data));
        job->groups[job->group_of[i]].n_features++;
    }
    for (int32_t i = job->count - 1; i >= 0 && spellings->view.count > 0; i--) {
        if (job->is_taken[i]) continue;
        QW_TRY(spell_name(job->names[i], form, &text, err));
        const int32_t group = qw_level_set_find(spellings, qw_span_of(text.data));
        if (group < 0) continue;
        job->next_column[i] = job->groups[group].first_column;
        job->groups[group].first_column = i;
        job->groups[group].n_columns++;
    }
done:
    qw_text_free(&text);
    qw_level_set_free(spellings);
    return status;
}

/* A name that is repeated equally often on both sides goes by its order. */
static qw_status pair_names(pairing *job, char *const *own, name_form form, qw_error *err) {
    if (job->n_found == job->n_features) return QW_OK;
    QW_CHECK(group_names(job, own, form, err));
    for (int32_t i = 0; i < job->n_features; i++) {
        if (job->places[i] != ABSENT) continue;
        namesakes *group = &job->groups[job->group_of[i]];
        if (group->n_columns == 0) continue;
        job->n_found++;
        job->places[i] = AMBIGUOUS;
        if (group->n_columns != group->n_features || (form != EXACT && group->n_columns > 1))
            continue;
        job->places[i] = group->first_column;
        job->is_taken[group->first_column] = true;
        group->first_column = job->next_column[group->first_column];
    }
    return QW_OK;
}

/* `second` may be NULL. It serves only the features that `first` leaves. */
static qw_status pair_all(pairing *job, char *const *first, char *const *second, qw_error *err) {
    job->n_found = 0;
    for (int32_t i = 0; i < job->n_features; i++) job->places[i] = ABSENT;
    memset(job->is_taken, 0, (size_t)job->count);
    for (name_form form = EXACT; form < N_FORMS; form++) {
        QW_CHECK(pair_names(job, first, form, err));
        if (second) QW_CHECK(pair_names(job, second, form, err));
    }
    return QW_OK;
}

/* The names that `feature_name` replaced are a second set. The one that fits better leads. */
static qw_status pair_best(pairing *job, const qw_schema *schema, qw_error *err) {
    if (!schema->source_names) return pair_all(job, schema->names, schema->plain_names, err);
    QW_CHECK(pair_all(job, schema->names, NULL, err));
    const int32_t n_given = job->n_found;
    QW_CHECK(pair_all(job, schema->source_names, NULL, err));
    return n_given > job->n_found ? pair_all(job, schema->names, schema->source_names, err)
                                  : pair_all(job, schema->source_names, schema->names, err);
}

static qw_status pair(const qw_schema *schema, pairing *job, qw_error *err) {
    qw_status status = QW_OK;
    for (int32_t i = 0; i < job->count; i++)
        if (!job->names[i])
            return QW_FAIL(err, QW_ERROR_ARGUMENT, "The name of column %d is NULL", i);
    job->n_features = schema->n_columns;
    QW_TRY(QW_MALLOC(&job->is_taken, job->count, err));
    QW_TRY(QW_MALLOC(&job->next_column, job->count, err));
    QW_TRY(QW_MALLOC(&job->group_of, job->n_features, err));
    QW_TRY(QW_MALLOC(&job->groups, job->n_features, err));
    status = pair_best(job, schema, err);
done:
    qw_free(job->is_taken);
    qw_free(job->next_column);
    qw_free(job->group_of);
    qw_free(job->groups);
    return status;
}

qw_status qw_count_shared_names(const qw_schema *schema, const char *const *names, int32_t count,
                                int32_t *out, qw_error *err) {
    pairing job = {.names = names, .count = count};
    QW_CHECK(QW_MALLOC(&job.places, schema->n_columns, err));
    const qw_status status = pair(schema, &job, err);
    *out = job.n_found;
    qw_free(job.places);
    return status;
}

bool qw_schema_has_real_names(const qw_schema *schema) {
    return schema->source_names ||
           qw_are_real_names((const char *const *)schema->names, schema->n_columns);
}

qw_status qw_names_place_features(const qw_schema *schema, const char *const *names, bool *out,
                                  qw_error *err) {
    int32_t n_shared = 0;
    QW_CHECK(qw_count_shared_names(schema, names, schema->n_columns, &n_shared, err));
    *out = n_shared == schema->n_columns || (n_shared > 0 && qw_schema_has_real_names(schema));
    return QW_OK;
}

/* ---- Judging -------------------------------------------------------------------------------- */

static qw_error list_names(const char *const *names, int32_t count) {
    qw_error list = {{0}};
    for (int32_t i = 0; i < count; i++) {
        const qw_error so_far = list;
        const bool is_full = strlen(list.message) >= LIST_BYTES;
        qw_error_set(&list, "%s%s%.60s", so_far.message, i ? ", " : "", is_full ? "..." : names[i]);
        if (is_full) break;
    }
    return list;
}

static qw_status check_places(const qw_match_target *target, const pairing *job, qw_error *err) {
    const qw_schema *schema = target->schema;
    if (job->n_found == 0)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The data has none of the columns of training. It has %s; training had %s. "
                       "Rename them, or pass a matrix without names to take them by position",
                       list_names(job->names, job->count).message,
                       list_names((const char *const *)schema->names, schema->n_columns).message);
    for (int32_t i = 0; i < schema->n_columns; i++) {
        const uint8_t use = qw_target_use(target, i);
        if (job->places[i] == AMBIGUOUS && use & QW_USE_READ)
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "It is ambiguous which column is the feature \"%.100s\", since names "
                           "repeat or are alike. The data's columns are %s",
                           schema->names[i], list_names(job->names, job->count).message);
        if (job->places[i] == ABSENT && use & QW_USE_NEEDED && !target->is_lenient)
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "The data has no feature \"%.100s\", which training used. Its columns "
                           "are %s",
                           schema->names[i], list_names(job->names, job->count).message);
        job->places[i] = QW_MAX(job->places[i], ABSENT);
    }
    return QW_OK;
}

/* Numbers are no names, yet they say where each column is when all of them are there but moved. */
static bool goes_by_name(const qw_schema *schema, const pairing *job) {
    const bool has_own = qw_schema_has_real_names(schema);
    const bool has_given = qw_are_real_names(job->names, job->count);
    if (has_own && has_given) return true;
    if (has_own && job->count == schema->n_columns) return false;
    return job->n_found == schema->n_columns;
}

qw_status qw_match_names(const qw_match_target *target, const char *const *names, int32_t count,
                         int32_t *places, bool *by_name, qw_error *err) {
    const qw_schema *schema = target->schema;
    *by_name = names && count == schema->n_columns &&
               (qw_names_equal(schema->names, names, count) ||
                qw_names_equal(schema->source_names, names, count));
    if (names && !*by_name) {
        pairing job = {.names = names, .count = count, .places = places};
        QW_CHECK(pair(schema, &job, err));
        *by_name = goes_by_name(schema, &job);
        if (*by_name) return check_places(target, &job, err);
    }
    for (int32_t i = 0; i < schema->n_columns; i++) places[i] = i < count ? i : ABSENT;
    return QW_OK;
}
