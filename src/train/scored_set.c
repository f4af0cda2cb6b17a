#include "train/scored_set.h"

#include "backend/steps.h"
#include "base/memory.h"
#include "dataset/base_scores.h"
#include "dataset/fields.h"
#include "steps/array.h"
#include "steps/score.h"
#include "train/apply_trees.h"
#include "train/arrays.h"
#include "train/convert.h"

enum { MAX_REPLAYED_ROUNDS = 64 }; /* after an edit, to keep the scores exact */

/* Subtracting a tree leaves its rounding behind, so it may outweigh the others by only so much. */
#define MAX_SUBTRACTED_RATIO 0x1p20

/* `*out` is the caller's even on failure. */
static qw_status read_init_scores(const qw_scored_set *set, qw_field_values **out, qw_error *err) {
    *out = qw_dataset_values(set->dataset, QW_FIELD_INIT_SCORE);
    if (!*out || (*out)->length == set->dataset->n_rows * set->n_classes) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "Number of class for initial score error: init_score has %lld values, but "
                   "there are %lld rows and num_class is %d",
                   (long long)(*out)->length, (long long)set->dataset->n_rows, set->n_classes);
}

static qw_status read_start(qw_scored_set *set, const qw_array *scores, qw_error *err) {
    QW_CHECK(qw_array_expect(scores, "base_scores", set->dataset->n_rows, set->n_classes, err));
    const int64_t size = qw_type_size((int32_t)scores->dtype);
    const qw_table table = {.n_rows = set->dataset->n_rows,
                            .n_columns = set->n_classes,
                            .place = scores->place,
                            .values = scores->data,
                            .dtype = scores->dtype,
                            .row_stride_bytes = size * set->n_classes,
                            .column_stride_bytes = size};
    QW_CHECK(qw_field_values_create(QW_FLOAT64, scores->length,
                                    table.place.on_gpu ? table.place.gpu : QW_CPU, &set->start,
                                    err));
    set->start_init = qw_field_values_retain(set->init_scores);
    return qw_table_pack(&table, true, QW_FLOAT64, qw_field_values_data(set->start), err);
}

/* Starts from the scores that the Dataset keeps, if they are those of `trees`. */
static qw_status find_start(qw_scored_set *set, const qw_tree_list *trees, qw_error *err) {
    qw_base_scores kept = qw_dataset_base_scores(set->dataset);
    qw_tree_list scored = {0};
    qw_status status = kept.scores ? qw_tree_list_read(&scored, kept.model, err) : QW_OK;
    const bool are_theirs = scored.count && scored.count == trees->count &&
                            qw_tree_list_common(&scored, trees) == trees->count;
    if (are_theirs && kept.n_scored != set->dataset->n_rows) {
        status = QW_FAIL(err, QW_ERROR_ARGUMENT,
                         "The base model has scored only %lld of the Dataset's %lld rows",
                         (long long)kept.n_scored, (long long)set->dataset->n_rows);
    } else if (are_theirs) {
        set->start = qw_field_values_retain(kept.scores);
        set->start_init = qw_field_values_retain(kept.init_scores);
    }
    qw_tree_list_free(&scored);
    qw_base_scores_free(&kept);
    return status;
}

/* Whether the caller's scores add anything to the initial ones. They do not when those hold the
 * trees' predictions already, as LightGBM's interface arranges. */
static qw_status start_has_trees(const qw_scored_set *set, uint64_t *out, qw_error *err) {
    qw_status status = QW_OK;
    const qw_row_run all = {0, set->start->length};
    qw_backend *backend = NULL;
    double *init_scores = NULL;
    QW_CHECK(qw_backend_create(qw_field_values_gpu(set->start), 1, 0, &backend, err));
    if (set->start_init) {
        QW_TRY(QW_DEVICE_ALLOC(backend, &init_scores, all.n_rows, err));
        QW_TRY(qw_field_values_copy(set->dataset, set->start_init, all, backend, init_scores, err));
    }
    const qw_difference_args args = {qw_field_values_data(set->start), init_scores, NULL};
    QW_TRY(qw_steps_max(backend, QW_STEP(qw_find_difference, &args, all.n_rows), out, err));
done:
    QW_DEVICE_FREE(backend, init_scores);
    qw_backend_free(backend);
    return status;
}

