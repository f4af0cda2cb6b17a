/* Routing: each split group's rows are divided, in order, into those that stay and those that move.
 * Threads first divide pieces of the lists into the spare array, then copy them back together. */
#include "backend/cpu/grow.h"
#include "base/memory.h"

enum { PIECE_ROWS = 8192, UNSURE = 2 };

typedef struct piece {
    const qw_grow_task *task;
    int32_t part; /* QW_IN_BAG or QW_OUT_OF_BAG */
    qw_stretch rows;
    int32_t n_moving;
    int32_t stay_at; /* where its rows go in the new order */
    int32_t move_at;
} piece;

typedef struct routing {
    qw_cpu_workspace *workspace;
    const qw_wave *wave;
    piece *pieces;
    uint8_t mark; /* what mark_rows() writes */
} routing;

/* Rows that stay fill `out` from the front and rows that move from the back. Each row is written to
 * both places, because a branch on its side could not be predicted. */
static inline void place_row(int32_t row, int64_t moves, int32_t **stay, int32_t **move) {
    **stay = **move = row;
    *stay += 1 - moves;
    *move -= moves;
}

/* Marks the group's rows that a sparse feature sends the other way than its absent bin. */
static void mark_rows(void *context, int64_t index, int32_t thread) {
    (void)thread;
    const routing *job = context;
    const qw_grow_task *task = &job->wave->tasks[index];
    if (task->rule.feature < 0) return;
    const qw_feature *feature = &job->workspace->base.setup.features[task->rule.feature];
    if (feature->storage != QW_STORAGE_SPARSE) return;
    const qw_by_column columns = job->workspace->by_column;
    const qw_row_groups groups = job->workspace->base.batch.trees[0].groups;
    const int64_t *starts = columns.starts + feature->first_cell;
    const bool absent_moves = qw_task_moves(task, feature, job->wave->sets, feature->absent_bin);
    for (int32_t bin = 0; bin < feature->n_bins; bin++) {
        if (qw_task_moves(task, feature, job->wave->sets, bin) == absent_moves) continue;
        for (int64_t i = starts[bin]; i < starts[bin + 1]; i++)
            if (qw_row_group(groups, columns.rows[i]) == task->group)
                columns.marks[columns.rows[i]] = job->mark;
    }
}

static void set_marks(routing *job, uint8_t mark) {
    if (!job->workspace->by_column.marks) return;
    job->mark = mark;
    qw_pool_run(job->workspace->base.backend->pool, job->wave->n_tasks, mark_rows, job);
}

/* A byte for each row, and what the task does with each of its values. */
typedef struct lookup {
    qw_byte_column column;
    uint8_t routes[QW_MAX_CODES]; /* 0 stays, 1 moves, or UNSURE */
} lookup;

static void begin_lookup(const routing *job, const qw_grow_task *task, int32_t part, lookup *out) {
    const qw_grow_setup *setup = &job->workspace->base.setup;
    const qw_bins *bins = &setup->layers[0].bins;
    const qw_by_column *columns = &job->workspace->by_column;
    const qw_feature *feature = &setup->features[task->rule.feature];
    if (feature->storage == QW_STORAGE_SPARSE) {
        static const uint8_t unmarked = 0;
        out->column =
            columns->marks ? (qw_byte_column){columns->marks, 1} : (qw_byte_column){&unmarked, 0};
        out->routes[0] = qw_task_moves(task, feature, job->wave->sets, feature->absent_bin);
        out->routes[1] = !out->routes[0];
        return;
    }
    const int32_t column = feature->column + part;
    out->column = columns->codes ? (qw_byte_column){columns->codes + column * bins->n_rows, 1}
                                 : qw_slab_column(bins, column, 0);
    qw_ways ways;
    qw_route_codes(setup, task, job->wave->sets, part, &ways);
    for (int32_t code = 0; code < setup->layers[0].columns[column].n_codes; code++) {
        const uint32_t way = qw_way_of(&ways, (uint32_t)code);
        out->routes[code] = (uint8_t)QW_MIN(way, UNSURE);
    }
}

/* Looks at the feature's first `n_lookups` columns, of which at most one is sure of a row. */
static inline __attribute__((always_inline)) void divide_rows(const routing *job, piece *own,
                                                              int32_t n_lookups) {
    const qw_grow_task *task = own->task;
    const qw_bins *bins = &job->workspace->base.setup.layers[0].bins;
    const qw_feature *feature = &bins->features[task->rule.feature];
    const int32_t *rows = job->workspace->rows + own->rows.first;
    const int32_t count = own->rows.count;
    int32_t *out = job->workspace->spare_rows + own->rows.first;
    int32_t *stay = out;
    int32_t *move = out + count - 1;
    lookup lookups[2];
    for (int32_t part = 0; part < n_lookups; part++) begin_lookup(job, task, part, &lookups[part]);
    for (int64_t i = 0; i < count; i++) {
        const int32_t row = rows[i];
        const int32_t ahead = rows[i + QW_LOOK_AHEAD_ROWS];
        uint8_t route = UNSURE;
        for (int32_t part = 0; part < n_lookups; part++) {
            const qw_byte_column column = lookups[part].column;
            __builtin_prefetch(column.codes + ahead * column.stride);
            route ^= lookups[part].routes[column.codes[row * column.stride]] ^ UNSURE;
        }
        if (__builtin_expect(route == UNSURE, 0))
            route = qw_task_moves(task, feature, job->wave->sets, qw_row_bin(bins, feature, row));
        place_row(row, route, &stay, &move);
    }
    own->n_moving = count - (int32_t)(stay - out);
}

