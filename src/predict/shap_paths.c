/* Lays out the traversals and the quadrature rules that math/shap.h follows. */
#include "base/log.h"
#include "base/memory.h"
#include "predict/plan.h"

/* On a path of d columns the error of q points is under exp(-2 q^2 / d). So beyond 72 columns,
 * sqrt(18 d) points are as good as the exact d / 2. */
enum { POINTS_SQUARED_PER_COLUMN = 18, NEWTON_STEPS = 6 };
#define PI 3.14159265358979323846

typedef struct visit {
    int32_t node;
    int32_t n_children_done;
    qw_packed_node packed;
    int64_t entry; /* the stop by which the traversal came here */
} visit;

typedef struct builder {
    qw_plan *plan;
    double divisor; /* of the leaves' values */
    visit *path;
    int64_t *last_entries; /* for each column: its last stop on the path, or -1 */
    int64_t *hidden;       /* for each level: what its stop replaced there */
    qw_stop *stops;
    qw_point *points;
    size_t points_capacity;
    qw_shap_path *rules; /* a traversal for each number of points so far */
    size_t rules_capacity;
    int32_t n_rules;
} builder;

/* The Legendre polynomial of this degree at x, and its slope. */
static double legendre(int32_t degree, double x, double *slope) {
    double before = 1;
    double value = x;
    for (int32_t n = 2; n <= degree; n++) {
        const double next = ((2 * n - 1) * x * value - (n - 1) * before) / n;
        before = value;
        value = next;
    }
    *slope = degree * (x * value - before) / (x * x - 1);
    return value;
}

/* Up to a right angle. Systems' own differ in the last bit, which Newton's steps can keep. */
static double cosine(double angle) {
    double value = 1;
    for (int n = 20; n > 0; n -= 2) value = 1 - value * angle * angle / (n * (n - 1));
    return value;
}

/* On [0, 1], for an even count. */
static void gauss_legendre(int32_t count, qw_point *points) {
    for (int32_t i = 0; i < count / 2; i++) {
        double x = cosine(PI * (i + 0.75) / (count + 0.5));
        double slope = 0;
        for (int step = 0; step < NEWTON_STEPS; step++) {
            const double value = legendre(count, x, &slope);
            x -= value / slope;
        }
        const double weight = 1 / ((1 - x * x) * slope * slope);
        points[i] = (qw_point){(1 - x) / 2, weight};
        points[count - 1 - i] = (qw_point){(1 + x) / 2, weight};
    }
}

static qw_status choose_points(builder *in, int32_t n_columns, qw_shap_path *path, qw_error *err) {
    const double wanted =
        fmin(n_columns / 2.0, sqrt(POINTS_SQUARED_PER_COLUMN * (double)n_columns));
    path->n_points = (int32_t)ceil(wanted / QW_SHAP_POINTS) * QW_SHAP_POINTS;
    if (path->n_points == 0) return QW_OK;
    for (int32_t i = 0; i < in->n_rules; i++) {
        path->first_point = in->rules[i].first_point;
        if (in->rules[i].n_points == path->n_points) return QW_OK;
    }
    path->first_point = (int32_t)in->plan->packed.n_points;
    in->plan->packed.n_points += path->n_points;
    QW_CHECK(QW_RESERVE(&in->points, &in->points_capacity, in->plan->packed.n_points, err));
    QW_CHECK(QW_RESERVE(&in->rules, &in->rules_capacity, in->n_rules + 1, err));
    in->rules[in->n_rules++] = *path;
    gauss_legendre(path->n_points, in->points + path->first_point);
    return QW_OK;
}

static double share_of(int64_t count, int64_t whole) {
    return whole > 0 ? (double)count / (double)whole : 0;
}

/* The stop at the edge from the node at `level - 1` to one of its children. */
static qw_stop stop_into(const builder *in, const qw_tree *tree, int32_t level, int32_t side) {
    const visit *from = &in->path[level - 1];
    const qw_tree_node *node = &tree->nodes[from->node];
    const int32_t child = node->children[side];
    const int32_t input =
        in->plan->packed.forest.slots[in->plan->packed.first_slots[node->column]].input;
    const qw_stop *earlier =
        in->last_entries[input] < 0 ? NULL : &in->stops[in->last_entries[input]];
    const int32_t n_above = from->entry < 0 ? 0 : in->stops[from->entry].n_columns;
    const int64_t count = child < 0 ? tree->leaves[~child].count : tree->nodes[child].count;
    return (qw_stop){
        .parent = from->packed,
        .share = share_of(count, node->count),
        .earlier_share = earlier ? earlier->earlier_share * earlier->share : 1,
        .value = child < 0 ? tree->leaves[~child].value / in->divisor : 0,
        .input = input,
        .level = level,
        .earlier = earlier ? earlier->level : 0,
        .position = earlier ? earlier->position : n_above,
        .n_columns = n_above + !earlier,
        .kind = child < 0 ? QW_STOP_LEAF : QW_STOP_ENTER,
        .is_right = side,
    };
}

