/* Element types of gtrun's tensors. The numbers are part of the C API. */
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

enum { GT_DTYPE_COUNT = GT_F64 + 1 };

#endif
