/* The types of gtrun's C API that CUDA source sees too. Later versions keep these numbers and
 * layouts, but may add element types, and fields at the end of gtrun_arguments. */
#ifndef GTRUN_TYPES_H
#define GTRUN_TYPES_H

typedef enum {
    GT_U8,   /* ByteTensor */
    GT_I8,   /* CharTensor */
    GT_I16,  /* ShortTensor */
    GT_I32,  /* IntTensor */
    GT_I64,  /* LongTensor */
    GT_F16,  /* HalfTensor */
    GT_BF16, /* BFloat16Tensor */
    GT_F32,  /* FloatTensor, CudaTensor */
    GT_F64,  /* DoubleTensor */
} gt_dtype;

enum { GTRUN_MAX_TENSORS = 10, GTRUN_MAX_NUMBERS = 8, GTRUN_MAX_DIMS = 12 };

/* A tensor as an op's kernels get it: dense and row-major. One that was left out is all zeros. */
typedef struct {
    void *data;
    long long count;
    gt_dtype type;
    int dim;
    long long size[GTRUN_MAX_DIMS];
} gtrun_array;

/* All that an op's kernels get. */
typedef struct {
    gtrun_array tensor[GTRUN_MAX_TENSORS];
    double number[GTRUN_MAX_NUMBERS];
} gtrun_arguments;

#endif
