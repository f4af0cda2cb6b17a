/* Exponentials and logarithms. The system's differ from one platform to the next in the last bit;
 * these are the same operations everywhere. They have no branches, so that loops over them
 * vectorise. qw_exp, qw_log_e and qw_log1p err by under 1.5 ulp, and the other two by under 2.5.
 * The polynomials are Chebyshev fits on the ranges stated. */
#ifndef QW_MATH_EXP_H
#define QW_MATH_EXP_H

#include "math/portable.h"

#if defined(__CUDACC__)
#define QW_LOOKUP static __device__ const
#else
#define QW_LOOKUP static const
#endif

#define QW_NAN qw_bits_double(0x7FF8000000000000ULL)

/* The 52 bits after the point of 2^(i / 64). */
QW_LOOKUP uint64_t qw_exp_fractions[64] = {
    0x0000000000000, 0x02C9A3E778061, 0x059B0D3158574, 0x0874518759BC8, 0x0B5586CF9890F,
    0x0E3EC32D3D1A2, 0x11301D0125B51, 0x1429AAEA92DE0, 0x172B83C7D517B, 0x1A35BEB6FCB75,
    0x1D4873168B9AA, 0x2063B88628CD6, 0x2387A6E756238, 0x26B4565E27CDD, 0x29E9DF51FDEE1,
    0x2D285A6E4030B, 0x306FE0A31B715, 0x33C08B26416FF, 0x371A7373AA9CB, 0x3A7DB34E59FF7,
    0x3DEA64C123422, 0x4160A21F72E2A, 0x44E086061892D, 0x486A2B5C13CD0, 0x4BFDAD5362A27,
    0x4F9B2769D2CA7, 0x5342B569D4F82, 0x56F4736B527DA, 0x5AB07DD485429, 0x5E76F15AD2148,
    0x6247EB03A5585, 0x6623882552225, 0x6A09E667F3BCD, 0x6DFB23C651A2F, 0x71F75E8EC5F74,
    0x75FEB564267C9, 0x7A11473EB0187, 0x7E2F336CF4E62, 0x82589994CCE13, 0x868D99B4492ED,
    0x8ACE5422AA0DB, 0x8F1AE99157736, 0x93737B0CDC5E5, 0x97D829FDE4E50, 0x9C49182A3F090,
    0xA0C667B5DE565, 0xA5503B23E255D, 0xA9E6B5579FDBF, 0xAE89F995AD3AD, 0xB33A2B84F15FB,
    0xB7F76F2FB5E47, 0xBCC1E904BC1D2, 0xC199BDD85529C, 0xC67F12E57D14B, 0xCB720DCEF9069,
    0xD072D4A07897C, 0xD5818DCFBA487, 0xDA9E603DB3285, 0xDFC97337B9B5F, 0xE502EE78B3FF6,
    0xEA4AFA2A490DA, 0xEFA1BEE615A27, 0xF50765B6E4540, 0xFA7C1819E90D8};

/* e^x = 2^(n / 64) e^r, with |r| <= ln 2 / 128. */
QW_INLINE double qw_exp(double x) {
    const double shifter = 6755399441055744.0; /* 1.5 x 2^52: adding it rounds to an integer */
    const double limit = qw_bits_double(qw_double_bits(746) | (qw_double_bits(x) & 1ULL << 63));
    x = fabs(x) > 746 ? limit : x;
    const double shifted = x * 92.33248261689366 + shifter;
    const double n = shifted - shifter;
    const double r = x - n * 0.010830424695996044 - n * 2.5310172166650877e-13;
    const double r2 = r * r;
    const double p = r + r2 * (0.4999999999998506 + r * 0.16666666666664534 +
                               r2 * (0.041666707403338075 + r * 0.008333339152857227));

    /* The power of two is applied in halves, so that the result overflows and underflows right. */
    const uint64_t biased = qw_double_bits(shifted) - qw_double_bits(shifter) + 2046ULL * 64;
    const uint64_t half = biased >> 7;
    const double scale = qw_bits_double(qw_exp_fractions[biased & 63] | half << 52);
    return (scale + scale * p) * qw_bits_double(((biased >> 6) - half) << 52);
}

