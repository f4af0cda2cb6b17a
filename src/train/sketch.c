/* The weights are random, so that every output has its turn. They lean towards the ways in which
 * the outputs of the last few trees have moved together: where outputs share their causes, a sum
 * along those has the signal of all and averages their noise. */
#include "train/sketch.h"

#include "base/memory.h"
#include "math/objectives.h"
#include "math/random.h"
#include "math/scale.h"

#define SKETCH_KEY 0x736B65746368ULL /* sets these draws apart from others of one seed */
#define RANDOM_SHARE 0.75            /* the random weights' length; that of the learnt ones is 1 */
#define GREATEST_RATIO 1e30          /* between the units of outputs, for float32 */

enum { RECENT_ROUNDS = 4 };

qw_output_size qw_output_size_of(const int64_t *counts) {
    qw_output_size size = {0};
    double n_rows = 0;
    for (int32_t counter = 1; counter < QW_NOT_FINITE; counter++) {
        const double value = qw_power_of_two(counter - QW_EXPONENT_BIAS - 1);
        const double n_hessians = (double)counts[QW_EXPONENT_COUNTERS + counter];
        size.square += (double)counts[counter] * value * value;
        size.hessian += n_hessians * value;
        n_rows += n_hessians;
    }
    if (n_rows == 0) return (qw_output_size){0};
    return (qw_output_size){size.square / n_rows, size.hessian / n_rows};
}

/* Factors that bring each output's derivatives to the size of the mean output's. Classes and
 * probabilities have one unit already, and there small gradients mean that little is left to learn.
 */
static void even_out(const qw_sketch_request *request, qw_gradient *out) {
    const int32_t count = request->params->num_class;
    const qw_transform transform = qw_link_of(request->params).transform;
    const bool has_units = transform != QW_TRANSFORM_SIGMOID && transform != QW_TRANSFORM_SOFTMAX;
    qw_output_size mean = {0};
    for (int32_t k = 0; k < count; k++) {
        mean.square += request->sizes[k].square / count;
        mean.hessian += request->sizes[k].hessian / count;
    }
    for (int32_t k = 0; k < count; k++) {
        const qw_output_size own = request->sizes[k];
        const float is_used = own.square > 0;
        out[k] = (qw_gradient){is_used, is_used};
        if (own.square > 0 && has_units)
            out[k] = (qw_gradient){(float)fmin(sqrt(mean.square / own.square), GREATEST_RATIO),
                                   (float)fmin(mean.hessian / own.hessian, GREATEST_RATIO)};
    }
}

/* Of either sign and about 1 in size. Equal sizes would let two like outputs cancel. */
static double draw(uint64_t key, uint64_t counter) {
    const double offset = 2.0 * qw_random_uniform(key, counter) - 1;
    return offset + (offset < 0 ? -0.5 : 0.5);
}

static void scale_to(double length, double *weights, int32_t count) {
    double square = 0;
    for (int32_t k = 0; k < count; k++) square += weights[k] * weights[k];
    const double factor = square > 0 && square < QW_INFINITY ? length / sqrt(square) : 0;
    for (int32_t k = 0; k < count; k++) weights[k] = factor > 0 ? weights[k] * factor : 0;
}

/* A random sum over a tree's leaves, each by the root of its gain. Only what a model file keeps to
 * the bit is read. */
static double project_leaves(const qw_tree *tree, const double *draws) {
    double weight = 0;
    double mean = 0;
    for (int32_t i = 0; i < tree->n_leaves; i++) {
        weight += tree->leaves[i].weight;
        mean += tree->leaves[i].weight * tree->leaves[i].value;
    }
    if (!(weight > 0)) return 0;
    mean /= weight;
    double sum = 0;
    for (int32_t i = 0; i < tree->n_leaves; i++)
        sum += draws[i] * (tree->leaves[i].value - mean) * sqrt(fabs(tree->leaves[i].weight));
    return sum;
}

/* Adds what one round has learnt of the outputs, if they shared its tree. */
static qw_status add_round(const qw_tree *const *trees, int32_t count, uint64_t key,
                           double *weights, qw_error *err) {
    const int32_t n_leaves = trees[0]->n_leaves;
    for (int32_t k = 1; k < count; k++)
        if (trees[k]->n_leaves != n_leaves) return QW_OK;
    if (n_leaves == 1 || !qw_tree_has_same_splits(trees[0], trees[count - 1])) return QW_OK;
    double *draws = NULL;
    QW_CHECK(QW_MALLOC(&draws, n_leaves, err));
    for (int32_t i = 0; i < n_leaves; i++) draws[i] = draw(key, (uint64_t)i);
    for (int32_t k = 0; k < count; k++) weights[k] += project_leaves(trees[k], draws);
    qw_free(draws);
    return QW_OK;
}

static qw_status draw_weights(const qw_sketch_request *request, const qw_gradient *units,
                              uint64_t key, double *weights, qw_error *err) {
    const int32_t count = request->params->num_class;
    const int32_t n_rounds = request->trees->count / count;
    for (int64_t back = 1; back <= QW_MIN(n_rounds, RECENT_ROUNDS); back++)
        QW_CHECK(add_round(request->trees->items + (n_rounds - back) * count, count,
                           qw_random_bits(key, (uint64_t)(count + back)), weights, err));
    for (int32_t k = 0; k < count; k++) weights[k] *= units[k].g * sqrt(request->sizes[k].hessian);
    scale_to(sqrt(count) / RANDOM_SHARE, weights, count);
    for (int32_t k = 0; k < count; k++) weights[k] += draw(key, (uint64_t)k);
    return QW_OK;
}

/* A sum rises with its terms only if no weight is negative. Few are large, so that the sums still
 * differ from round to round. */
static void draw_positive_weights(uint64_t key, double *weights, int32_t count) {
    for (int32_t k = 0; k < count; k++) {
        const double size = 1 - (double)qw_random_uniform(key, (uint64_t)k);
        weights[k] = size * size * size * size;
    }
}

qw_status qw_sketch_choose(const qw_sketch_request *request, qw_gradient *out, qw_error *err) {
    const int32_t count = request->params->num_class;
    const uint64_t key = qw_random_bits(qw_random_bits(SKETCH_KEY, (uint32_t)request->params->seed),
                                        (uint64_t)request->round);
    qw_status status = QW_OK;
    double *weights = NULL;
    QW_CHECK(QW_CALLOC(&weights, count, err));
    even_out(request, out);
    if (qw_has_monotone_column(request->params))
        draw_positive_weights(key, weights, count);
    else
        QW_TRY(draw_weights(request, out, key, weights, err));

    /* At a length of 1, a gain or a sum of hessians is about that of one output. */
    for (int32_t k = 0; k < count; k++) weights[k] *= out[k].g > 0;
    scale_to(1, weights, count);
    for (int32_t k = 0; k < count; k++)
        out[k] = (qw_gradient){(float)(weights[k] * out[k].g),
                               (float)(weights[k] * weights[k] * out[k].h)};
done:
    qw_free(weights);
    return status;
}
