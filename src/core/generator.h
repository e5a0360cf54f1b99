/* The CPU's random generator: MT19937, consumed exactly as Torch7 consumes it. */
#ifndef GT_CORE_GENERATOR_H
#define GT_CORE_GENERATOR_H

#include "core/dtype.h"

enum { GT_MT_WORDS = 624 };

typedef struct {
    uint64_t seed;
    uint32_t words[GT_MT_WORDS];
    uint32_t next;      /* index of the next word */
    uint32_t has_spare; /* normals come in pairs */
    double spare;
} gt_generator;

/* The parameters are named in order. */
typedef enum {
    GT_DRAW_UNIFORM,     /* low, high */
    GT_DRAW_NORMAL,      /* mean, deviation */
    GT_DRAW_BERNOULLI,   /* probability */
    GT_DRAW_INTEGER,     /* lowest, how many values (0 for all 32 bits) */
    GT_DRAW_EXPONENTIAL, /* rate */
    GT_DRAW_CAUCHY,      /* median, scale */
    GT_DRAW_LOG_NORMAL,  /* mean and deviation of the logarithm */
    GT_DRAW_GEOMETRIC,   /* probability of going on */
} gt_distribution;

void gt_generator_seed(gt_generator *generator, uint64_t seed);
uint32_t gt_generator_word(gt_generator *generator);
void gt_generator_words(gt_generator *generator, uint32_t *out, int64_t count); /* the same, fast */
gt_scalar gt_generator_draw(gt_generator *generator, gt_distribution distribution,
                            const gt_scalar *k);

/* A word as a number in [0, 1), and as the angle of a pair of normals, whose radius is the next. */
static inline double gt_word_unit(uint32_t word) { return word * 0x1p-32; }
static inline double gt_word_angle(uint32_t word) { return 6.283185307179586 * gt_word_unit(word); }

/* A seed from the operating system. */
uint64_t gt_fresh_seed(void);

#endif
