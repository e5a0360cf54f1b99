/* Box and Muller's transform, many pairs at once. Of each pair of words, the first is an angle and
 * the second a radius.
 *
 * The stream is defined by the C library's log, sin and cos, which take one number at a time. Both
 * functions here work the numbers out in vectors instead, tell from a bound on the error which of
 * them must round as the library's would, and ask the library for the rest. */
#include "cpu/normals.h"

#include <pthread.h>

#include "cpu/kernels.h"
#include "cpu/vector_math.h"

enum { PAIRS = GT_CHUNK / 2 };

/* ---- For doubles ---- */

/* Never inlined, so that no loop trades the library's function for its vector form. */
__attribute__((noinline)) static double library_log(double x) { return log(x); }

/* A number to some 64 bits. The head has only a float's, so its product with a float is exact. */
typedef struct {
    double head, tail;
} wide;

/* The sine and cosine of each multiple of 1 / STEPS, up to a full turn. */
enum { STEPS = 128, MULTIPLES = 806 };
static wide sines[MULTIPLES], cosines[MULTIPLES];

static wide widened(long double x) { return (wide){(float)x, (double)(x - (float)x)}; }

static void fill_tables(void) {
    for (int i = 0; i < MULTIPLES; i++) {
        sines[i] = widened(sinl((long double)i / STEPS));
        cosines[i] = widened(cosl((long double)i / STEPS));
    }
}

/* a cos h + b sin h for two tables' entries and a small h, correctly rounded. The library errs by
 * up to 0.55 units of the last place, so it may round the other way within 0.05 of a tie: there,
 * and where the terms cancel, this gives NaN. */
GT_INLINE double turned(const wide *table_a, const wide *table_b, int at, double h) {
    wide a = {table_a[at].head, table_a[at].tail}, b = {table_b[at].head, table_b[at].tail};
    double square = h * h, whole_b = b.head + b.tail, short_h = (float)h;
    double cos_rest = square * (-1.0 / 2 + square * (1.0 / 24 - square * (1.0 / 720)));
    double sin_rest = h * square * (-1.0 / 6 + square * (1.0 / 120 - square * (1.0 / 5040)));
    double product = b.head * short_h, head = a.head + product, added = head - a.head;
    double tail = (a.head - (head - added)) + (product - added); /* what that sum lost */
    tail += a.tail + b.tail * short_h + whole_b * (h - short_h + sin_rest);
    tail += (a.head + a.tail) * cos_rest;
    double result = head + tail, error = head - result + tail;
    return (result + error * 1.125 == result) & (fabs(result) > 0x1p-8) ? result : NAN;
}

GT_VECTORISED void gt_exact_normals(double *out, const uint32_t *words, int count, double mean,
                                    double deviation) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    double angles[PAIRS], logs[PAIRS], x[PAIRS], y[PAIRS];
    int64_t pairs = count / 2, unsure[PAIRS], unsure_count = 0;
#pragma omp simd
    for (int64_t i = 0; i < pairs; i++) {
        angles[i] = gt_word_angle(words[2 * i]);
        int nearest = (int)(angles[i] * STEPS + 0.5); // NOLINT(bugprone-incorrect-roundings)
        double h = angles[i] - (double)nearest / STEPS;
        x[i] = turned(cosines, sines, nearest, -h);
        y[i] = turned(sines, cosines, nearest, h);
    }
    for (int64_t i = 0; i < pairs; i++) {
        logs[i] = library_log(1 - gt_word_unit(words[2 * i + 1]));
        unsure[unsure_count] = i; /* kept only if the count moves on: a branch would be slower */
        unsure_count += isunordered(x[i], y[i]);
    }
    for (int64_t i = 0; i < unsure_count; i++)
        sincos(angles[unsure[i]], &y[unsure[i]], &x[unsure[i]]);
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