/* Training gives linear leaves float32 values, and prediction those of the input. So only scores
 * from the Dataset itself continue such a run to the bit, and they are used where they can be. */
static qw_status take_start(qw_scored_set *set, const qw_tree_list *trees, qw_error *err) {
    bool is_needless = false;
    uint64_t has_trees = 0;
    if (trees->count) QW_CHECK(start_has_trees(set, &has_trees, err));
    set->init_has_trees = trees->count && set->init_scores && !has_trees;
    if (set->dataset->params->linear_tree && has_trees)
        QW_CHECK(qw_trees_fit_bins(trees->items, trees->count, set->dataset->binning, &is_needless,
                                   err));
    if (!is_needless) return qw_tree_list_assign(&set->start_trees, trees, err);
    qw_field_values_free(set->start);
    set->start = NULL;
    return QW_OK;
}

qw_status qw_scored_set_create(qw_dataset *dataset, int32_t n_classes, const qw_array *scores,
                               const qw_tree_list *trees, qw_scored_set **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_scored_set *set = NULL;
    QW_CHECK(QW_CALLOC(&set, 1, err));
    set->dataset = qw_dataset_retain(dataset);
    set->version = dataset->version;
    set->n_classes = n_classes;
    QW_TRY(read_init_scores(set, &set->init_scores, err));
    QW_TRY(scores ? read_start(set, scores, err) : find_start(set, trees, err));
    if (set->start) QW_TRY(take_start(set, trees, err));
    *out = set;
    return QW_OK;
done:
    qw_scored_set_free(set);
    return status;
}

void qw_scored_set_free(qw_scored_set *set) {
    if (!set) return;
    qw_scored_set_release(set);
    qw_tree_list_free(&set->start_trees);
    qw_field_values_free(set->start);
    qw_field_values_free(set->start_init);
    qw_field_values_free(set->init_scores);
    qw_field_values_free(set->queries);
    qw_binning_free(set->encoded);
    qw_dataset_free(set->dataset);
    qw_free(set);
}

/* Trees that were grown with this encoding did not give the training rows what prediction does,
 * which has seen those rows' labels. So their scores are worked out again. */
qw_status qw_scored_set_encode(qw_scored_set *set, qw_binning *binning, bool is_training,
                               qw_error *err) {
    const qw_tree_list *trees = &set->start_trees;
    bool were_grown_here = false;
    set->encoded = qw_binning_retain(binning);
    set->is_training = is_training;
    if (!is_training) return QW_OK;
    set->queries = qw_dataset_values(set->dataset, QW_FIELD_GROUP);
    if (trees->count && !set->init_has_trees)
        QW_CHECK(qw_trees_fit_bins(trees->items, trees->count, binning, &were_grown_here, err));
    if (!were_grown_here) return QW_OK;
    qw_tree_list_free(&set->start_trees);
    qw_field_values_free(set->start);
    set->start = NULL;
    return QW_OK;
}

#define EACH_PART(set, part) \
    for (qw_scored_set_part *part = (set)->parts; part < (set)->parts + QW_MAX_GPUS; part++)

void qw_scored_set_drop_metrics(qw_scored_set *set) {
    EACH_PART(set, part) {
        qw_metrics_free(part->metrics);
        part->metrics = NULL;
    }
}

static void drop_shares(qw_scored_set *set) {
    qw_scored_set_drop_metrics(set);
    EACH_PART(set, part) {
        qw_share_free(part->share);
        part->share = NULL;
    }
}

static void drop_checkpoint(qw_scored_set_part *part) {
    if (part->checkpoint.scores) QW_DEVICE_FREE(part->backend, part->checkpoint.scores);
    part->checkpoint.scores = NULL;
    qw_tree_list_free(&part->checkpoint.trees);
}

static void drop_scores(qw_scored_set_part *part) {
    drop_checkpoint(part);
    if (part->scores) QW_DEVICE_FREE(part->backend, part->scores);
    part->scores = NULL;
    part->has_scores = false;
}

