/* The numbers that a model carries for continued training. */
#include "base/memory.h"
#include "model/lock.h"
#include "model/parts.h"

qw_record_entry *qw_record_find(const qw_record *record, const char *name) {
    for (int32_t i = 0; i < record->count; i++)
        if (strcmp(record->entries[i].name, name) == 0) return &record->entries[i];
    return NULL;
}

static void free_entry(qw_record_entry *entry) {
    qw_free(entry->name);
    qw_free(entry->values);
}

static void drop_empty(qw_record *record) {
    int32_t n_kept = 0;
    for (int32_t i = 0; i < record->count; i++) {
        if (record->entries[i].count > 0)
            record->entries[n_kept++] = record->entries[i];
        else
            free_entry(&record->entries[i]);
    }
    record->count = n_kept;
}

qw_status qw_record_set(qw_record *record, const qw_record_entry *entry, qw_error *err) {
    qw_status status = QW_OK;
    qw_record_entry copy = {
        .scope = entry->scope, .n_rounds = entry->n_rounds, .count = entry->count};
    qw_record_entry *old = qw_record_find(record, entry->name);
    if (entry->count > 0) {
        QW_TRY(QW_RESIZE(&record->entries, record->count + 1, err));
        QW_TRY(qw_string_copy(&copy.name, entry->name, err));
        QW_TRY(QW_DUPLICATE(&copy.values, entry->values, entry->count, err));
        old = qw_record_find(record, entry->name);
        record->entries[record->count++] = copy;
    }
    if (old) old->count = 0;
    drop_empty(record);
    return QW_OK;
done:
    free_entry(&copy);
    return status;
}

qw_status qw_record_copy(const qw_record *record, qw_record *out, qw_error *err) {
    for (int32_t i = 0; i < record->count; i++)
        QW_CHECK(qw_record_set(out, &record->entries[i], err));
    return QW_OK;
}

static void cut_entry(qw_record_entry *entry, qw_rounds kept) {
    if (entry->scope == QW_RECORD_START) {
        if (kept.first > 0 || (kept.count == 0 && entry->n_rounds > 0)) entry->count = 0;
    } else if (entry->scope == QW_RECORD_END) {
        if (kept.first > 0 || kept.count != entry->n_rounds) entry->count = 0;
    } else if (entry->scope == QW_RECORD_FIT) {
        if (kept.first > 0 || kept.count < entry->n_rounds) entry->count = 0;
    } else if (kept.first < entry->n_rounds) {
        const int64_t per_round = entry->count / entry->n_rounds;
        entry->n_rounds = QW_MIN(kept.count, entry->n_rounds - kept.first);
        entry->count = per_round * entry->n_rounds;
        memmove(entry->values, entry->values + per_round * kept.first,
                (size_t)entry->count * sizeof *entry->values);
    } else {
        entry->count = 0;
    }
}

void qw_record_cut(qw_record *record, qw_rounds kept) {
    for (int32_t i = 0; i < record->count; i++) cut_entry(&record->entries[i], kept);
    drop_empty(record);
}

void qw_record_note_edit(qw_record *record, int32_t round) {
    for (int32_t i = 0; i < record->count; i++)
        if (record->entries[i].scope == QW_RECORD_FIT && round < record->entries[i].n_rounds)
            record->entries[i].count = 0;
    drop_empty(record);
}

void qw_record_clear(qw_record *record) {
    for (int32_t i = 0; i < record->count; i++) free_entry(&record->entries[i]);
    qw_free(record->entries);
    *record = (qw_record){0};
}

qw_status qw_model_set_record(qw_model *model, const char *name, qw_record_scope scope,
                              const double *values, int64_t count, qw_error *err) {
    qw_lock(model);
    const qw_record_entry entry = {(char *)name, scope, model->n_trees / model->n_classes, count,
                                   (double *)values};
    const qw_status status = qw_record_set(&model->record, &entry, err);
    qw_unlock(model);
    return status;
}

qw_status qw_model_record(const qw_model *model, const char *name, double **values, int64_t *count,
                          qw_error *err) {
    *values = NULL;
    qw_lock(model);
    const qw_record_entry *entry = qw_record_find(&model->record, name);
    const qw_status status = entry ? QW_DUPLICATE(values, entry->values, entry->count, err) : QW_OK;
    *count = *values && entry ? entry->count : 0;
    qw_unlock(model);
    return status;
}
