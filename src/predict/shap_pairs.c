/* Lists the partners of each node, and numbers the pairs of columns that share a path, for
 * math/interactions.h. A row's working memory then follows those pairs, and not all there are. */
#include "base/memory.h"
#include "base/sort.h"
#include "math/interactions.h"
#include "predict/plan.h"

/* So that a row's matrix has under 2^31 cells. */
enum { MAX_COLUMNS = 46339 };

typedef struct lister {
    qw_packed_model *model;
    const qw_stop **latest; /* for each position on the path: the last stop on its column */
    const qw_stop **path;   /* for each level */
    qw_partner *partners;
    uint64_t *keys; /* the pair of each partner, above its number */
    int64_t count;
} lister;

static void add_partners(lister *self, const qw_stop *stop) {
    for (int32_t position = 0; position < stop->n_columns; position++) {
        if (position == stop->position) continue;
        const qw_stop *other = self->latest[position];
        const uint64_t pair = (uint64_t)QW_MIN(stop->input, other->input) * MAX_COLUMNS +
                              (uint64_t)QW_MAX(stop->input, other->input);
        self->partners[self->count].level = other->level;
        self->keys[self->count] = pair << 32 | (uint64_t)self->count;
        self->count++;
    }
}

static void list_partners(lister *self, qw_shap_path *path) {
    const qw_stop *stops = self->model->paths.stops + path->first_stop;
    path->first_partner = (int32_t)self->count;
    for (const qw_stop *stop = stops; stop < stops + path->n_stops; stop++) {
        if (stop->kind == QW_STOP_ENTER) self->path[stop->level] = stop;
        if (stop->kind != QW_STOP_LEAF)
            self->latest[stop->position] =
                stop->kind == QW_STOP_ENTER ? stop : self->path[stop->earlier];
        if (qw_stop_partners(stop)) add_partners(self, stop);
    }
    self->model->steps_per_row +=
        (self->count - path->first_partner) * (path->n_points / QW_SHAP_POINTS) / 2;
}

static qw_status number_pairs(const lister *self, qw_error *err) {
    qw_packed_model *model = self->model;
    const uint64_t *keys = qw_sort_keys(self->keys, self->keys + self->count, (size_t)self->count);
    int64_t n_pairs = 0;
    for (int64_t i = 0; i < self->count; i++) n_pairs += i == 0 || (keys[i] ^ keys[i - 1]) >> 32;
    qw_pair *pairs = NULL;
    QW_CHECK(QW_MALLOC(&pairs, n_pairs, err));
    model->paths.pairs = pairs;
    for (int64_t i = 0; i < self->count; i++) {
        const uint64_t pair = keys[i] >> 32;
        if (i == 0 || pair != keys[i - 1] >> 32)
            pairs[model->paths.n_pairs++] =
                (qw_pair){model->columns[pair / MAX_COLUMNS], model->columns[pair % MAX_COLUMNS]};
        self->partners[(uint32_t)keys[i]].value = model->n_inputs + model->paths.n_pairs - 1;
    }
    return QW_OK;
}

qw_status qw_check_pair_columns(int32_t n_columns, qw_error *err) {
    if (n_columns <= MAX_COLUMNS) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "SHAP interaction values take at most %d features, but the model has %d",
                   MAX_COLUMNS, n_columns);
}

qw_status qw_plan_add_shap_pairs(qw_plan *plan, qw_error *err) {
    qw_status status = QW_OK;
    qw_packed_model *model = &plan->packed;
    lister self = {.model = model};
    for (int64_t i = 0; i < model->n_stops; i++)
        model->n_partners += qw_stop_partners(&model->paths.stops[i]);
    if (model->n_partners > INT32_MAX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "These %d trees are too large for SHAP interaction values at once: take "
                       "fewer rounds",
                       model->n_trees);
    QW_TRY(QW_MALLOC(&self.partners, model->n_partners, err));
    model->paths.partners = self.partners;
    QW_TRY(QW_MALLOC(&self.keys, 2 * model->n_partners, err));
    QW_TRY(qw_alloc(&self.latest, (size_t)model->paths.most_columns, sizeof(void *), true, err));
    QW_TRY(qw_alloc(&self.path, (size_t)model->paths.n_levels, sizeof(void *), true, err));
    for (int32_t i = 0; i < model->n_trees; i++)
        list_partners(&self, (qw_shap_path *)&model->paths.paths[i]);
    QW_TRY(number_pairs(&self, err));
done:
    qw_free(self.keys);
    qw_free((void *)self.latest);
    qw_free((void *)self.path);
    return status;
}