void qw_scored_set_release(qw_scored_set *set) {
    drop_shares(set);
    EACH_PART(set, part) {
        drop_scores(part);
        qw_tree_list_free(&part->held);
        qw_tree_list_free(&part->due);
    }
}

bool qw_scored_set_has_changed(const qw_scored_set *set) {
    return set->version != set->dataset->version;
}

/* Other queries would put rows in other folds, whose means have their labels. */
static qw_status check_queries(const qw_scored_set *set, qw_error *err) {
    qw_field_values *now = qw_dataset_values(set->dataset, QW_FIELD_GROUP);
    const qw_field_values *then = set->queries;
    const bool are_same =
        now == then || (now && then && now->length == then->length &&
                        memcmp(now->host, then->host, (size_t)now->length * sizeof(int32_t)) == 0);
    qw_field_values_free(now);
    if (are_same) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "Cannot change the training data's group during a run with category_encoders; "
                   "start a new run from the model");
}

qw_status qw_scored_set_refresh(qw_scored_set *set, qw_error *err) {
    if (set->is_training) QW_CHECK(check_queries(set, err));
    const uint64_t version = set->dataset->version;
    qw_field_values *after = NULL;
    const qw_status status = read_init_scores(set, &after, err);
    if (status != QW_OK) {
        qw_field_values_free(after);
        return status;
    }
    drop_shares(set);
    if (after != set->init_scores) {
        EACH_PART(set, part) drop_scores(part);
    }
    qw_field_values_free(set->init_scores);
    set->init_scores = after;
    set->version = version;
    return QW_OK;
}

void qw_scored_set_hold(qw_scored_set *set, const qw_tree_list *trees) {
    EACH_PART(set, part) {
        qw_tree_list_free(&part->due);
        if (part->scores) part->has_scores = qw_tree_list_assign(&part->held, trees, NULL) == QW_OK;
    }
}

qw_status qw_scored_set_expect_change(qw_scored_set *set, const qw_tree_list *trees,
                                      qw_error *err) {
    EACH_PART(set, part) {
        const qw_tree_list *held = &part->held;
        if (part->has_scores && !part->due.count && held->count < trees->count &&
            qw_tree_list_common(held, trees) == held->count)
            QW_CHECK(qw_tree_list_assign(&part->due, trees, err));
    }
    return QW_OK;
}

static qw_status take_share(qw_scored_set *set, const qw_member *member, int32_t n_members,
                            qw_error *err) {
    qw_scored_set_part *part = &set->parts[member->index];
    part->backend = member->backend;
    QW_CHECK(qw_share_create(set->dataset, member->index, n_members, member->backend, member->ranks,
                             &part->share, err));
    /* New queries move the cuts between members. */
    const qw_row_run rows = {part->share->first_row, part->share->n_rows};
    if (rows.first_row != part->rows.first_row || rows.n_rows != part->rows.n_rows)
        drop_scores(part);
    part->rows = rows;
    return QW_OK;
}

qw_status qw_scored_set_open(qw_scored_set *set, const qw_member *member, int32_t n_members,
                             qw_error *err) {
    const qw_scored_set_part *part = &set->parts[member->index];
    if (!part->share) QW_CHECK(take_share(set, member, n_members, err));
    if (!set->encoded || part->share->plain) return QW_OK;
    return qw_share_encode(part->share, set->encoded, set->is_training, err);
}

static qw_status load_scores(const qw_scored_set *set, qw_scored_set_part *part,
                             qw_field_values *from, qw_error *err) {
    const int64_t n_rows = part->rows.n_rows;
    part->has_scores = false;
    if (!part->scores)
        QW_CHECK(QW_DEVICE_ALLOC(part->backend, &part->scores, n_rows * set->n_classes, err));
    if (!from) return QW_DEVICE_ZERO(part->backend, part->scores, n_rows * set->n_classes, err);
    return qw_share_copy_rows(part->share, from, set->n_classes, part->scores, err);
}

