#include "predict/background.h"

#include "backend/masks.h"
#include "base/memory.h"
#include "base/switches.h"
#include "base/tasks.h"

enum {
    PART_BYTES = 32 << 20,  /* of patterns */
    THREAD_BYTES = 4 << 20, /* of masks */
    MAX_PART_ROWS = 1 << 14,
};

qw_status qw_plan_add_binomials(qw_plan *plan, qw_error *err) {
    qw_shap_paths *paths = &plan->packed.paths;
    const int64_t width = paths->most_columns + 1;
    double *table = NULL;
    paths->n_mask_words = (int32_t)qw_divide_up(QW_MAX(paths->most_columns, 1), QW_MASK_BITS);
    plan->packed.n_binomials = QW_MIN(width, QW_MAX_LESSER + 1) * width;
    QW_CHECK(QW_MALLOC(&table, plan->packed.n_binomials, err));
    for (int64_t at = 0; at < plan->packed.n_binomials; at++) {
        const int64_t p = at / width;
        table[at] = p ? table[at - width] * (double)p / (double)(p + at % width) : 1;
    }
    paths->over_binomials = table;
    return QW_OK;
}

/* ---- Rows ----------------------------------------------------------------------------------- */

qw_status qw_background_reserve(qw_background *background, const qw_plan *plan, int64_t n_more,
                                qw_error *err) {
    const size_t n_slots = (size_t)plan->packed.forest.n_slots;
    const size_t n_before = (size_t)qw_padded_rows(background->n_rows) * n_slots;
    size_t n_keys = 0;
    QW_CHECK(
        qw_size_mul((size_t)qw_padded_rows(background->n_rows + n_more), n_slots, &n_keys, err));
    QW_CHECK(QW_RESERVE(&background->keys, &background->capacity, QW_MAX(n_keys, 1), err));
    memset(background->keys + n_before, 0, (n_keys - n_before) * sizeof *background->keys);
    return QW_OK;
}

qw_status qw_background_take(void *background, const qw_plan *plan, const qw_predict_batch *batch,
                             qw_error *err) {
    const qw_background *self = background;
    const int64_t n_slots = plan->packed.forest.n_slots;
    (void)err;
    for (int64_t i = 0; i < batch->n_rows; i++) {
        const int64_t row = self->n_rows + batch->first_row + i;
        uint64_t *keys = self->keys + row / QW_LANES * QW_LANES * n_slots + row % QW_LANES;
        for (int64_t slot = 0; slot < n_slots; slot++)
            memcpy(&keys[slot * QW_LANES], &batch->out[i * n_slots + slot], sizeof *keys);
    }
    return QW_OK;
}

/* ---- Parts ---------------------------------------------------------------------------------- */

static int32_t most_at_stop(const qw_stop *stop, int32_t n_rows) {
    if (stop->kind != QW_STOP_LEAF) return 0;
    return stop->n_columns < 30 ? QW_MIN(1 << stop->n_columns, n_rows) : n_rows;
}

static int64_t most_bytes(const qw_packed_model *model, int32_t tree, int32_t n_rows) {
    const qw_shap_path path = model->paths.paths[tree];
    int64_t count = 0;
    for (int32_t i = 0; i < path.n_stops; i++)
        count += most_at_stop(&model->paths.stops[path.first_stop + i], n_rows);
    return count * (model->paths.n_mask_words + 1) * (int64_t)sizeof(uint64_t);
}

/* As many as leave room for any one tree. */
static int32_t rows_of_part(const qw_packed_model *model, int64_t n_left, int64_t budget) {
    int32_t n_rows = MAX_PART_ROWS;
    while (n_rows > QW_LANES &&
           (n_rows / 2 >= n_left || n_rows * qw_row_masks_room(model) > THREAD_BYTES / 8))
        n_rows /= 2;
    for (int32_t tree = 0; tree < model->n_trees; tree++)
        while (n_rows > QW_LANES && most_bytes(model, tree, n_rows) > budget) n_rows /= 2;
    return (int32_t)QW_MIN(n_rows, n_left);
}

bool qw_background_next_part(const qw_background *background, const qw_plan *plan,
                             qw_background_part *part) {
    const qw_packed_model *model = &plan->packed;
    int64_t budget = qw_switch("QUICKWOOD_PATTERN_BYTES", PART_BYTES);
    if (part->n_rows == 0 || part->end_tree == model->n_trees) {
        const int64_t first = part->first_row + part->n_rows;
        if (first == background->n_rows) return false;
        *part = (qw_background_part){first, rows_of_part(model, background->n_rows - first, budget),
                                     0, 0};
    }
    for (part->first_tree = part->end_tree; part->end_tree < model->n_trees; part->end_tree++) {
        budget -= most_bytes(model, part->end_tree, part->n_rows);
        if (budget < 0 && part->end_tree > part->first_tree) break;
    }
    return true;
}

/* ---- Patterns ------------------------------------------------------------------------------- */

typedef struct search {
    const qw_plan *plan;
    const uint64_t *keys;
    int32_t n_rows;
    qw_patterns *patterns;
    double *means; /* of each tree, over these rows, as their part of the whole background's */
    uint64_t *room;
    int64_t thread_room;
} search;

