/* Screening candidates in float32, so that only contenders are worked out in double.
 *
 * No constraint lets a leaf gain more than it does at its free optimum, so that gain, rounded
 * generously upwards, bounds every candidate from above. The screen therefore decides only what is
 * looked at, never what wins. It works in the units of the integer sums. */
#ifndef QW_MATH_SCREEN_H
#define QW_MATH_SCREEN_H

#include "math/scan.h"

/* Many times the error of the few float32 operations in a bound. */
#define QW_SCREEN_MARGIN 2e-6F

typedef struct qw_screen {
    double to_units; /* from a gain */
    float l1;
    float l2;
    float shift;
    float count_factor;
    float slack;   /* how far rounding in |G| - l1 can move the root of a gain */
    bool is_tight; /* no candidate gains less than qw_screen_least() of its bound */
} qw_screen;

QW_INLINE float qw_screen_gain(const qw_screen *screen, double gain) {
    return (float)QW_MAX(QW_MIN(gain * screen->to_units, 3e38), -3e38);
}

/* Moves a screen on to another node of the same tree. */
QW_INLINE void qw_screen_follow(qw_screen *screen, const qw_scan *scan) {
    screen->shift = qw_screen_gain(screen, scan->shift);
    screen->count_factor = (float)scan->count_factor;
}

QW_INLINE qw_screen qw_screen_begin(const qw_scan *scan) {
    const qw_tree_rules *tree = &scan->node->tree;
    const qw_penalty *penalty = &scan->rules->penalty;
    const double most = 1e20; /* lowering a penalty keeps the bound, and keeps it from underflow */
    const double l2 = (QW_EPSILON + penalty->l2) / tree->h_unit;
    qw_screen screen;
    screen.to_units = tree->h_unit / (tree->g_unit * tree->g_unit);
    screen.l1 = penalty->l1 > 0 ? (float)QW_MIN(penalty->l1 / tree->g_unit, most) : 0;
    screen.l1 *= 1 - QW_SCREEN_MARGIN;
    screen.l2 = (float)QW_MIN(l2, most);
    qw_screen_follow(&screen, scan);
    screen.slack = 3 * QW_SCREEN_MARGIN * screen.l1 / sqrtf((float)tree->min_h + screen.l2);
    screen.is_tight = scan->rules->has_free_outputs && l2 < most && screen.l1 < most / 2;
    return screen;
}

/* A side's bound is numerator / (h + screen->l2); a candidate's is qw_screen_total() of the two. */
QW_INLINE float qw_screen_numerator(const qw_screen *screen, float g) {
    const float size = fmaxf(fabsf(g) - screen->l1, 0);
    return size * size;
}

QW_INLINE float qw_screen_total(float left, float right) {
    return (left + right) * (1 + QW_SCREEN_MARGIN);
}

QW_INLINE float qw_screen_least(const qw_screen *screen, float bound) {
    const float root = sqrtf(bound) - screen->slack;
    return root > 0 ? root * root * (1 - 2 * QW_SCREEN_MARGIN) : 0;
}

/* The whole number nearest to `count`, which is h times a screen's count factor. It is what
 * qw_estimate_count() gives if it is not negative, and its doubt is below a half. */
QW_INLINE float qw_nearest_count(float count) {
    return count + 0x1.8p23F - 0x1.8p23F;
}

QW_INLINE float qw_count_doubt(float count) {
    return fabsf(count - qw_nearest_count(count)) + fabsf(count) * 5e-7F;
}

/* qw_estimate_count() in float32, or -1 if that lands too near the edge between two counts. */
QW_INLINE int32_t qw_screen_count(float count_factor, float h) {
    const float count = h * count_factor;
    const float whole = qw_nearest_count(count);
    return qw_count_doubt(count) < 0.5F && whole >= 0 ? (int32_t)whole : -1;
}

#endif