/* The part's rows of scores that may be NULL, in back-end memory that the caller frees. */
static qw_status take_rows(const qw_scored_set *set, const qw_scored_set_part *part,
                           qw_field_values *from, const double **out, qw_error *err) {
    if (!from) return QW_OK;
    QW_CHECK(QW_DEVICE_ALLOC(part->backend, out, part->rows.n_rows * set->n_classes, err));
    return qw_share_copy_rows(part->share, from, set->n_classes, (double *)*out, err);
}

/* The caller's scores move with the initial scores that they include. */
static qw_status load_start(const qw_scored_set *set, qw_scored_set_part *part, qw_error *err) {
    qw_status status = QW_OK;
    QW_CHECK(load_scores(set, part, set->start ? set->start : set->init_scores, err));
    if (set->start && set->n_averaged > 1) {
        const qw_rescale_args means = {part->scores, part->scores, 1.0 / set->n_averaged, 0};
        QW_CHECK(qw_steps_run(part->backend,
                              QW_STEP(qw_divide_score, &means, part->rows.n_rows * set->n_classes),
                              err));
    }
    if (!set->start || set->start_init == set->init_scores) return QW_OK;
    qw_difference_args args = {.sums = part->scores};
    QW_TRY(take_rows(set, part, set->init_scores, &args.after, err));
    QW_TRY(take_rows(set, part, set->start_init, &args.before, err));
    QW_TRY(qw_steps_run(
        part->backend, QW_STEP(qw_add_difference, &args, part->rows.n_rows * set->n_classes), err));
done:
    QW_DEVICE_FREE(part->backend, args.after);
    QW_DEVICE_FREE(part->backend, args.before);
    return status;
}

qw_status qw_scored_set_clear_scores(qw_scored_set *set, int32_t member, qw_error *err) {
    return load_scores(set, &set->parts[member], set->init_scores, err);
}

/* Turns scores for the trees `from` into scores for the trees `to`. */
static qw_status add_difference(const qw_scored_set *set, const qw_scored_set_part *part,
                                const qw_tree_list *from, const qw_tree_list *to, qw_error *err) {
    const int32_t first = qw_tree_list_common(from, to);
    qw_addend *addends = NULL;
    int64_t count = 0;
    QW_CHECK(QW_MALLOC(&addends, (int64_t)(from->count - first) + (to->count - first), err));
    for (int32_t i = first; i < from->count || i < to->count; i++) {
        const qw_tree *leaving = i < from->count ? from->items[i] : NULL;
        const qw_tree *coming = i < to->count ? to->items[i] : NULL;
        if (leaving == coming) continue;
        if (leaving) addends[count++] = (qw_addend){leaving, i % set->n_classes, true};
        if (coming) addends[count++] = (qw_addend){coming, i % set->n_classes, false};
    }
    const qw_status status = qw_apply_trees(part->share, addends, count, part->scores, err);
    qw_free(addends);
    return status;
}

/* Goes back to the checkpoint if `trees` begin with its trees, and otherwise to the start. `*from`
 * is then what the scores hold. */
static qw_status go_back(const qw_scored_set *set, qw_scored_set_part *part,
                         const qw_tree_list *trees, const qw_tree_list **from, qw_error *err) {
    qw_score_checkpoint *checkpoint = &part->checkpoint;
    part->has_subtracted = false;
    if (checkpoint->scores &&
        qw_tree_list_common(&checkpoint->trees, trees) == checkpoint->trees.count) {
        *from = &checkpoint->trees;
        return QW_DEVICE_COPY(part->backend, part->scores, checkpoint->scores,
                              part->rows.n_rows * set->n_classes, err);
    }
    if (checkpoint->scores)
        checkpoint->lag =
            (int32_t)QW_MIN(2 * (int64_t)checkpoint->lag + set->n_classes, trees->count);
    drop_checkpoint(part);
    *from = &set->start_trees;
    return load_start(set, part, err);
}

/* Brings the scores up to `trees`, and makes them the checkpoint. It only saves time, so a device
 * that has no room for one does without. */
