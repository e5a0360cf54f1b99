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

static void refill(uint32_t *words) {
    enum { LAG = 397 };
    for (int i = 0; i < GT_MT_WORDS; i++) {
        uint32_t after = words[i + 1 < GT_MT_WORDS ? i + 1 : 0];
        uint32_t joined = (words[i] & 0x80000000U) | (after & 0x7fffffffU);
        uint32_t lagged = words[i + LAG < GT_MT_WORDS ? i + LAG : i + LAG - GT_MT_WORDS];
        words[i] = lagged ^ joined >> 1 ^ (joined & 1U) * 0x9908b0dfU;
    }
}

uint32_t gt_generator_word(gt_generator *generator) {
    if (generator->next >= GT_MT_WORDS) {
        refill(generator->words);
        generator->next = 0;
    }
    uint32_t word = generator->words[generator->next++];
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680U;
    word ^= word << 15 & 0xefc60000U;
    return word ^ word >> 18;
}

static double unit(gt_generator *generator) { return gt_generator_word(generator) * 0x1p-32; }

static double standard_normal(gt_generator *generator) {
    generator->has_spare = !generator->has_spare;
    if (!generator->has_spare)
        return generator->spare;
    double angle = 2 * M_PI * unit(generator);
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
