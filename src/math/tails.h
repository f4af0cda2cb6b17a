/* The three standard distributions of accelerated failure times, as negative logarithms of their
 * densities and tails. In that form they stay accurate however far out z lies. */
#ifndef QW_MATH_TAILS_H
#define QW_MATH_TAILS_H

#include "math/link.h"

#define QW_HALF_LOG_2_PI 0.9189385332046727

/* A loss, with its first and second derivatives. */
typedef struct qw_surprisal {
    double value;
    double slope;
    double curvature;
} qw_surprisal;

QW_INLINE qw_surprisal qw_surprisal_of(double value, double slope, double curvature) {
    const qw_surprisal surprisal = {value, slope, curvature};
    return surprisal;
}

/* For z >= 0: by how much the normal hazard, density over upper tail, exceeds z. The polynomial is
 * a Chebyshev fit to that times z + 4, and errs by under 2e-14. */
QW_INLINE double qw_normal_hazard_excess(double z) {
    const double coefficients[] = {
        4.8611187076745137e-08, -5.75815473558032e-07,   -4.3258494159998305e-08,
        5.552337174967241e-06,  -2.8963738755898493e-06, -2.811684667411161e-05,
        2.68660941915028e-05,   0.0001016056039647563,   -0.00015108724829196907,
        -0.0002872814143842485, 0.0006658013547033802,   0.0005940270115280201,
        -0.002485874442282508,  -0.0003733595953797838,  0.007961425277866979,
        -0.0044886292463460434, -0.020800455752337025,   0.03165653153985304,
        0.03370366772968807,    -0.1382244916950516,     0.0675179279211914,
        0.40195670381075316,    -1.1822045015192741,     1.804857155915753};
    const double inverse = 1 / (z + 4);
    const double u = (z - 4) * inverse;
    double p = 0;
    for (uint32_t i = 0; i < sizeof coefficients / sizeof *coefficients; i++)
        p = p * u + coefficients[i];
    return p * inverse;
}

QW_INLINE qw_surprisal qw_normal_upper_tail(double z) {
    const double excess = qw_normal_hazard_excess(fabs(z));
    const double of_density = QW_HALF_LOG_2_PI + z * z / 2;
    if (z >= 0)
        return qw_surprisal_of(of_density + qw_log_e(z + excess), z + excess,
                               (z + excess) * excess);
    const double density = qw_exp(-of_density);
    const double below = density / (excess - z);
    const double hazard = density / (1 - below);
    return qw_surprisal_of(-qw_log1p(-below), hazard, hazard * (hazard - z));
}

/* e^z, kept so small that its square is finite. */
QW_INLINE double qw_extreme_hazard(double z) {
    return qw_exp(QW_MIN(z, 300));
}

QW_INLINE qw_surprisal qw_extreme_lower_tail(double z) {
    const double u = qw_extreme_hazard(z);
    if (u < 1e-6) return qw_surprisal_of(u / 2 - z, u / 2 - 1, u / 2);
    const double odds = 1 / qw_expm1(u);
    return qw_surprisal_of(qw_log1p(odds), -u * odds, u * odds * (u * odds + u - 1));
}

/* -ln P(Z > z). */
QW_INLINE qw_surprisal qw_upper_tail(qw_aft_distribution distribution, double z) {
    if (distribution == QW_AFT_NORMAL) return qw_normal_upper_tail(z);
    if (distribution == QW_AFT_LOGISTIC)
        return qw_surprisal_of(qw_softplus(z), qw_sigmoid(z), qw_sigmoid(z) * qw_sigmoid(-z));
    const double u = qw_extreme_hazard(z);
    return qw_surprisal_of(u, u, u);
}

/* -ln P(Z <= z). */
QW_INLINE qw_surprisal qw_lower_tail(qw_aft_distribution distribution, double z) {
    if (distribution == QW_AFT_EXTREME) return qw_extreme_lower_tail(z);
    const qw_surprisal mirrored = qw_upper_tail(distribution, -z);
    return qw_surprisal_of(mirrored.value, -mirrored.slope, mirrored.curvature);
}

/* -ln of the density. */
QW_INLINE qw_surprisal qw_density(qw_aft_distribution distribution, double z) {
    if (distribution == QW_AFT_NORMAL) return qw_surprisal_of(QW_HALF_LOG_2_PI + z * z / 2, z, 1);
    const qw_surprisal tail = qw_upper_tail(distribution, z);
    if (distribution == QW_AFT_LOGISTIC)
        return qw_surprisal_of(2 * tail.value - z, 2 * tail.slope - 1, 2 * tail.curvature);
    return qw_surprisal_of(tail.value - z, tail.slope - 1, tail.curvature);
}

/* -ln P(low < Z <= high), with derivatives for a shift of both ends. Either may be infinite. The
 * probability is a difference of two tails, on the side where those are small. */
QW_INLINE qw_surprisal qw_interval(qw_aft_distribution distribution, double low, double high) {
    if (low == -QW_INFINITY)
        return high == QW_INFINITY ? qw_surprisal_of(0, 0, 0) : qw_lower_tail(distribution, high);
    if (high == QW_INFINITY) return qw_upper_tail(distribution, low);
    const bool is_upper = low + high > 0;
    const qw_surprisal whole =
        is_upper ? qw_upper_tail(distribution, low) : qw_lower_tail(distribution, high);
    const qw_surprisal rest =
        is_upper ? qw_upper_tail(distribution, high) : qw_lower_tail(distribution, low);
    if (!(rest.value > whole.value)) return whole;
    const double odds = 1 / qw_expm1(rest.value - whole.value);
    const double gap = rest.slope - whole.slope;
    return qw_surprisal_of(whole.value + qw_log1p(odds), whole.slope - odds * gap,
                           whole.curvature - odds * (rest.curvature - whole.curvature) +
                               odds * gap * (1 + odds) * gap);
}

#endif
