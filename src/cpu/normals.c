/* Box and Muller's transform, many pairs at once. Of each pair of words, the first is an angle and
 * the second a radius.
 *
 * The stream is defined by the C library's log, sin and cos, which take one number at a time. Both
 * functions here work the numbers out in vectors instead, tell from a bound on the error which of
 * them must round as the library's would, and ask the library for the rest. */
#include "cpu/normals.h"

#include <pthread.h>
#include <string.h>

#include "cpu/kernels.h"
#include "cpu/vector_math.h"

enum { PAIRS = GT_CHUNK / 2 };

/* ---- For doubles ---- */

/* A number to some 64 bits. The head has only a float's, so its product with a float is exact. */
typedef struct {
    double head, tail;
} wide;

/* For each i / STEPS up to a full turn: its sine, its cosine, and the logarithm of 1 more. */
enum { STEPS = 128, MULTIPLES = 806 };
static wide sines[MULTIPLES], cosines[MULTIPLES], logarithms[MULTIPLES];

static wide widened(long double x) { return (wide){(float)x, (double)(x - (float)x)}; }

static void fill_tables(void) {
    for (int i = 0; i < MULTIPLES; i++) {
        sines[i] = widened(sinl((long double)i / STEPS));
        cosines[i] = widened(cosl((long double)i / STEPS));
        logarithms[i] = widened(logl(1 + (long double)i / STEPS));
    }
}

/* Spelt so that GCC can gather it in vectors, which it does not for an array that is named. */
GT_INLINE wide entry(const wide *table, int at) { return (wide){table[at].head, table[at].tail}; }

/* a + b + tail, correctly rounded, where the tail is small. The library errs by a little over half
 * a unit of the last place, so near a tie it may round the other way. This gives NaN if the
 * rounding error times `margin` would reach the tie, and also if the terms cancel. */
GT_INLINE double rounded_sum(double a, double b, double tail, double margin) {
    double head = a + b, added = head - a;
    tail += (a - (head - added)) + (b - added); /* what that sum lost */
    double result = head + tail, error = head - result + tail;
    return (result + error * margin == result) & (fabs(result) > 0x1p-8) ? result : NAN;
}

/* log x, for x up to 1 with at most 32 bits, or NaN. The library's is within 0.52 units. */
GT_INLINE double logarithm(double x) {
    /* 1 / x to 8 bits, so that the table has its logarithm and `r` is exact and small. */
    float inverse = 1 / (float)x;
    int32_t bits;
    memcpy(&bits, &inverse, sizeof bits);
    bits = (bits + 0x8000) & ~0xffff;
    memcpy(&inverse, &bits, sizeof bits);
    wide two = entry(logarithms, STEPS), rounded = entry(logarithms, bits >> 16 & (STEPS - 1));
    double r = x * inverse - 1, twos = (bits >> 23) - 127;
    double rest = 1.0 / 5 + r * (-1.0 / 6 + r * (1.0 / 7 - r * (1.0 / 8)));
    rest = r * r * (-1.0 / 2 + r * (1.0 / 3 + r * (-1.0 / 4 + r * rest)));
    return rounded_sum(-(twos * two.head + rounded.head), r,
                       rest - (twos * two.tail + rounded.tail), 1.05);
}

/* a cos h + b sin h, for a small h, or NaN. The library's sine and cosine
 * are within 0.55 units. */
GT_INLINE double turned(wide a, wide b, double h) {
    double square = h * h, whole_b = b.head + b.tail, short_h = (float)h;
    double cos_rest = square * (-1.0 / 2 + square * (1.0 / 24 - square * (1.0 / 720)));
    double sin_rest = h * square * (-1.0 / 6 + square * (1.0 / 120 - square * (1.0 / 5040)));
    double tail = a.tail + b.tail * short_h + whole_b * (h - short_h + sin_rest);
    return rounded_sum(a.head, b.head * short_h, tail + (a.head + a.tail) * cos_rest, 1.125);
}

