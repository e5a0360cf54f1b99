/* The library behind TH.h and THC.h. Its functions take tensors of any type, and the typed names
 * that modules use are inline wrappers of them. Modules do not call these themselves. */
#ifndef TH_CORE_INC
#define TH_CORE_INC

#include "THGeneral.h"

/* The fields that modules read. Only the library makes these structs, and keeps more after them. */
#define TH_STORAGE_FIELDS(Element)                                                                 \
    Element *data;                                                                                 \
    ptrdiff_t size;                                                                                \
    int refcount;                                                                                  \
    char flag;                                                                                     \
    THAllocator *allocator;                                                                        \
    void *allocatorContext;
#define TH_TENSOR_FIELDS(Storage)                                                                  \
    long *size;                                                                                    \
    long *stride;                                                                                  \
    int nDimension;                                                                                \
    Storage *storage;                                                                              \
    ptrdiff_t storageOffset;                                                                       \
    int refcount;                                                                                  \
    char flag;

/* A storage's flags. Without FREEMEM, memory that the module gave it stays the module's. */
enum { TH_STORAGE_REFCOUNTED = 1, TH_STORAGE_RESIZABLE = 2, TH_STORAGE_FREEMEM = 4 };

/* A class is one of these types, which are numbered as gt_dtype is, plus TH_CUDA for a Cuda class.
 */
enum { TH_Byte, TH_Char, TH_Short, TH_Int, TH_Long, TH_Float = 7, TH_Double, TH_CUDA = 16 };
enum { TH_MAX_DIMS = 12 };

typedef struct th_storage th_storage;
typedef struct th_tensor th_tensor;
typedef struct THGenerator THGenerator;
typedef struct THCState THCState;

/* ---- Storages ---- */

TH_API th_storage *th_storage_new(int kind, ptrdiff_t size);
TH_API th_storage *th_storage_over(int kind, void *data, ptrdiff_t size, THAllocator *allocator,
                                   void *context);
TH_API void th_storage_retain(th_storage *storage);
TH_API void th_storage_free(th_storage *storage);
TH_API void th_storage_resize(th_storage *storage, ptrdiff_t size);
TH_API void *th_storage_data(const th_storage *storage);

/* ---- Tensors. Dimensions and indices count from 0. ---- */

TH_API th_tensor *th_new(int kind);
TH_API void th_retain(th_tensor *t);
TH_API void th_free(th_tensor *t);

/* Brings the fields up to date, if Lua has had the tensor since this call began. Returns t. */
TH_API th_tensor *th_current(const th_tensor *t);
TH_API void *th_data(const th_tensor *t);
TH_API ptrdiff_t th_count(const th_tensor *t);
TH_API int th_check_dim(const th_tensor *t, int dim); /* returns dim */
TH_API int th_is_contiguous(const th_tensor *t);
TH_API int th_has_size(const th_tensor *t, int dim, const long *size);
TH_API int th_device(const th_tensor *t); /* from 0; -1 without device memory */

/* The place in its storage of the element with the first `dim` of these indices. */
TH_API ptrdiff_t th_place(const th_tensor *t, int dim, long i, long j, long k, long l);
TH_API long double th_device_get(const th_storage *storage, ptrdiff_t place);
TH_API void th_device_set(th_storage *storage, ptrdiff_t place, long double value);

/* These return t. A size that is not positive ends the list, and NULL or negative strides are those
 * of a contiguous tensor. A NULL source is t itself. */
TH_API th_tensor *th_resize(th_tensor *t, int dim, const long *size, const long *stride);
TH_API th_tensor *th_view(th_tensor *t, th_storage *storage, ptrdiff_t offset, int dim,
                          const long *size, const long *stride);
TH_API th_tensor *th_set(th_tensor *t, const th_tensor *source);
TH_API th_tensor *th_narrow(th_tensor *t, const th_tensor *source, int dim, long first, long size);
TH_API th_tensor *th_select(th_tensor *t, const th_tensor *source, int dim, long index);
TH_API th_tensor *th_transpose(th_tensor *t, const th_tensor *source, int a, int b);
TH_API th_tensor *th_unfold(th_tensor *t, const th_tensor *source, int dim, long size, long step);
TH_API th_tensor *th_squeeze(th_tensor *t, const th_tensor *source, int dim); /* -1 for all */
TH_API th_tensor *th_unsqueeze(th_tensor *t, const th_tensor *source, int dim);
TH_API th_tensor *th_reshape(th_tensor *t, const th_tensor *source, int dim, const long *size);

/* ---- Elements ---- */

/* Walks a CPU tensor in row-major order, one run of evenly spaced elements at a time. */
typedef struct {
    long left, stride; /* of this run */
    int dim, width;
    long size[TH_MAX_DIMS], step[TH_MAX_DIMS], index[TH_MAX_DIMS]; /* size[dim] is a run's */
    char *run;
} th_cursor;

/* These return the first element of a run. With a `dim` from 0, each line along it is one run. */
TH_API void *th_first_run(th_cursor *cursor, const th_tensor *t, int dim);
TH_API void *th_next_run(th_cursor *cursor);

/* Raises unless the tensors have one number of elements; or, with a `dim` from 0, the same sizes in
 * all other dimensions. Returns the number of elements, or of lines. */
TH_API ptrdiff_t th_check_pair(const th_tensor *a, const th_tensor *b, int dim);

TH_API void th_copy(th_tensor *to, const th_tensor *from);

/* Calls torch.NAME, or for ":NAME" the first argument's method, and returns its result if that is
 * a number or a boolean. A letter stands for each argument:
 *   R  a tensor that may be resized     T  any other tensor      g  a generator, or NULL
 *   n  a long double     d  a dimension from 0 (int)     b  a boolean (int) */
TH_API long double th_torch(const char *name, const char *letters, ...);

/* c = alpha * a * b + beta * c, for matrices that are stored by columns. */
TH_API void th_gemm(int kind, char turn_a, char turn_b, long m, long n, long k, double alpha,
                    const void *a, long lda, const void *b, long ldb, double beta, void *c,
                    long ldc);

/* ---- Devices ---- */

/* Raises if Cuda tensors are kept in host memory, where no kernel can reach them. */
TH_API void th_prepare_launch(void);

#endif
