/* Element-wise programs on a GPU: how one is to be run, and the source that runs it so. */
#ifndef GT_CUDA_PROGRAM_H
#define GT_CUDA_PROGRAM_H

#include "cuda/kernel.h"

enum { GT_MAX_WORDS = 480 }; /* a kernel's arguments may take 4 KiB */

/* How a thread reaches its neighbouring elements of a slot. */
typedef enum {
    GT_REACH_VECTOR = 'v',  /* one aligned access */
    GT_REACH_SHIFTED = 's', /* read from the two aligned vectors that they straddle */
    GT_REACH_EACH = 'e',    /* one element at a time */
    GT_REACH_ROW = 'r',     /* read once, and the same for every row */
    GT_REACH_HEAD = 'h',    /* worked out by the program's head, and then stored as a vector */
} gt_reach;

typedef struct {
    const gt_program *program;
    bool rows;     /* run by gt_rows; otherwise by gt_flat or gt_flat_total */
    bool narrow;   /* 32-bit indices are enough */
    int width;     /* neighbouring elements that a thread takes */
    int turns;     /* such vectors that it loads before it stores any */
    unsigned lead; /* elements that gt_flat takes singly, so that its stores are aligned */
    gt_reach reach[GT_MAX_SLOTS];
    /* The arguments: the count, then for each slot its address and, unless it is flat, its sizes
     * and strides; then the instructions' scalars, and what the head and the tail need. */
    int word_count, slot_word[GT_MAX_SLOTS], scalar_word[GT_MAX_INSTRUCTIONS], head_word, tail_word;
    uint64_t words[GT_MAX_WORDS];
} gt_schedule;

/* The source of `struct Program` for kernels/cuda/program.cu, which the caller frees; or NULL. */
char *gt_program_source(const gt_schedule *schedule);

/* The type in kernels/cuda/pool.cu for a pooling task's window. */
gt_text gt_pooling_type(const gt_task *task);

const char *gt_combiner_type(gt_reduction reduction);

#endif
