/* Scalar helpers that formulas may call. Compiled as C for the CPU and as CUDA C for the GPU, so
 * it includes nothing and uses only the built-in integer types. */
#ifndef GT_KERNELS_NUMERIC_H
#define GT_KERNELS_NUMERIC_H

#ifdef __CUDACC_RTC__
#define GT_INLINE static __device__ __forceinline__
#else
#define GT_INLINE static inline __attribute__((always_inline, unused))
#endif

typedef long long gt_long;
typedef unsigned long long gt_ulong;

typedef union {
    float number;
    unsigned bits;
} gt_float_bits;

GT_INLINE float gt_bits_to_float(unsigned bits) {
    gt_float_bits value;
    value.bits = bits;
    return value.number;
}

GT_INLINE unsigned gt_float_to_bits(float x) {
    gt_float_bits value;
    value.number = x;
    return value.bits;
}

/* Truncates and saturates; NaN gives 0. A bare cast would be undefined for those. */
GT_INLINE gt_long gt_to_whole(double x) {
    if (x >= 9223372036854775808.0)
        return 9223372036854775807LL;
    if (x <= -9223372036854775808.0)
        return -9223372036854775807LL - 1;
    return x == x ? (gt_long)x : 0;
}

/* ---- 16-bit floats, rounded to nearest even. Without branches, so that loops vectorise. ---- */

GT_INLINE float gt_half_to_float(unsigned short half) {
    unsigned sign = (half & 0x8000U) << 16, rest = half & 0x7fffU;
    unsigned normal = (rest << 13) + (rest >= 0x7c00U ? 224U << 23 : 112U << 23);
    unsigned tiny = gt_float_to_bits((float)(int)rest * 5.9604644775390625e-8F);
    return gt_bits_to_float(sign | (rest < 0x400U ? tiny : normal));
}

GT_INLINE unsigned short gt_float_to_half(float x) {
    unsigned bits = gt_float_to_bits(x), rest = bits & 0x7fffffffU;
    /* Floats near 0.5 are spaced like subnormal halves, so this addition does their rounding. */
    unsigned tiny = gt_float_to_bits(gt_bits_to_float(rest) + 0.5F) - 0x3f000000U;
    unsigned normal = (rest - (112U << 23) + 0xfffU + (rest >> 13 & 1U)) >> 13;
    unsigned huge = rest > 0x7f800000U ? 0x7e00U : 0x7c00U;
    unsigned magnitude = rest >= 143U << 23 ? huge : rest < 113U << 23 ? tiny : normal;
    return (unsigned short)((bits >> 16 & 0x8000U) | magnitude);
}

GT_INLINE float gt_bfloat_to_float(unsigned short bfloat) {
    return gt_bits_to_float((unsigned)bfloat << 16);
}

GT_INLINE unsigned short gt_float_to_bfloat(float x) {
    unsigned bits = gt_float_to_bits(x);
    return (unsigned short)(x == x ? (bits + 0x7fffU + (bits >> 16 & 1U)) >> 16 : 0x7fc0U);
}

/* ---- Integer arithmetic that cannot trap. Ops refuse a zero divisor before it gets here. ---- */

GT_INLINE gt_long gt_quotient(gt_long a, gt_long b) {
    return b == 0 ? 0 : b == -1 ? (gt_long)(0 - (gt_ulong)a) : a / b;
}

GT_INLINE gt_long gt_truncated_rest(gt_long a, gt_long b) { return b == 0 || b == -1 ? 0 : a % b; }