static void divide_piece(void *context, int64_t index, int32_t thread) {
    (void)thread;
    const routing *job = context;
    piece *own = &job->pieces[index];
    if (qw_feature_n_columns(&job->workspace->base.setup.features[own->task->rule.feature]) > 1)
        divide_rows(job, own, 2);
    else
        divide_rows(job, own, 1);
}

static void gather_piece(void *context, int64_t index, int32_t thread) {
    (void)thread;
    const routing *job = context;
    const piece *own = &job->pieces[index];
    const qw_row_groups groups = job->workspace->base.batch.trees[0].groups;
    const int32_t *divided = job->workspace->spare_rows + own->rows.first;
    int32_t *rows = job->workspace->rows;
    memcpy(rows + own->stay_at, divided, (size_t)(own->rows.count - own->n_moving) * sizeof *rows);
    const int32_t *last = divided + own->rows.count - 1;
    const int32_t group = own->task->new_group;
    const bool in_bag = own->part == QW_IN_BAG;
    int32_t *moved = rows + own->move_at;
    for (int64_t i = 0, count = own->n_moving; i < count; i++) {
        moved[i] = last[-i];
        qw_row_set_group(groups, moved[i], group, in_bag);
    }
}

static int64_t cut_pieces(const routing *job) {
    int64_t n_pieces = 0;
    for (const qw_grow_task *task = job->wave->tasks; task < job->wave->tasks + job->wave->n_tasks;
         task++)
        for (int32_t part = 0; task->rule.feature >= 0 && part < 2; part++) {
            const qw_stretch all = job->workspace->groups[task->group].parts[part];
            job->workspace->groups[task->new_group].parts[part] = (qw_stretch){0, 0};
            for (int64_t done = 0; done < all.count; done += PIECE_ROWS) {
                const qw_stretch rows = {all.first + (int32_t)done,
                                         (int32_t)QW_MIN(all.count - done, PIECE_ROWS)};
                job->pieces[n_pieces++] = (piece){.task = task, .part = part, .rows = rows};
            }
        }
    return n_pieces;
}

/* Splits the stretch that pieces `first` up to `end` cover between the two groups. */
static void place_pieces(qw_group_rows *groups, piece *first, const piece *end) {
    qw_stretch *staying = &groups[first->task->group].parts[first->part];
    qw_stretch *moving = &groups[first->task->new_group].parts[first->part];
    for (const piece *next = first; next < end; next++) moving->count += next->n_moving;
    staying->count -= moving->count;
    moving->first = staying->first + staying->count;
    int32_t stay_at = staying->first;
    int32_t move_at = moving->first;
    for (piece *next = first; next < end; next++) {
        next->stay_at = stay_at;
        next->move_at = move_at;
        stay_at += next->rows.count - next->n_moving;
        move_at += next->n_moving;
    }
}

qw_status qw_cpu_route(qw_cpu_workspace *workspace, const qw_wave *wave, qw_error *err) {
    qw_pool *pool = workspace->base.backend->pool;
    const int64_t max_pieces =
        workspace->base.setup.layers[0].bins.n_rows / PIECE_ROWS + 2 * (int64_t)wave->n_tasks;
    QW_CHECK(QW_RESERVE(&workspace->groups, &workspace->groups_capacity, wave->n_groups[0], err));
    QW_CHECK(QW_RESERVE(&workspace->pieces, &workspace->pieces_capacity,
                        (size_t)max_pieces * sizeof(piece), err));
    routing job = {workspace, wave, (piece *)workspace->pieces, 0};
    const int64_t n_pieces = cut_pieces(&job);
    set_marks(&job, 1);
    qw_pool_run(pool, n_pieces, divide_piece, &job);
    set_marks(&job, 0);
    for (piece *first = job.pieces, *end = first; first < job.pieces + n_pieces; first = end) {
        while (end < job.pieces + n_pieces && end->task == first->task && end->part == first->part)
            end++;
        place_pieces(workspace->groups, first, end);
    }
    qw_pool_run(pool, n_pieces, gather_piece, &job);
    for (int32_t i = 0; i < wave->n_tasks; i++)
        workspace->counts[i] = workspace->groups[wave->tasks[i].new_group].parts[QW_IN_BAG].count;
    return QW_OK;
}