/* Asks the library wherever a number is NaN. The places are listed first, without a branch, since
 * the processor would guess that wrongly. Never inlined, so that the function stays the scalar one.
 */
__attribute__((noinline)) static void complete(double *numbers, const double *arguments,
                                               int64_t count, double (*function)(double)) {
    int64_t places[PAIRS], found = 0;
    for (int64_t i = 0; i < count; i++) {
        places[found] = i;
        found += isnan(numbers[i]) != 0;
    }
    for (int64_t i = 0; i < found; i++)
        numbers[places[i]] = function(arguments[places[i]]);
}

GT_VECTORISED void gt_exact_normals(double *out, const uint32_t *words, int count, double mean,
                                    double deviation) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    double angles[PAIRS] = {0}, chances[PAIRS] = {0}, logs[PAIRS], x[PAIRS], y[PAIRS];
    int64_t pairs = count / 2;
#pragma omp simd
    for (int64_t i = 0; i < pairs; i++) {
        angles[i] = gt_word_angle(words[2 * i]);
        int nearest = (int)(angles[i] * STEPS + 0.5); // NOLINT(bugprone-incorrect-roundings)
        double h = angles[i] - (double)nearest / STEPS;
        wide sine = entry(sines, nearest), cosine = entry(cosines, nearest);
        x[i] = turned(cosine, sine, -h);
        y[i] = turned(sine, cosine, h);
    }
#pragma omp simd
    for (int64_t i = 0; i < pairs; i++) {
        chances[i] = 1 - gt_word_unit(words[2 * i + 1]);
        logs[i] = logarithm(chances[i]);
    }
    complete(x, angles, pairs, cos);
    complete(y, angles, pairs, sin);
    complete(logs, chances, pairs, log);
#pragma omp simd
    for (int64_t i = 0; i < pairs; i++) {
        double radius = sqrt(-2 * logs[i]);
        out[2 * i] = radius * x[i] * deviation + mean;
        out[2 * i + 1] = radius * y[i] * deviation + mean;
    }
}

/* ---- For floats ---- */

/* Whether a number within `doubt` of this one could round to another float. */
static inline bool is_borderline(double value, double doubt) {
    return (float)(value - doubt) != (float)(value + doubt);
}

/* The vector forms of log, sin and cos are within 4 units of a double's last place. That changes
 * the float only for a rare number that lies next to a boundary of rounding, which is then redone.
 */
GT_VECTORISED void gt_float_normals(double *out, const uint32_t *words, int count, double mean,
                                    double deviation) {
    double angles[PAIRS], radii[PAIRS], x[PAIRS];
    int64_t pairs = count / 2;
    /* Apart, or the compiler joins cos and sin into a call that has no vector form. */
#pragma omp simd
    for (int64_t i = 0; i < pairs; i++) {
        angles[i] = gt_word_angle(words[2 * i]);
        radii[i] = sqrt(-2 * log(1 - gt_word_unit(words[2 * i + 1])));
        x[i] = cos(angles[i]);
    }
#pragma omp simd
    for (int64_t i = 0; i < pairs; i++) {
        out[2 * i] = radii[i] * x[i] * deviation + mean;
        out[2 * i + 1] = radii[i] * sin(angles[i]) * deviation + mean;
    }
    /* No radius reaches 7, so this is some hundred times the greatest error. */
    double doubt = (7 * deviation + fabs(mean)) * 0x1p-42;
    int borderline = 0;
#pragma omp simd reduction(| : borderline)
    for (int i = 0; i < count; i++)
        borderline |= is_borderline(out[i], doubt);
    for (int i = 0; borderline && i < count; i += 2)
        if (is_borderline(out[i], doubt) || is_borderline(out[i + 1], doubt))
            gt_exact_normals(out + i, words + i, 2, mean, deviation);
}