QW_INLINE double qw_expm1(double x) {
    double p = 1.6116496514371548e-10; /* for |x| <= 0.5 */
    p = p * x + 2.0962955815976076e-09;
    p = p * x + 2.505194670972162e-08;
    p = p * x + 2.7557076636642725e-07;
    p = p * x + 2.755731943362024e-06;
    p = p * x + 2.4801587616145414e-05;
    p = p * x + 0.00019841269841146993;
    p = p * x + 0.001388888888870455;
    p = p * x + 0.00833333333333336;
    p = p * x + 0.04166666666666706;
    p = p * x + 0.16666666666666666;
    const double near_zero = x + x * x * (p * x + 0.5);
    const double elsewhere = qw_exp(x) - 1;
    return fabs(x) <= 0.5 ? near_zero : elsewhere;
}

/* ln x = exponent ln 2 + f - excess, where x = 2^exponent (1 + f) and 1 + f is within a factor of
 * sqrt 2 of 1. For a positive, finite x. */
typedef struct qw_log_parts {
    double exponent;
    double f;
    double excess;
} qw_log_parts;

QW_INLINE qw_log_parts qw_log_split(double x) {
    const uint64_t root_half = 0x3FE6A09E667F3BCDULL;
    const double two_52 = 4503599627370496.0;
    const bool is_subnormal = x < 2.2250738585072014e-308;
    const uint64_t bits = qw_double_bits(x * (is_subnormal ? two_52 : 1));
    const uint64_t biased = (bits - root_half + (1023ULL << 52)) >> 52;
    const double f = qw_bits_double(bits - ((biased - 1023) << 52)) - 1;

    /* ln(1 + f) = 2 atanh s = 2 s + s z p(z), and 2 s = f - s f. */
    const double s = f / (2 + f);
    const double z = s * s;
    double p = 0.14616585424888623;
    p = p * z + 0.15331710618210773;
    p = p * z + 0.18182889455674947;
    p = p * z + 0.22222211130259878;
    p = p * z + 0.2857142862600327;
    p = p * z + 0.39999999999899444;
    p = p * z + 0.666666666666667;
    const double bias = is_subnormal ? two_52 + 1023 + 52 : two_52 + 1023;
    const qw_log_parts parts = {qw_bits_double(qw_double_bits(two_52) | biased) - bias, f,
                                s * (f - z * p)};
    return parts;
}

/* `result`, unless x is 0, negative, infinite or NaN. */
QW_INLINE double qw_log_or_special(double x, double result) {
    result = x < QW_INFINITY ? result : x;
    result = x == 0 ? -QW_INFINITY : result;
    return x < 0 ? QW_NAN : result;
}

/* ln x + small, without rounding in between. */
QW_INLINE double qw_log_plus(double x, double small) {
    const qw_log_parts parts = qw_log_split(x);
    const double low = parts.exponent * 7.371002565167799e-13 + small - parts.excess;
    return qw_log_or_special(x, parts.exponent * 0.6931471805592082 + (parts.f + low));
}

/* The natural logarithm; qw_log() writes messages. */
QW_INLINE double qw_log_e(double x) {
    return qw_log_plus(x, -0.0);
}

QW_INLINE double qw_log1p(double x) {
    const double rounded = 1 + x;
    return qw_log_plus(rounded, (x - (rounded - 1)) / rounded);
}

/* Exact for powers of two. */
QW_INLINE double qw_log2(double x) {
    const qw_log_parts parts = qw_log_split(x);
    return qw_log_or_special(x, parts.exponent + (parts.f - parts.excess) * 1.4426950408889634);
}

#endif
