/* Programs on a GPU: how one is to be run, and the source that runs it so. */
#ifndef GT_CUDA_PROGRAM_H
#define GT_CUDA_PROGRAM_H

#include <stdio.h>

#include "cuda/kernel.h"

enum { GT_MAX_WORDS = 224 }; /* a kernel's arguments may take 4 KiB, and hold two programs */

/* The kernel of kernels/cuda/program.cu that loops over a program. */
typedef enum {
    GT_RUN_FLAT,  /* gt_flat or gt_flat_total: a thread takes any elements */
    GT_RUN_ROWS,  /* gt_rows, or an anchor's kernel: a thread stays with its columns */
    GT_RUN_LINES, /* gt_lines: a group of threads holds a whole row */
} gt_run_form;

/* How a thread reaches its neighbouring elements of a value. */
typedef enum {
    GT_REACH_NONE = 'n',    /* it is never in memory */
    GT_REACH_VECTOR = 'v',  /* one aligned access */
    GT_REACH_SHIFTED = 's', /* read from the two aligned vectors that they straddle */
    GT_REACH_EACH = 'e',    /* one element at a time */
    GT_REACH_SAME = 'o',    /* they are all one element */
    GT_REACH_PACKED = 'p',  /* they are bits; see gt_view_packing */
} gt_reach;

/* How an element's address is found. */
typedef enum {
    GT_ADDRESS_FLAT,     /* from its number */
    GT_ADDRESS_REPEATED, /* from its column: it is read once, and is the same for every row */
    GT_ADDRESS_GRID,     /* from its row and column, with a stride for each */
    GT_ADDRESS_STRIDED,  /* by dividing its number by the sizes */
} gt_address_form;

typedef struct {
    gt_view view;
    gt_reach reach;
    gt_address_form address;
    int word; /* its address, and after it the strides, or the sizes and strides */
} gt_value_access;

typedef struct {
    const gt_program *program;
    const gt_task *pooling; /* the POOL_GRAD that yields the anchored value, or NULL */
    gt_run_form form;
    int64_t columns;
    bool narrow;   /* 32-bit indices are enough */
    int width;     /* neighbouring elements that a thread takes */
    int turns;     /* such vectors that it holds at once */
    int group;     /* threads that share a row of gt_lines */
    unsigned lead; /* elements that gt_flat takes singly, so that its stores are aligned */
    gt_value_access values[GT_MAX_VALUES];
    /* The arguments: the count, and what the values, instructions, pooling and total need. */
    int word_count, scalar_word[GT_MAX_INSTRUCTIONS], pooling_word, total_word;
    uint64_t words[GT_MAX_WORDS];
} gt_schedule;

/* ---- schedule.c ---- */

/* For a program that is a kernel by itself. */
void gt_schedule_alone(gt_schedule *schedule, const gt_program *program, const gt_task *pooling);

/* For a step's prologue and epilogue in an anchor's kernel, whose threads each take `width`
 * channels. Where the step has none, `plain` becomes the program that only loads the operand, or
 * only stores it. */
void gt_schedule_input(gt_schedule *schedule, const gt_step *step, int operand, int width,
                       gt_program *plain);
void gt_schedule_output(gt_schedule *schedule, const gt_step *step, int operand, int width,
                        gt_program *plain);

/* Appends all that the source depends on, as printable text. Returns the end. */
enum { GT_SCHEDULE_KEY_BYTES = 2048 };
char *gt_schedule_key(const gt_schedule *schedule, char *key);

/* Whether a view swaps the last two dimensions of a dense array, as layout changes do. */
bool gt_is_transposition(const gt_view *from);

/* ---- program_source.c ---- */

/* Writes the struct of that name that kernels/cuda/program.cuh describes. */
void gt_write_program(FILE *out, const char *name, const gt_schedule *schedule);

/* The type in kernels/cuda/pool.cuh for a pooling task's window. */
gt_text gt_pooling_type(const gt_task *task);

const char *gt_combiner_type(gt_reduction reduction);

/* ---- program.c ---- */

/* Like gt_cuda_kernel, for an instance whose arguments include the programs `Before` and `After`.
 * Either schedule may be NULL. */
gt_status gt_cuda_fused_kernel(gt_cuda_lane *lane, const gt_kernel **out, const char *file,
                               const gt_schedule *before, const gt_schedule *after,
                               const char *format, ...) __attribute__((format(printf, 6, 7)));

/* Around a kernel in which `parts` blocks each sum a share of the rows for the program's tails. */
gt_status gt_cuda_begin_sums(gt_cuda_lane *lane, const gt_schedule *schedule, int64_t parts,
                             gt_sums_arguments *sums);
/* Scratch memory of the kernel's own, beside that of the sums, which it may move. */
gt_status gt_cuda_workspace_after_sums(gt_cuda_lane *lane, const gt_schedule *schedule,
                                       gt_sums_arguments *sums, int64_t bytes, char **out);
gt_status gt_cuda_finish_sums(gt_cuda_lane *lane, const gt_schedule *schedule,
                              const gt_sums_arguments *sums);

/* Runs a few tasks in a row as one program; see gt_program_of. */
gt_status gt_cuda_run_tasks(gt_cuda_lane *lane, const gt_task *tasks, int count);

/* For an anchor's kernel that could not take the step's one-task epilogue after all, and has left
 * its own result in `result`, which is dense. Runs that task. */
gt_status gt_cuda_run_epilogue(gt_cuda_lane *lane, const gt_step *step, const gt_view *result);

#endif