/* Returns the most columns on any path. */
static int32_t add_stops(builder *in, const qw_tree *tree) {
    qw_plan *plan = in->plan;
    int32_t most_columns = 0;
    in->path[0] = (visit){0, 0, qw_plan_pack_node(plan, tree, &tree->nodes[0]), -1};
    for (int32_t level = 0; level > 0 || in->path[0].n_children_done < 2;) {
        visit *here = &in->path[level];
        qw_stop *stop = &in->stops[plan->packed.n_stops++];
        if (here->n_children_done == 2) {
            *stop = in->stops[here->entry];
            stop->kind = QW_STOP_LEAVE;
            in->last_entries[stop->input] = in->hidden[level--];
            continue;
        }
        const int32_t side = here->n_children_done++;
        const int32_t child = tree->nodes[here->node].children[side];
        *stop = stop_into(in, tree, level + 1, side);
        most_columns = QW_MAX(most_columns, stop->n_columns);
        plan->packed.paths.n_levels = QW_MAX(plan->packed.paths.n_levels, level + 2);
        if (child < 0) continue;
        in->hidden[++level] = in->last_entries[stop->input];
        in->last_entries[stop->input] = plan->packed.n_stops - 1;
        in->path[level] = (visit){child, 0, qw_plan_pack_node(plan, tree, &tree->nodes[child]),
                                  plan->packed.n_stops - 1};
    }
    return most_columns;
}

static double expected_value(const qw_tree *tree) {
    if (tree->n_leaves == 1) return tree->leaves[0].value;
    double sum = 0;
    for (int32_t i = 0; i < tree->n_leaves; i++)
        sum += share_of(tree->leaves[i].count, tree->nodes[0].count) * tree->leaves[i].value;
    return sum;
}

static qw_status check_counts(const qw_tree *tree, int32_t number, qw_error *err) {
    bool has_counts = false;
    for (int32_t i = 0; i < tree->n_leaves; i++) has_counts |= tree->leaves[i].count > 0;
    if (has_counts && tree->nodes[0].count > 0) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "SHAP contributions need leaf_count and internal_count, which tree %d lacks",
                   number);
}

static qw_status add_path(builder *in, int32_t index, qw_error *err) {
    qw_plan *plan = in->plan;
    const qw_model *model = plan->model;
    const qw_tree *tree = model->trees[index];
    qw_shap_path *path = (qw_shap_path *)&plan->packed.paths.paths[index];
    ((double *)plan->packed.paths.expected)[index % model->n_classes] +=
        expected_value(tree) / in->divisor;
    path->first_stop = plan->packed.n_stops;
    if (tree->n_leaves == 1) return QW_OK;
    const int32_t n_columns = add_stops(in, tree);
    path->n_stops = (int32_t)(plan->packed.n_stops - path->first_stop);
    plan->packed.paths.most_columns = QW_MAX(plan->packed.paths.most_columns, n_columns);
    if (plan->packed.kind == QW_PREDICT_INTERVENTIONAL) { /* which needs no counts and no points */
        plan->packed.steps_per_row += path->n_stops;
        return QW_OK;
    }
    QW_CHECK(check_counts(tree, model->first_round * model->n_classes + index, err));
    QW_CHECK(choose_points(in, n_columns, path, err));
    plan->packed.steps_per_row += (int64_t)path->n_stops * (path->n_points / QW_SHAP_POINTS);
    return QW_OK;
}

qw_status qw_plan_add_shap_paths(qw_plan *plan, qw_error *err) {
    qw_status status = QW_OK;
    const qw_model *model = plan->model;
    builder in = {.plan = plan, .divisor = qw_model_divisor(model)};
    int64_t n_nodes = 0;
    int32_t most_leaves = 0;
    for (int32_t i = 0; i < model->n_trees; i++) {
        n_nodes += model->trees[i]->n_leaves - 1;
        most_leaves = QW_MAX(most_leaves, model->trees[i]->n_leaves);
    }
    plan->packed.paths.n_levels = 1;
    QW_TRY(QW_CALLOC(&plan->packed.paths.paths, model->n_trees, err));
    QW_TRY(QW_CALLOC(&plan->packed.paths.expected, model->n_classes, err));
    QW_TRY(QW_MALLOC_ALIGNED(&in.stops, 3 * n_nodes, err));
    QW_TRY(QW_MALLOC_ALIGNED(&in.path, most_leaves, err));
    QW_TRY(QW_MALLOC(&in.hidden, most_leaves, err));
    QW_TRY(QW_MALLOC(&in.last_entries, plan->packed.n_inputs, err));
    for (int32_t i = 0; i < plan->packed.n_inputs; i++) in.last_entries[i] = -1;
    for (int32_t i = 0; i < model->n_trees; i++) {
        QW_TRY(qw_progress("preparing the model", i, model->n_trees, err));
        QW_TRY(add_path(&in, i, err));
    }
done:
    plan->packed.paths.stops = in.stops;
    plan->packed.paths.points = in.points;
    qw_free(in.path);
    qw_free(in.hidden);
    qw_free(in.last_entries);
    qw_free(in.rules);
    return status;
}
