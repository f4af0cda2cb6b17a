#include "dataset/build/level_collector.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/tasks.h"
#include "base/wire.h"
#include "cluster/cluster.h"
#include "input/text_column.h"

enum { BLOCK_ROWS = 256, TASK_ROWS = 1 << 18, LEVELS_PER_REPORT = 1 << 12 };

/* What was seen of a column. These add up over batches and ranks. */
enum {
    HAS_NUMBERS = 1,
    HAS_LIST = 2, /* of levels, even an empty one */
    HAS_STRINGS = 4,
    HAS_UNSORTED = 8,
    HAS_UNORDERED = 16,
    HAS_TYPE = 32, /* shifted by a qw_level_type */
    ALL_TYPES = 15 * HAS_TYPE,
    HAS_TIMES = 16 * HAS_TYPE,
    IS_DECLARED = 32 * HAS_TYPE,   /* to be categories */
    HAS_DURATIONS = 64 * HAS_TYPE, /* among its times */
    SEEN_IN_STRINGS = HAS_LIST | HAS_STRINGS | HAS_UNORDERED | HAS_TYPE << QW_LEVEL_TEXT,
};

typedef struct column_collector {
    int64_t seen;
    int64_t *first_rows; /* for each level: where the batch starts that had it first */
    size_t capacity;
    double *recoding;
} column_collector;

struct qw_level_collector {
    qw_schema *schema;
    column_collector *columns;
    const bool *is_named; /* or NULL */
    bool has_matrix;
};

qw_status qw_level_collector_create(qw_schema *schema, qw_level_collector **out, qw_error *err) {
    QW_CHECK(QW_CALLOC(out, 1, err));
    (*out)->schema = schema;
    const qw_status status = QW_CALLOC(&(*out)->columns, schema->n_columns, err);
    if (status != QW_OK) {
        qw_free(*out);
        *out = NULL;
    }
    return status;
}

void qw_level_collector_free(qw_level_collector *collector) {
    if (!collector) return;
    for (int32_t i = 0; i < collector->schema->n_columns; i++) {
        qw_free(collector->columns[i].first_rows);
        qw_free(collector->columns[i].recoding);
    }
    qw_free(collector->columns);
    qw_free(collector);
}

void qw_level_collector_declare(qw_level_collector *collector, const bool *is_named) {
    collector->is_named = is_named;
}

const double *qw_level_collector_recoding(const qw_level_collector *collector, int32_t column) {
    return collector->columns[column].recoding;
}

/* Integers and other numbers go together, and nothing else does. */
static qw_status type_of(int64_t seen, qw_level_type *out, qw_error *err) {
    int64_t types = (seen & ALL_TYPES) / HAS_TYPE;
    if (types & 1 << QW_LEVEL_REAL) types &= ~(1 << QW_LEVEL_INTEGER);
    *out = types ? (qw_level_type)__builtin_ctzll((uint64_t)types) : QW_LEVEL_TEXT;
    if (types & (types - 1))
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Its levels have different types in different parts of the data");
    if (seen & HAS_TIMES && seen & HAS_NUMBERS)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "It holds dates or times in one part of the data and numbers in another");
    if (types && seen & (HAS_NUMBERS | HAS_TIMES))
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "It holds categories in one part of the data and numbers in another");
    return QW_OK;
}

/* ---- Adding batches ------------------------------------------------------------------------- */

typedef struct adding {
    qw_level_collector *collector;
    const qw_match *match;
    int64_t global_row;
    int64_t first_row; /* of the stretch that is being read */
} adding;

static qw_status add_level(const adding *job, int32_t column, qw_span level, qw_error *err) {
    qw_level_set *set = job->collector->schema->levels[column];
    column_collector *own = &job->collector->columns[column];
    if (!level.at || qw_level_set_find(set, level) >= 0) return QW_OK;
    QW_CHECK(QW_RESERVE(&own->first_rows, &own->capacity, (int64_t)set->view.count + 1, err));
    own->first_rows[set->view.count] = job->global_row;
    return qw_level_set_add(set, level, err);
}

