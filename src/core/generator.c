/* The CPU's random generator: MT19937 (Matsumoto and Nishimura, 1998). */
#include "core/generator.h"

#include <math.h>
#include <sys/random.h>
#include <time.h>

void gt_generator_seed(gt_generator *generator, uint64_t seed) {
    *generator = (gt_generator){.seed = seed, .next = GT_MT_WORDS, .words = {(uint32_t)seed}};
    for (uint32_t i = 1; i < GT_MT_WORDS; i++) {
        uint32_t previous = generator->words[i - 1];
        generator->words[i] = 1812433253U * (previous ^ previous >> 30) + i;
    }
}

static inline uint32_t twisted(uint32_t word, uint32_t after, uint32_t lagged) {
    uint32_t joined = (word & 0x80000000U) | (after & 0x7fffffffU);
    return lagged ^ joined >> 1 ^ (-(joined & 1U) & 0x9908b0dfU);
}

/* In three runs, so that no index wraps and the loops vectorise. */
static void refill(gt_generator *generator) {
    enum { LAG = 397, LAST = GT_MT_WORDS - 1, BACK = GT_MT_WORDS - LAG };
    uint32_t *words = generator->words;
#pragma omp simd safelen(16)
    for (int i = 0; i < BACK; i++)
        words[i] = twisted(words[i], words[i + 1], words[i + LAG]);
#pragma omp simd safelen(16)
    for (int i = BACK; i < LAST; i++)
        words[i] = twisted(words[i], words[i + 1], words[i - BACK]);
    words[LAST] = twisted(words[LAST], words[0], words[LAST - BACK]);
    generator->next = 0;
}

static inline uint32_t tempered(uint32_t word) {
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680U;
    word ^= word << 15 & 0xefc60000U;
    return word ^ word >> 18;
}

uint32_t gt_generator_word(gt_generator *generator) {
    if (generator->next >= GT_MT_WORDS)
        refill(generator);
    return tempered(generator->words[generator->next++]);
}

void gt_generator_words(gt_generator *generator, uint32_t *out, int64_t count) {
    while (count > 0) {
        if (generator->next >= GT_MT_WORDS)
            refill(generator);
        int64_t left = GT_MT_WORDS - generator->next, run = left < count ? left : count;
        const uint32_t *words = generator->words + generator->next;
#pragma omp simd
        for (int64_t i = 0; i < run; i++)
            out[i] = tempered(words[i]);
        generator->next += (uint32_t)run;
        out += run;
        count -= run;
    }
}

static double unit(gt_generator *generator) { return gt_word_unit(gt_generator_word(generator)); }

static double standard_normal(gt_generator *generator) {
    generator->has_spare = !generator->has_spare;
    if (!generator->has_spare)
        return generator->spare;
    double angle = gt_word_angle(gt_generator_word(generator));
    double radius = sqrt(-2 * log(1 - unit(generator)));
    generator->spare = radius * sin(angle);
    return radius * cos(angle);
}

gt_scalar gt_generator_draw(gt_generator *generator, gt_distribution distribution,
                            const gt_scalar *k) {
    switch (distribution) {
    case GT_DRAW_UNIFORM:
        return gt_real(unit(generator) * (k[1].value - k[0].value) + k[0].value);
    case GT_DRAW_NORMAL:
        return gt_real(standard_normal(generator) * k[1].value + k[0].value);
    case GT_DRAW_BERNOULLI:
        return gt_whole(unit(generator) < k[0].value);
    case GT_DRAW_INTEGER: {
        uint64_t bits = gt_generator_word(generator), values = (uint64_t)k[1].whole;
        if (values > UINT64_C(1) << 32) /* one word could not reach them all */
            bits = bits << 32 | gt_generator_word(generator);
        return gt_whole((int64_t)((uint64_t)k[0].whole + (values ? bits % values : bits)));
    }
    case GT_DRAW_EXPONENTIAL:
        return gt_real(-log(1 - unit(generator)) / k[0].value);
    case GT_DRAW_CAUCHY:
        return gt_real(k[0].value + k[1].value * tan(M_PI * (unit(generator) - 0.5)));
    case GT_DRAW_LOG_NORMAL:
        return gt_real(exp(standard_normal(generator) * k[1].value + k[0].value));
    default:
        return gt_real(floor(log(1 - unit(generator)) / log(k[0].value)) + 1);
    }
}

uint64_t gt_fresh_seed(void) {
    uint32_t seed;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) == (ssize_t)sizeof seed)
        return seed;
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (uint32_t)(now.tv_sec ^ now.tv_nsec);
}