GT_INLINE gt_long gt_floored_rest(gt_long a, gt_long b) {
    gt_long rest = gt_truncated_rest(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* a * 2^by, rounded down. */
GT_INLINE gt_long gt_shift(gt_long a, gt_long by) {
    return by > 63 ? 0 : by >= 0 ? (gt_long)((gt_ulong)a << by) : a >> (by < -63 ? 63 : -by);
}

/* A negative exponent truncates like a division. */
GT_INLINE gt_long gt_power(gt_long base, gt_long exponent) {
    if (exponent < 0)
        return base == 1 || base == -1 ? (exponent % 2 ? base : 1) : 0;
    gt_ulong result = 1, square = (gt_ulong)base;
    for (; exponent; exponent /= 2, square *= square)
        result *= exponent % 2 ? square : 1;
    return (gt_long)result;
}

/* ---- Pieces of activations, for a `real`. (1 + tanh(u)) / 2 is the logistic function of 2u. ----
 */

#ifdef __CUDACC_RTC__
/* On a GPU the exact functions take longer than the memory of a 16-bit tensor does. Code whose
 * result is rounded to 16 bits declares a `gt_rough` of its own, and then gets them to about 1e-7.
 */
constexpr bool gt_rough = false;

template <bool ROUGH, class real> GT_INLINE real gt_logistic(real x) {
    if constexpr (ROUGH && sizeof(real) == 4)
        return __fdividef(1, 1 + __expf(-x));
    else
        return 1 / (1 + exp(-x));
}

template <bool ROUGH, class real> GT_INLINE real gt_bell(real x) {
    if constexpr (ROUGH && sizeof(real) == 4)
        return 0.39894228F * __expf(-x * x / 2);
    else
        return (real)0.3989422804014327 * exp(-x * x / 2);
}

template <bool ROUGH, class real> GT_INLINE real gt_normal_below(real x) {
    if constexpr (ROUGH && sizeof(real) == 4) { /* Abramowitz and Stegun, 26.2.17 */
        float t = __fdividef(1, 1 + 0.2316419F * fabs(x));
        float series = 1.781477937F + t * (-1.821255978F + t * 1.330274429F);
        float tail = gt_bell<true>(x) * t * (0.319381530F + t * (-0.356563782F + t * series));
        return x < 0 ? tail : 1 - tail;
    } else {
        return erfc(x * (real)-0.7071067811865476) / 2;
    }
}

/* In floats the hardware's approximations serve, and the result is off by a few millionths at most.
 * Its logarithm is least exact near 1, where a series takes over. */
template <class real> GT_INLINE real gt_box_muller(real u, real v) {
    if constexpr (sizeof(real) == 4) {
        float series = u * (2 + u * (1 + u * (0.66666667F + u * 0.5F))), binary, radius;
        asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(binary) : "f"(1 - u)); /* which is never tiny */
        asm("sqrt.approx.ftz.f32 %0, %1;"
            : "=f"(radius)
            : "f"(u < 0.03125F ? series : -2 * 0.69314718F * binary));
        return -radius * __cosf(6.283185307179586F * (v - 0.5F));
    } else {
        return sqrt(-2 * log(1 - u)) * cospi(2 * v);
    }
}

#define GT_BOX_MULLER(u, v) gt_box_muller<real>(u, v)
#define GT_LOGISTIC(x) gt_logistic<gt_rough>(x)
#define GT_BELL(x) gt_bell<gt_rough>(x)
#define GT_NORMAL_BELOW(x) gt_normal_below<gt_rough>(x)
#else
#define GT_BOX_MULLER(u, v) (sqrt(-2 * log(1 - (u))) * cos((real)6.283185307179586 * (v)))
#define GT_LOGISTIC(x) (1 / (1 + exp(-(x))))
#define GT_BELL(x) ((real)0.3989422804014327 * exp(-(x) * (x) / 2))
#define GT_NORMAL_BELOW(x) (erfc((x) * (real)-0.7071067811865476) / 2)
#endif
#define GT_GELU_CUBIC(square) ((real)1.5957691216057308 * (1 + (real)0.044715 * (square)))
#define GT_NEARLY_NORMAL(x) GT_LOGISTIC((x)*GT_GELU_CUBIC((x) * (x)))

/* ---- The counter-based generator of Cuda tensors: Philox 4x32-10 (Salmon et al., 2011). ---- */

typedef struct {
    gt_ulong first, second;
} gt_noise;

/* Returns the low half of a product. From plain C, a GPU's compiler makes a 64-bit multiplication
 * and keeps an addition of it that does nothing, which costs the generator a fifth of its time. */
GT_INLINE unsigned gt_multiply_wide(unsigned a, unsigned b, unsigned *high) {
#ifdef __CUDACC_RTC__
    unsigned low;
    asm("{.reg .b64 both; mul.wide.u32 both, %2, %3; mov.b64 {%0, %1}, both;}"
        : "=r"(low), "=r"(*high)
        : "r"(a), "r"(b));
    return low;
#else
    *high = (unsigned)((gt_ulong)a * b >> 32);
    return a * b;
#endif
}

/* 128 random bits for one element of one call. */
GT_INLINE gt_noise gt_philox(gt_ulong seed, gt_ulong call, gt_ulong element) {
    unsigned x = (unsigned)element, y = (unsigned)(element >> 32);
    unsigned z = (unsigned)call, w = (unsigned)(call >> 32);
    unsigned low = (unsigned)seed, high = (unsigned)(seed >> 32);
    for (int round = 0; round < 10; round++) {
        unsigned p_high, p = gt_multiply_wide(x, 0xD2511F53U, &p_high);
        unsigned q_high, q = gt_multiply_wide(z, 0xCD9E8D57U, &q_high);
        x = q_high ^ y ^ low;
        y = q;
        z = p_high ^ w ^ high;
        w = p;
        low += 0x9E3779B9U;
        high += 0xBB67AE85U;
    }
    gt_noise noise;
    noise.first = (gt_ulong)x << 32 | y;
    noise.second = (gt_ulong)z << 32 | w;
    return noise;
}

/* A `real` in [0, 1) from 64 random bits. */
#define GT_UNIT(bits)                                                                              \
    (sizeof(real) == 4 ? (real)(int)((bits) >> 40) * (real)5.9604644775390625e-8                   \
                       : (real)(gt_long)((bits) >> 11) * (real)1.1102230246251565e-16)

/* A standard normal `real` from a gt_noise (Box and Muller). */
#define GT_GAUSSIAN(n) GT_BOX_MULLER(GT_UNIT((n).first), GT_UNIT((n).second))

#endif