static qw_status add_dictionary(const adding *job, int32_t column, const qw_frame_column *given,
                                qw_error *err) {
    qw_spelling buffers[2];
    qw_span last = QW_NO_LEVEL;
    for (int64_t code = 0, turn = 0; code < given->n_codes; code++) {
        const qw_span level = qw_frame_level(given, code, &buffers[turn]);
        if (!level.at) continue;
        if (last.at && qw_level_compare(given->level_type, last, level) > 0)
            job->collector->columns[column].seen |= HAS_UNSORTED;
        QW_CHECK(add_level(job, column, level, err));
        last = level;
        turn ^= 1;
    }
    return QW_OK;
}

/* A column of nothing but NaN is how some libraries spell a batch without any strings. */
static bool has_number(const qw_column_items *items, int64_t first, int64_t end) {
    double values[BLOCK_ROWS];
    for (; first < end; first += BLOCK_ROWS) {
        const qw_row_block rows = {first, (int32_t)QW_MIN(BLOCK_ROWS, end - first), NULL};
        qw_items_read(items, rows, values, 1);
        for (int32_t i = 0; i < rows.count; i++)
            if (!isnan(values[i])) return true;
    }
    return false;
}

static int64_t observe(const qw_frame_column *given, int64_t seen, int64_t first, int64_t end) {
    if (given->is_text && !given->has_codes) return seen | SEEN_IN_STRINGS;
    if (given->items.is_time && seen & IS_DECLARED) return seen | SEEN_IN_STRINGS;
    if (!given->has_codes) {
        const int64_t kind = given->items.is_time ? HAS_TIMES : HAS_NUMBERS;
        if (seen & kind || !has_number(&given->items, first, end)) return seen;
        return seen | kind | (given->items.is_duration ? HAS_DURATIONS : 0);
    }
    if (given->n_codes == 0) return seen | HAS_LIST;
    if (given->is_text) return seen | SEEN_IN_STRINGS;
    return seen | HAS_LIST | IS_DECLARED | (given->is_ordered ? 0 : HAS_UNORDERED) |
           HAS_TYPE << given->level_type;
}

static qw_status note_seen(qw_level_collector *collector, int32_t column, int64_t seen,
                           qw_error *err) {
    qw_level_set **set = &collector->schema->levels[column];
    qw_level_type type = QW_LEVEL_TEXT;
    QW_CHECK(type_of(seen, &type, err));
    if (seen & HAS_LIST && !*set) QW_CHECK(qw_level_set_create(type, false, set, err));
    collector->columns[column].seen = seen;
    if (*set) (*set)->view.type = type;
    return QW_OK;
}

static qw_status add_column(const adding *job, int32_t column, qw_error *err) {
    qw_level_collector *collector = job->collector;
    const qw_table *table = job->match->table;
    const int32_t place = qw_match_place(job->match, column);
    const int64_t end = QW_MIN(job->first_row + TASK_ROWS, table->n_rows);
    const bool is_named = collector->is_named && collector->is_named[column];
    const int64_t seen = collector->columns[column].seen | (is_named ? IS_DECLARED : 0);
    qw_frame_column given;
    if (place < 0) return QW_OK;
    if (collector->schema->traits[column] & QW_TRAIT_IGNORED)
        return qw_frame_has_levels(table, place) ? note_seen(collector, column, HAS_LIST, err)
                                                 : QW_OK;
    QW_CHECK(qw_frame_describe(table, place, &given, err));
    QW_CHECK(note_seen(collector, column, observe(&given, seen, job->first_row, end), err));
    if (given.has_codes) return job->first_row ? QW_OK : add_dictionary(job, column, &given, err);
    if (!given.is_text && !(given.items.is_time && seen & IS_DECLARED)) return QW_OK;
    for (int64_t row = job->first_row; row < end; row++) {
        qw_spelling buffer;
        QW_CHECK(add_level(job, column, qw_items_spell(&given.items, row, &buffer), err));
    }
    return QW_OK;
}

static qw_status note_times(const qw_level_collector *collector, int32_t column, int64_t seen,
                            qw_error *err) {
    if (!(seen & HAS_TIMES)) return QW_OK;
    const qw_notation notation = {.is_time = true, .is_duration = seen & HAS_DURATIONS};
    return qw_schema_set_notation(collector->schema, column, &notation, err);
}

static qw_status add_task(void *context, int64_t task, int32_t thread, qw_error *err) {
    (void)thread;
    const adding *job = context;
    const qw_status status = add_column(job, (int32_t)task, err);
    if (status != QW_OK) qw_match_blame(job->match, (int32_t)task, err);
    return status;
}

