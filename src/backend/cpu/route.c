/* Routing: each split group's rows are divided, in order, into those that stay and those that move.
 * Threads first divide pieces of the lists into the spare array, then copy them back together. */
#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "backend/cpu/backend.h"
#include "backend/cpu/grow.h"
#include "base/memory.h"

enum { PIECE_ROWS = 8192, UNSURE = 2, LANES = 8 };
enum { MIN_SHARED_ROWS = 8192 }; /* of a wave: fewer are routed sooner than handed over */

typedef struct piece {
    const qw_grow_task *task;
    int32_t part; /* QW_IN_BAG or QW_OUT_OF_BAG */
    qw_stretch rows;
    int32_t n_moving;
    int32_t stay_at; /* where its rows go in the new order */
    int32_t move_at;
    bool is_whole; /* it has all the rows of its part, so it need not wait to be gathered */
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
    const qw_by_column columns = job->workspace->by_column;
    if (feature->storage != QW_STORAGE_SPARSE || columns.wide[task->rule.feature]) return;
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

/* ---- Dividing a piece ----------------------------------------------------------------------- */

/* A code for each row, and what the task does with each of its values. */
typedef struct lookup {
    qw_byte_column column;
    const uint16_t *wide;  /* instead of the column, or NULL */
    const uint8_t *routes; /* 0 stays, 1 moves, or UNSURE */
    bool is_sure;
} lookup;

static void route_bins(const qw_grow_task *task, const qw_feature *feature, const uint32_t *sets,
                       uint8_t *routes) {
    memset(routes, !task->moves_left, (size_t)feature->n_bins);
    for (int32_t i = 0; i < qw_set_words(feature); i++)
        for (uint32_t bins = sets[task->rule.threshold + i]; bins; bins &= bins - 1)
            routes[32 * i + __builtin_ctz(bins)] = task->moves_left;
    if (feature->is_categorical) return;
    memset(routes, task->moves_left, (size_t)task->rule.threshold + 1);
    const int32_t missing_bin = qw_missing_bin(feature);
    if (missing_bin >= 0) routes[missing_bin] = qw_task_moves(task, feature, sets, missing_bin);
}

static lookup begin_lookup(const routing *job, const qw_grow_task *task, int32_t part,
                           uint8_t *routes) {
    const qw_grow_setup *setup = &job->workspace->base.setup;
    const qw_by_column *columns = &job->workspace->by_column;
    const qw_feature *feature = &setup->features[task->rule.feature];
    lookup own = {.wide = columns->wide[task->rule.feature], .routes = routes, .is_sure = true};
    if (!own.wide && feature->storage == QW_STORAGE_SPARSE) {
        static const uint8_t unmarked = 0;
        own.column =
            columns->marks ? (qw_byte_column){columns->marks, 1} : (qw_byte_column){&unmarked, 0};
        routes[0] = qw_task_moves(task, feature, job->wave->sets, feature->absent_bin);
        routes[1] = !routes[0];
        return own;
    }
    const int32_t column = feature->column + part;
    if (!own.wide) own.column = qw_routed_column(job->workspace, column);
    if (own.wide || feature->storage == QW_STORAGE_PLAIN) {
        route_bins(task, feature, job->wave->sets, routes);
        return own;
    }
    const qw_layer *data = &setup->layers[0];
    qw_ways ways = {0, 0};
    for (int32_t code = 0; code < data->columns[column].n_codes; code++) {
        if (code % QW_WAY_CODES == 0)
            ways =
                qw_task_ways(task, feature, job->wave->sets, data->bins.sparse_offsets, part, code);
        const bool is_unsure = ways.unsure >> code % QW_WAY_CODES & 1;
        routes[code] = is_unsure ? UNSURE : ways.moves >> code % QW_WAY_CODES & 1;
        own.is_sure &= !is_unsure;
    }
    return own;
}

/* The rows that are still to be placed, and the room that is left for them. */
typedef struct division {
    const int32_t *row;
    const int32_t *end;
    int32_t *stay;
    int32_t *move;
} division;

QW_SPECIALISED uint8_t route_of(const lookup *own, const int32_t *row, bool is_wide) {
    const int32_t ahead = row[QW_LOOK_AHEAD_ROWS];
    if (is_wide) {
        __builtin_prefetch(own->wide + ahead);
        return own->routes[own->wide[*row]];
    }
    __builtin_prefetch(own->column.codes + ahead * own->column.stride);
    return own->routes[own->column.codes[*row * own->column.stride]];
}

/* For each mask of the lanes that move: those that stay, and then the others backwards. */
void qw_cpu_list_lane_orders(qw_cpu_workspace *workspace) {
    for (int32_t mask = 0; mask < 1 << LANES; mask++)
        for (int32_t lane = 0, stay = 0, move = LANES - 1; lane < LANES; lane++)
            workspace->lane_orders[mask][mask >> lane & 1 ? move-- : stay++] = (uint8_t)lane;
}

#if defined(__x86_64__)
/* Stores 8 reordered rows at both ends of the room, for as long as the two cannot overlap. */
QW_AVX2 QW_SPECIALISED void divide_lanes(const qw_cpu_workspace *workspace, lookup own,
                                         division *state, bool is_wide) {
    division at = *state;
    for (; at.end - at.row >= (ptrdiff_t)2 * LANES; at.row += LANES) {
        uint32_t mask = 0;
#pragma GCC unroll 8
        for (int32_t lane = LANES - 1; lane >= 0; lane--)
            mask = 2 * mask + route_of(&own, at.row + lane, is_wide);
        const __m256i order =
            _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)workspace->lane_orders[mask]));
        const __m256i rows =
            _mm256_permutevar8x32_epi32(_mm256_loadu_si256((const void *)at.row), order);
        _mm256_storeu_si256((void *)at.stay, rows);
        _mm256_storeu_si256((void *)(at.move - (LANES - 1)), rows);
        at.stay += LANES - __builtin_popcount(mask);
        at.move -= __builtin_popcount(mask);
    }
    *state = at;
}