/* Returns how many of the rows reach the leaf. */
static int32_t list_patterns(const search *job, qw_row_masks *masks, int64_t index) {
    const qw_shap_paths *paths = &job->plan->packed.paths;
    const qw_stop *stop = &paths->stops[index];
    qw_pattern_run *run = (qw_pattern_run *)&job->patterns->runs[index - job->patterns->first_stop];
    qw_pattern *items = (qw_pattern *)job->patterns->items + run->first;
    uint64_t *words = (uint64_t *)job->patterns->masks + (int64_t)run->first * paths->n_mask_words;
    qw_row_masks_group(masks, stop);
    run->count = masks->n_groups;
    for (int32_t row = 0; row < masks->n_rows; row++) items[masks->group_of_row[row]].n_rows++;
    int32_t n_inside = 0;
    for (int32_t i = 0; i < run->count; i++) {
        const uint64_t *mask = qw_row_mask(masks, stop->level, masks->first_rows[i]);
        for (int32_t word = 0; word < paths->n_mask_words; word++) {
            *words++ = mask[word];
            items[i].n_bits += qw_count_set(mask[word]);
        }
        if (items[i].n_bits == 0) n_inside = items[i].n_rows;
    }
    return n_inside;
}

static qw_status search_tree(void *context, int64_t task, int32_t thread, qw_error *err) {
    const search *job = context;
    const qw_packed_model *model = &job->plan->packed;
    const int64_t number = job->patterns->first_tree + task;
    const qw_shap_path path = model->paths.paths[number];
    qw_row_masks masks =
        qw_row_masks_begin(model, job->keys, job->n_rows, job->room + thread * job->thread_room);
    double sum = 0;
    (void)err;
    if (path.n_stops == 0)
        sum = job->plan->model->trees[number]->leaves[0].value /
              qw_model_divisor(job->plan->model) * job->n_rows;
    for (int64_t index = path.first_stop; index < path.first_stop + path.n_stops; index++) {
        const qw_stop *stop = &model->paths.stops[index];
        if (stop->kind != QW_STOP_LEAVE) qw_row_masks_follow(&masks, stop);
        if (stop->kind == QW_STOP_LEAF) sum += stop->value * list_patterns(job, &masks, index);
    }
    job->means[task] = sum * job->patterns->row_share;
    return QW_OK;
}

/* Gives each leaf room for as many patterns as it can have, so that trees can be searched at once.
 */
static qw_status lay_out(const qw_packed_model *model, int32_t n_rows, qw_patterns *out,
                         qw_error *err) {
    const qw_shap_paths *paths = &model->paths;
    qw_pattern_run *runs = NULL;
    if (out->first_tree < out->end_tree) {
        const qw_shap_path last = paths->paths[out->end_tree - 1];
        out->first_stop = paths->paths[out->first_tree].first_stop;
        out->n_runs = last.first_stop + last.n_stops - out->first_stop;
    }
    QW_CHECK(QW_MALLOC(&runs, out->n_runs, err));
    out->runs = runs;
    for (int64_t i = 0; i < out->n_runs; i++) {
        runs[i] = (qw_pattern_run){(int32_t)out->n_items, 0};
        out->n_items += most_at_stop(&paths->stops[out->first_stop + i], n_rows);
    }
    QW_CHECK(QW_CALLOC(&out->items, out->n_items, err));
    QW_CHECK(QW_CALLOC(&out->masks, out->n_items * paths->n_mask_words, err));
    return QW_CALLOC(&out->expected, model->forest.n_classes, err);
}

qw_status qw_patterns_find(const qw_background *background, const qw_plan *plan,
                           qw_background_part part, qw_pool *pool, qw_patterns *out,
                           qw_error *err) {
    qw_status status = QW_OK;
    const qw_packed_model *model = &plan->packed;
    const int32_t n_trees = part.end_tree - part.first_tree;
    *out = (qw_patterns){.first_tree = part.first_tree,
                         .end_tree = part.end_tree,
                         .row_share = 1 / (double)background->n_rows};
    search job = {.plan = plan,
                  .keys = background->keys + part.first_row * model->forest.n_slots,
                  .n_rows = part.n_rows,
                  .patterns = out,
                  .thread_room = qw_padded_rows(part.n_rows) * qw_row_masks_room(model)};
    QW_TRY(lay_out(model, part.n_rows, out, err));
    QW_TRY(QW_MALLOC(&job.means, n_trees, err));
    QW_TRY(QW_MALLOC_ALIGNED(&job.room, job.thread_room * qw_tasks_threads(pool), err));
    QW_TRY(
        qw_tasks_run(pool, (qw_tasks){n_trees, search_tree, &job, "reading the background"}, err));
    for (int32_t i = 0; i < n_trees; i++)
        ((double *)out->expected)[(part.first_tree + i) % model->forest.n_classes] += job.means[i];
done:
    qw_free(job.room);
    qw_free(job.means);
    return status;
}

void qw_patterns_free(qw_patterns *patterns) {
    qw_free((void *)patterns->runs);
    qw_free((void *)patterns->items);
    qw_free((void *)patterns->masks);
    qw_free((void *)patterns->expected);
    *patterns = (qw_patterns){0};
}