static qw_status save_checkpoint(const qw_scored_set *set, qw_scored_set_part *part,
                                 const qw_tree_list *trees, const qw_tree_list **from,
                                 qw_error *err) {
    qw_status status = QW_OK;
    qw_score_checkpoint *checkpoint = &part->checkpoint;
    const int64_t count = part->rows.n_rows * set->n_classes;
    if (!checkpoint->scores)
        status = QW_DEVICE_ALLOC(part->backend, &checkpoint->scores, count, err);
    if (status != QW_OK) return status == QW_ERROR_MEMORY ? QW_OK : status;
    QW_TRY(add_difference(set, part, *from, trees, err));
    QW_TRY(QW_DEVICE_COPY(part->backend, checkpoint->scores, part->scores, count, err));
    QW_TRY(qw_tree_list_assign(&checkpoint->trees, trees, err));
    *from = &checkpoint->trees;
done:
    if (status != QW_OK) drop_checkpoint(part);
    return status;
}

static double largest_leaf(const qw_tree_list *trees, int32_t index) {
    double largest = 0;
    for (int32_t i = 0; index < trees->count && i < trees->items[index]->n_leaves; i++)
        largest = fmax(largest, fabs(trees->items[index]->leaves[i].value));
    return largest;
}

/* Whether subtracting the trees that leave is less work than a replay, and loses only last bits. */
static bool is_worth_subtracting(const qw_tree_list *from, const qw_tree_list *to) {
    if (to->count == 0) return false;
    const double newest = largest_leaf(to, to->count - 1);
    int64_t n_leaving = 0;
    for (int32_t i = 0; i < from->count; i++) {
        if (i < to->count && from->items[i] == to->items[i]) continue;
        if (!(largest_leaf(from, i) <= MAX_SUBTRACTED_RATIO * fmax(largest_leaf(to, i), newest)))
            return false;
        n_leaving++;
    }
    return 2 * n_leaving <= to->count;
}

static bool subtracts(const qw_scored_set *set, const qw_scored_set_part *part,
                      const qw_tree_list *trees, bool may_subtract) {
    const qw_tree_list *from = part->due.count ? &part->due : &part->held;
    const int32_t n_after = QW_MIN(from->count, trees->count) - qw_tree_list_common(from, trees);
    const bool is_far = n_after / set->n_classes > MAX_REPLAYED_ROUNDS;
    return (may_subtract || part->has_subtracted || is_far) && is_worth_subtracting(from, trees);
}

/* Goes back to before the first tree that has changed, and leaves a checkpoint near there. */
static qw_status undo_changes(const qw_scored_set *set, qw_scored_set_part *part,
                              const qw_tree_list *trees, const qw_tree_list **from, qw_error *err) {
    const int32_t n_common = qw_tree_list_common(&part->held, trees);
    QW_CHECK(go_back(set, part, trees, from, err));
    const qw_tree_list settled = {.items = trees->items, .count = n_common - part->checkpoint.lag};
    return settled.count > (*from)->count ? save_checkpoint(set, part, &settled, from, err) : QW_OK;
}

qw_status qw_scored_set_follow(qw_scored_set *set, int32_t member, const qw_tree_list *trees,
                               bool may_subtract, qw_error *err) {
    qw_scored_set_part *part = &set->parts[member];
    const qw_tree_list *from = &part->held;
    const qw_tree_list *last = part->due.count ? &part->due : from;
    const bool had_scores = part->has_scores;
    const bool only_adds = qw_tree_list_common(last, trees) == last->count;
    if (had_scores && only_adds && from->count == trees->count) return QW_OK;
    part->has_scores = false;
    if (!had_scores) {
        QW_CHECK(go_back(set, part, trees, &from, err));
    } else if (!only_adds && subtracts(set, part, trees, may_subtract)) {
        QW_CHECK(add_difference(set, part, from, last, err));
        from = last;
        part->has_subtracted = true;
    } else if (part->has_subtracted ? !only_adds : qw_tree_list_common(from, trees) < from->count) {
        QW_CHECK(undo_changes(set, part, trees, &from, err));
    }
    QW_CHECK(add_difference(set, part, from, trees, err));
    QW_CHECK(qw_tree_list_assign(&part->held, trees, err));
    qw_tree_list_free(&part->due);
    part->has_scores = true;
    return QW_OK;
}