qw_status qw_level_collector_add(qw_level_collector *collector, const qw_match *match,
                                 int64_t global_row, qw_pool *pool, qw_error *err) {
    const qw_table *table = match->table;
    const int32_t n_columns = collector->schema->n_columns;
    if (!qw_table_is_frame(table)) {
        collector->has_matrix |= table->n_rows > 0;
        return QW_OK;
    }
    adding job = {collector, match, global_row, 0};
    const qw_tasks tasks = {n_columns, add_task, &job, "Reading categories"};
    for (; job.first_row < table->n_rows; job.first_row += TASK_ROWS)
        QW_CHECK(qw_tasks_run(table->n_rows > BLOCK_ROWS ? pool : NULL, tasks, err));
    for (int32_t i = 0; i < n_columns; i++)
        QW_CHECK(note_times(collector, i, collector->columns[i].seen, err));
    return QW_OK;
}

qw_status qw_level_collector_add_word(qw_level_collector *collector, int32_t column, qw_span word,
                                      qw_error *err) {
    qw_level_set **set = &collector->schema->levels[column];
    if (!*set) QW_CHECK(qw_level_set_create(QW_LEVEL_TEXT, false, set, err));
    collector->columns[column].seen |= SEEN_IN_STRINGS | IS_DECLARED;
    return add_level(&(adding){.collector = collector}, column, word, err);
}

/* ---- Finishing ------------------------------------------------------------------------------ */

typedef struct sighting {
    qw_span level;
    int64_t first_row;
    int64_t order; /* among all sightings, which puts those of one batch in its order */
    qw_level_type type;
} sighting;

typedef struct sightings {
    sighting *items;
    size_t count;
    size_t capacity;
    int64_t seen;
} sightings;

static int compare_values(const void *a, const void *b) {
    return qw_level_compare(((const sighting *)a)->type, ((const sighting *)a)->level,
                            ((const sighting *)b)->level);
}

static int compare_places(const void *a, const void *b) {
    const sighting *x = a;
    const sighting *y = b;
    if (x->first_row != y->first_row) return x->first_row < y->first_row ? -1 : 1;
    return (x->order > y->order) - (x->order < y->order);
}

static void write_collector(const qw_level_collector *collector, qw_writer *writer) {
    for (int32_t i = 0; i < collector->schema->n_columns; i++) {
        const qw_levels *levels = qw_schema_levels(collector->schema, i);
        qw_write_int(writer,
                     collector->columns[i].seen | (collector->has_matrix ? HAS_NUMBERS : 0));
        qw_write_int(writer, levels ? levels->count : 0);
        for (int32_t k = 0; levels && k < levels->count; k++) {
            qw_write_int(writer, collector->columns[i].first_rows[k]);
            qw_write_string(writer, levels->values[k]);
        }
    }
}

static qw_status read_column(qw_cursor *cursor, sightings *all) {
    all->seen |= qw_read_int(cursor, 0, INT32_MAX, "levels");
    for (int64_t count = qw_read_int(cursor, 0, INT32_MAX, "levels"); count > 0; count--) {
        const int64_t first_row = qw_read_int(cursor, 0, INT64_MAX, "levels");
        const int64_t size = qw_read_int(cursor, 0, INT32_MAX, "levels");
        const char *text = qw_read_in_place(cursor, size, 1, "levels");
        QW_CHECK(cursor->status);
        QW_CHECK(QW_RESERVE(&all->items, &all->capacity, all->count + 1, cursor->err));
        all->items[all->count] =
            (sighting){{text, text + size}, first_row, (int64_t)all->count, QW_LEVEL_TEXT};
        all->count++;
    }
    return cursor->status;
}

static qw_status report(int64_t level, qw_error *err) {
    return level % LEVELS_PER_REPORT ? QW_OK : qw_progress(QW_SAME_STAGE, 0, 0, err);
}