QW_AVX2 static void divide_most(const qw_cpu_workspace *workspace, lookup own, division *state) {
    if (own.wide)
        divide_lanes(workspace, own, state, true);
    else if (own.column.stride == 1)
        divide_lanes(workspace, (lookup){{own.column.codes, 1}, NULL, own.routes, true}, state,
                     false);
    else
        divide_lanes(workspace, own, state, false);
}
#endif

/* Looks at the feature's first `n_lookups` columns, of which at most one is sure of a row. */
QW_SPECIALISED int32_t *divide_rest(const routing *job, const qw_grow_task *task,
                                    const lookup *lookups, int32_t n_lookups, division at) {
    const qw_bins *bins = &job->workspace->base.setup.layers[0].bins;
    const qw_feature *feature = &bins->features[task->rule.feature];
    const lookup first = lookups[0];
    const lookup second = lookups[n_lookups - 1];
    for (; at.row < at.end; at.row++) {
        uint8_t route = route_of(&first, at.row, n_lookups == 1 && first.wide);
        if (n_lookups > 1) route ^= route_of(&second, at.row, false) ^ UNSURE;
        if (__builtin_expect(route == UNSURE, 0))
            route =
                qw_task_moves(task, feature, job->wave->sets, qw_row_bin(bins, feature, *at.row));
        place_row(*at.row, route, &at.stay, &at.move);
    }
    return at.stay;
}

static int32_t divide_rows(const routing *job, const piece *own, const qw_cpu_scratch *scratch) {
    const qw_grow_task *task = own->task;
    const int32_t *rows = job->workspace->rows + own->rows.first;
    int32_t *out = job->workspace->spare_rows + own->rows.first;
    division at = {rows, rows + own->rows.count, out, out + own->rows.count - 1};
    lookup lookups[2];
    lookups[0] = begin_lookup(job, task, 0, scratch->routes);
    if (!lookups[0].wide &&
        job->workspace->base.setup.features[task->rule.feature].storage == QW_STORAGE_SPREAD) {
        uint8_t routes[QW_MAX_CODES];
        lookups[1] = begin_lookup(job, task, 1, routes);
        return (int32_t)(divide_rest(job, task, lookups, 2, at) - out);
    }
#if defined(__x86_64__)
    if (lookups[0].is_sure && scratch->has_avx2) divide_most(job->workspace, lookups[0], &at);
#endif
    return (int32_t)(divide_rest(job, task, lookups, 1, at) - out);
}

