#include "train/set.h"

#include "base/memory.h"
#include "data/dataset.h"
#include "train/arrays.h"
#include "train/convert.h"
#include "train/forest.h"

static qw_status read_init_scores(const qw_set *set, double **out, qw_error *err) {
    qw_array field;
    QW_CHECK(qw_dataset_field(set->dataset, QW_FIELD_INIT_SCORE, &field, err));
    if (field.length == 0) return QW_OK;
    if (field.length != set->dataset->n_rows * set->n_classes)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Number of class for initial score error: init_score has %lld values, but "
                       "there are %lld rows and num_class is %d",
                       (long long)field.length, (long long)set->dataset->n_rows, set->n_classes);
    return QW_DUPLICATE(out, field.data, field.length, err);
}

static qw_status read_start(qw_set *set, const qw_array *scores, qw_error *err) {
    const int64_t n_rows = set->dataset->n_rows;
    QW_CHECK(qw_array_expect(scores, "base_scores", n_rows, set->n_classes, err));
    QW_CHECK(QW_MALLOC(&set->start, scores->length, err));
    qw_array values;
    void *copy = NULL;
    QW_CHECK(qw_array_on_host(scores, &values, &copy, err));
    for (int64_t row = 0, at = 0; row < n_rows; row++)
        for (int32_t i = 0; i < set->n_classes; i++)
            set->start[i * n_rows + row] = qw_load_item(values.data, (int32_t)values.dtype, at++);
    qw_free(copy);
    return QW_OK;
}

/* Whether the caller's scores add anything to the initial ones. They do not when those hold the
 * trees' predictions already, as LightGBM's interface arranges. */
static bool start_has_trees(const qw_set *set) {
    for (int64_t i = 0; i < set->dataset->n_rows * set->n_classes; i++)
        if (set->start[i] != (set->init_scores ? set->init_scores[i] : 0)) return true;
    return false;
}

/* Training gives linear leaves float32 values, and prediction those of the input. So only scores
 * from the Dataset itself continue such a run to the bit, and they are used where they can be. */
static qw_status take_start(qw_set *set, const qw_array *scores, const qw_tree_list *trees,
                            qw_error *err) {
    QW_CHECK(read_start(set, scores, err));
    bool is_needless = false;
    if (set->dataset->params->linear_tree && trees->count && start_has_trees(set))
        QW_CHECK(qw_trees_fit_bins(trees->items, trees->count, set->dataset->binning, &is_needless,
                                   err));
    if (!is_needless) return qw_tree_list_assign(&set->start_trees, trees, err);
    qw_free(set->start);
    set->start = NULL;
    return QW_OK;
}

qw_status qw_set_create(qw_dataset *dataset, int32_t n_classes, const qw_array *scores,
                        const qw_tree_list *trees, qw_set **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_set *set = NULL;
    QW_CHECK(QW_CALLOC(&set, 1, err));
    set->dataset = qw_dataset_retain(dataset);
    set->version = dataset->version;
    set->n_classes = n_classes;
    QW_TRY(read_init_scores(set, &set->init_scores, err));
    if (scores) QW_TRY(take_start(set, scores, trees, err));
    *out = set;
    return QW_OK;
done:
    qw_set_free(set);
    return status;
}

void qw_set_free(qw_set *set) {
    if (!set) return;
    qw_set_release(set);
    qw_tree_list_free(&set->start_trees);
    qw_free(set->start);
    qw_free(set->init_scores);
    qw_dataset_free(set->dataset);
    qw_free(set);
}

#define EACH_PART(set, part) \
    for (qw_set_part *part = (set)->parts; part < (set)->parts + QW_MAX_GPUS; part++)

void qw_set_drop_metrics(qw_set *set) {
    EACH_PART(set, part) {
        qw_metrics_free(part->metrics);
        part->metrics = NULL;
    }
}

static void drop_shares(qw_set *set) {
    qw_set_drop_metrics(set);
    EACH_PART(set, part) {
        qw_share_free(part->share);
        part->share = NULL;
    }
}

static void drop_scores(qw_set_part *part) {
    if (part->scores) QW_DEVICE_FREE(part->backend, part->scores);
    part->scores = NULL;
    part->has_scores = false;
}

void qw_set_release(qw_set *set) {
    drop_shares(set);
    EACH_PART(set, part) {
        drop_scores(part);
        qw_tree_list_free(&part->held);
    }
}

bool qw_set_has_changed(const qw_set *set) {
    return set->version != set->dataset->version;
}

qw_status qw_set_refresh(qw_set *set, qw_error *err) {
    const uint64_t version = set->dataset->version;
    double *after = NULL;
    QW_CHECK(read_init_scores(set, &after, err));
    drop_shares(set);
    const double *before = set->init_scores;
    const int64_t count = before || after ? set->dataset->n_rows * set->n_classes : 0;
    bool has_moved = false;
    for (int64_t i = 0; i < count; i++) {
        const double change = (after ? after[i] : 0) - (before ? before[i] : 0);
        if (set->start) set->start[i] += change;
        has_moved |= change != 0;
    }
    EACH_PART(set, part) part->has_scores &= !has_moved;
    qw_free(set->init_scores);
    set->init_scores = after;
    set->version = version;
    return QW_OK;
}

void qw_set_hold(qw_set *set, const qw_tree_list *trees) {
    EACH_PART(set, part) {
        if (part->scores) part->has_scores = qw_tree_list_assign(&part->held, trees, NULL) == QW_OK;
    }
}

qw_status qw_set_open(qw_set *set, const qw_member *member, int32_t n_members, qw_error *err) {
    qw_set_part *part = &set->parts[member->index];
    if (part->share) return QW_OK;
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

static qw_status load_scores(const qw_set *set, qw_set_part *part, const double *from,
                             qw_error *err) {
    const int64_t n_rows = part->rows.n_rows;
    part->has_scores = false;
    if (!part->scores)
        QW_CHECK(QW_DEVICE_ALLOC(part->backend, &part->scores, n_rows * set->n_classes, err));
    if (!from) return QW_DEVICE_ZERO(part->backend, part->scores, n_rows * set->n_classes, err);
    for (int32_t i = 0; i < set->n_classes; i++)
        QW_CHECK(QW_UPLOAD(part->backend, part->scores + i * n_rows,
                           from + i * set->dataset->n_rows + part->rows.first_row, n_rows, err));
    return QW_OK;
}

qw_status qw_set_clear_scores(qw_set *set, int32_t member, qw_error *err) {
    return load_scores(set, &set->parts[member], set->init_scores, err);
}

/* Turns scores for the trees `from` into scores for the trees `to`. */
static qw_status add_difference(const qw_set *set, const qw_set_part *part,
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
    const qw_status status = qw_forest_add(part->share, addends, count, part->scores, err);
    qw_free(addends);
    return status;
}

qw_status qw_set_follow(qw_set *set, int32_t member, const qw_tree_list *trees, bool may_subtract,
                        qw_error *err) {
    qw_set_part *part = &set->parts[member];
    const qw_tree_list *from = &part->held;
    const bool only_adds = qw_tree_list_common(from, trees) == from->count;
    if (part->has_scores && only_adds && from->count == trees->count) return QW_OK;
    if (!part->has_scores || !(only_adds || (may_subtract && from->count <= trees->count))) {
        QW_CHECK(load_scores(set, part, set->start ? set->start : set->init_scores, err));
        from = &set->start_trees;
    }
    part->has_scores = false;
    QW_CHECK(add_difference(set, part, from, trees, err));
    QW_CHECK(qw_tree_list_assign(&part->held, trees, err));
    part->has_scores = true;
    return QW_OK;
}