static qw_status unify(sightings *all, qw_level_set **out, qw_error *err) {
    qw_level_type type = QW_LEVEL_TEXT;
    QW_CHECK(type_of(all->seen, &type, err));
    if (!(all->seen & HAS_LIST) || all->seen & (HAS_NUMBERS | HAS_TIMES)) return QW_OK;
    const bool is_sorted = all->seen & HAS_STRINGS || !(all->seen & HAS_UNSORTED);
    for (size_t i = 0; i < all->count; i++) all->items[i].type = type;
    QW_CHECK(report(0, err));
    if (all->count)
        qsort(all->items, all->count, sizeof *all->items,
              is_sorted ? compare_values : compare_places);
    QW_CHECK(qw_level_set_create(type, all->count && !(all->seen & HAS_UNORDERED), out, err));
    for (size_t i = 0; i < all->count; i++) {
        QW_CHECK(report((int64_t)i, err));
        QW_CHECK(qw_level_set_add(*out, all->items[i].level, err));
    }
    return QW_OK;
}

/* `values` is NULL, or what each of the final levels is worth. */
static qw_status make_recoding(const qw_levels *before, const qw_level_set *after,
                               const double *values, double **out, qw_error *err) {
    qw_free(*out);
    *out = NULL;
    if (!before || !after) return QW_OK;
    QW_CHECK(QW_MALLOC(out, before->count, err));
    for (int32_t i = 0; i < before->count; i++) {
        QW_CHECK(report(i, err));
        const int32_t position = qw_level_set_find(after, qw_span_of(before->values[i]));
        (*out)[i] = values ? values[position] : position;
    }
    return QW_OK;
}

static qw_status settle_column(qw_level_collector *collector, int32_t column, int64_t seen,
                               qw_level_set **set, qw_error *err) {
    qw_status status = QW_OK;
    qw_notation notation;
    double *values = NULL;
    QW_CHECK(note_times(collector, column, seen, err));
    if (*set && !(seen & IS_DECLARED))
        QW_CHECK(qw_text_column_values(&(*set)->view, &notation, &values, err));
    QW_TRY(make_recoding(qw_schema_levels(collector->schema, column), *set, values,
                         &collector->columns[column].recoding, err));
    if (!values) return QW_OK;
    qw_level_set_free(*set);
    *set = NULL;
    status = qw_schema_set_notation(collector->schema, column, &notation, err);
done:
    qw_free(values);
    return status;
}

static qw_status unify_all(qw_level_collector *collector, qw_cursor *cursors, int32_t n_ranks,
                           qw_level_set **sets, qw_error *err) {
    qw_status status = QW_OK;
    sightings all = {0};
    int32_t column = 0;
    for (; column < collector->schema->n_columns; column++) {
        all.count = 0;
        all.seen = 0;
        for (int32_t rank = 0; rank < n_ranks; rank++) QW_TRY(read_column(&cursors[rank], &all));
        QW_TRY(unify(&all, &sets[column], err));
        QW_TRY(settle_column(collector, column, all.seen, &sets[column], err));
    }
done:
    if (status != QW_OK)
        qw_error_prefix(err, "Column %d (%.100s)", column, collector->schema->names[column]);
    qw_free(all.items);
    return status;
}

qw_status qw_level_collector_finish(qw_level_collector *collector, qw_cluster *cluster,
                                    qw_error *err) {
    qw_status status = QW_OK;
    qw_schema *schema = collector->schema;
    if (!cluster && !qw_schema_has_levels(schema)) return QW_OK;
    const int32_t n_ranks = qw_cluster_size(cluster);
    qw_writer writer = {.err = err};
    qw_parts parts = {0};
    qw_cursor *cursors = NULL;
    qw_level_set **sets = NULL;
    write_collector(collector, &writer);
    QW_TRY(qw_writer_flush(&writer));
    QW_TRY(qw_cluster_gather_parts(cluster, writer.buffer.data, writer.buffer.size_bytes, &parts,
                                   err));
    QW_TRY(QW_MALLOC(&cursors, n_ranks, err));
    QW_TRY(QW_CALLOC(&sets, schema->n_columns, err));
    for (int32_t rank = 0; rank < n_ranks; rank++)
        cursors[rank] = qw_cursor_of_part(&parts, rank, err);
    QW_TRY(unify_all(collector, cursors, n_ranks, sets, err));
    qw_level_set **old = schema->levels;
    schema->levels = sets;
    sets = old;
done:
    for (int32_t i = 0; sets && i < schema->n_columns; i++) qw_level_set_free(sets[i]);
    qw_free(sets);
    qw_free(cursors);
    qw_parts_free(&parts);
    qw_text_free(&writer.buffer);
    return status;
}