/* ---- The wave ------------------------------------------------------------------------------- */

static void gather_rows(const routing *job, const piece *own) {
    const int32_t *divided = job->workspace->spare_rows + own->rows.first;
    int32_t *rows = job->workspace->rows;
    memcpy(rows + own->stay_at, divided, (size_t)(own->rows.count - own->n_moving) * sizeof *rows);
    const int32_t *last = divided + own->rows.count - 1;
    int32_t *moved = rows + own->move_at;
    const int64_t count = own->n_moving;
    for (int64_t i = 0; i < count; i++) moved[i] = last[-i];
    if (!qw_cpu_keeps_numbers(job->workspace)) return;
    const qw_row_groups groups = job->workspace->base.batch.trees[0].groups;
    const int32_t group = own->task->new_group;
    const bool in_bag = own->part == QW_IN_BAG;
    for (int64_t i = 0; i < count; i++) qw_row_set_group(groups, moved[i], group, in_bag);
}

static void divide_piece(void *context, int64_t index, int32_t thread) {
    const routing *job = context;
    piece *own = &job->pieces[index];
    const int32_t n_staying = divide_rows(job, own, &job->workspace->scratch[thread]);
    own->n_moving = own->rows.count - n_staying;
    own->stay_at = own->rows.first;
    own->move_at = own->rows.first + n_staying;
    if (own->is_whole) gather_rows(job, own);
}

static void gather_piece(void *context, int64_t index, int32_t thread) {
    (void)thread;
    const routing *job = context;
    if (!job->pieces[index].is_whole) gather_rows(job, &job->pieces[index]);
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
                job->pieces[n_pieces++] = (piece){
                    .task = task,
                    .part = part,
                    .rows = rows,
                    .is_whole = all.count <= PIECE_ROWS && !qw_cpu_keeps_numbers(job->workspace)};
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

static void run_pieces(routing *job, int64_t n_pieces, qw_task_fn *work) {
    int64_t n_rows = 0;
    for (int64_t i = 0; i < n_pieces; i++)
        if (work == divide_piece || !job->pieces[i].is_whole) n_rows += job->pieces[i].rows.count;
    qw_pool *pool = job->workspace->base.backend->pool;
    if (n_rows < MIN_SHARED_ROWS || qw_pool_size(pool) == 1) {
        for (int64_t i = 0; i < n_pieces; i++) work(job, i, 0);
        return;
    }
    /* Dividing looks ahead into the next piece, which no other thread may rewrite meanwhile. */
    for (int64_t i = 0; work == divide_piece && i < n_pieces; i++) job->pieces[i].is_whole = false;
    qw_pool_run(pool, n_pieces, work, job);
}

qw_status qw_cpu_route(qw_cpu_workspace *workspace, const qw_wave *wave, qw_error *err) {
    const int64_t max_pieces =
        workspace->base.setup.layers[0].bins.n_rows / PIECE_ROWS + 2 * (int64_t)wave->n_tasks;
    QW_CHECK(QW_RESERVE(&workspace->groups, &workspace->groups_capacity, wave->n_groups[0], err));
    QW_CHECK(QW_RESERVE(&workspace->pieces, &workspace->pieces_capacity,
                        (size_t)max_pieces * sizeof(piece), err));
    routing job = {workspace, wave, (piece *)workspace->pieces, 0};
    const int64_t n_pieces = cut_pieces(&job);
    set_marks(&job, 1);
    run_pieces(&job, n_pieces, divide_piece);
    set_marks(&job, 0);
    for (piece *first = job.pieces, *end = first; first < job.pieces + n_pieces; first = end) {
        while (end < job.pieces + n_pieces && end->task == first->task && end->part == first->part)
            end++;
        place_pieces(workspace->groups, first, end);
    }
    run_pieces(&job, n_pieces, gather_piece);
    for (int32_t i = 0; i < wave->n_tasks; i++)
        workspace->counts[i] = workspace->groups[wave->tasks[i].new_group].parts[QW_IN_BAG].count;
    return QW_OK;
}
