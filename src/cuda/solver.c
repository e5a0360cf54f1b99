/* The routines of core/linalg.h on a GPU, by cuSOLVER and cuBLAS. Together they are some hundreds
 * of megabytes that few scripts need, so they are loaded on first use, and gtrun builds and runs
 * without them. */
#include <cublasLt.h>
#include <dlfcn.h>
#include <stdio.h>

#include "cuda/kernel.h"

#if CUDART_VERSION >= 13000
#define SOLVER_FILE "libcusolver.so.12"
#else
#define SOLVER_FILE "libcusolver.so.11"
#endif

/* The float and double forms differ only in what their pointers point to. %c stands for S or D. */
#define MATRIX void *, int /* and its leading dimension */
#define CALLS(X)                                                                                   \
    X(create, "cusolverDnCreate", void **)                                                         \
    X(destroy, "cusolverDnDestroy", void *)                                                        \
    X(set_stream, "cusolverDnSetStream", void *, cudaStream_t)                                     \
    X(create_jacobi, "cusolverDnCreateGesvdjInfo", void **)                                        \
    X(destroy_jacobi, "cusolverDnDestroyGesvdjInfo", void *)                                       \
    X(create_blas, "cublasCreate_v2", void **)                                                     \
    X(destroy_blas, "cublasDestroy_v2", void *)                                                    \
    X(set_blas_stream, "cublasSetStream_v2", void *, cudaStream_t)                                 \
    X(trsm, "cublas%ctrsm_v2", void *, int, int, int, int, int, int, const void *, MATRIX, MATRIX) \
    X(getrf_room, "cusolverDn%cgetrf_bufferSize", void *, int, int, MATRIX, int *)                 \
    X(getrf, "cusolverDn%cgetrf", void *, int, int, MATRIX, void *, int *, int *)                  \
    X(getrs, "cusolverDn%cgetrs", void *, int, int, int, MATRIX, int *, MATRIX, int *)             \
    X(potrf_room, "cusolverDn%cpotrf_bufferSize", void *, int, int, MATRIX, int *)                 \
    X(potrf, "cusolverDn%cpotrf", void *, int, int, MATRIX, void *, int, int *)                    \
    X(syevd_room, "cusolverDn%csyevd_bufferSize", void *, int, int, int, MATRIX, void *, int *)    \
    X(syevd, "cusolverDn%csyevd", void *, int, int, int, MATRIX, void *, void *, int, int *)       \
    X(gesvdj_room, "cusolverDn%cgesvdj_bufferSize", void *, int, int, int, int, MATRIX, void *,    \
      MATRIX, MATRIX, int *, void *)                                                               \
    X(gesvdj, "cusolverDn%cgesvdj", void *, int, int, int, int, MATRIX, void *, MATRIX, MATRIX,    \
      void *, int, int *, void *)                                                                  \
    X(geqrf_room, "cusolverDn%cgeqrf_bufferSize", void *, int, int, MATRIX, int *)                 \
    X(geqrf, "cusolverDn%cgeqrf", void *, int, int, MATRIX, void *, void *, int, int *)            \
    X(orgqr_room, "cusolverDn%corgqr_bufferSize", void *, int, int, int, MATRIX, void *, int *)    \
    X(orgqr, "cusolverDn%corgqr", void *, int, int, int, MATRIX, void *, void *, int, int *)       \
    X(ormqr_room, "cusolverDn%cormqr_bufferSize", void *, int, int, int, int, int, MATRIX, void *, \
      MATRIX, int *)                                                                               \
    X(ormqr, "cusolverDn%cormqr", void *, int, int, int, int, int, MATRIX, void *, MATRIX, void *, \
      int, int *)

typedef struct {
#define FIELD(field, symbol, ...) int (*field)(__VA_ARGS__); // NOLINT
    CALLS(FIELD)
} solver_calls;

enum { INFO_BYTES = 256, WITH_VECTORS = 1 };

static solver_calls for_floats, for_doubles;
static bool loaded;

/* cuSOLVER brings cuBLAS with it. */
static void *look_up(void *library, const char *pattern, char letter) {
    char name[64];
    snprintf(name, sizeof name, pattern, letter);
    return dlsym(library, name);
}

static void load(void) {
    void *library = dlopen(SOLVER_FILE, RTLD_LAZY | RTLD_NODELETE);
    loaded = library != NULL;
#define LOOK_UP(field, symbol, ...)                                                                \
    loaded = loaded && (*(void **)&for_floats.field = look_up(library, symbol, 'S')) &&            \
             (*(void **)&for_doubles.field = look_up(library, symbol, 'D'));
    CALLS(LOOK_UP)
    if (!loaded)
        fprintf(stderr,
                "gtrun: warning: linear algebra on Cuda tensors runs on the CPU, since cuSOLVER "
                "could not be loaded (%s).\n",
                dlerror());
}

bool gt_cuda_has_routines(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded;
}

void gt_cuda_close_solver(gt_cuda_lane *lane) {
    if (lane->solver.handle)
        for_floats.destroy(lane->solver.handle);
    if (lane->solver.jacobi)
        for_floats.destroy_jacobi(lane->solver.jacobi);
    if (lane->solver.blas)
        for_floats.destroy_blas(lane->solver.blas);
}

static bool made(void **handle, int (*create)(void **)) {
    if (!*handle && create(handle))
        *handle = NULL;
    return *handle != NULL;
}

static int fill_of(char letter) {
    return letter == 'U' ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
}
static int turn_of(char letter) { return letter == 'T' ? CUBLAS_OP_T : CUBLAS_OP_N; }

/* Without `info`, only sets *room to the elements of `work` that the routine needs. */
static int run(const gt_cuda_lane *lane, const gt_routine_call *call, void *work, int *room,
               int *info) {
    const solver_calls *f = call->type == GT_F64 ? &for_doubles : &for_floats;
    void *h = lane->solver.handle, *vector = call->vector;
    gt_routine_matrix a = call->a, b = call->b, c = call->c;
    const char *option = call->option;
    int count = call->count, side = option[0] == 'L' ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
    const void *one = call->type == GT_F64 ? (const void *)&(double){1} : &(float){1};
#define A a.data, a.leading
#define B b.data, b.leading
#define EITHER(name, ...)                                                                          \
    (info ? f->name(h, __VA_ARGS__, work, *room, info) : f->name##_room(h, __VA_ARGS__, room))
    switch (call->routine) {
    case GT_LU:
        return info ? f->getrf(h, a.rows, a.columns, A, work, vector, info)
                    : f->getrf_room(h, a.rows, a.columns, A, room);
    case GT_LU_SOLVE:
        return info ? f->getrs(h, CUBLAS_OP_N, a.rows, b.columns, A, vector, B, info) : 0;
    case GT_TRIANGULAR_SOLVE:
        return info ? f->trsm(lane->solver.blas, CUBLAS_SIDE_LEFT, fill_of(option[0]),
                              turn_of(option[1]),
                              option[2] == 'U' ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, b.rows,
                              b.columns, one, A, B)
                    : 0;
    case GT_CHOLESKY:
        return EITHER(potrf, CUBLAS_FILL_MODE_LOWER, a.rows, A);
    case GT_SYMMETRIC_EIGEN:
        return EITHER(syevd, option[0] == 'V' ? WITH_VECTORS : 0, fill_of(option[1]), a.rows, A,
                      vector);
    case GT_SVD:
        return info ? f->gesvdj(h, WITH_VECTORS, option[0] == 'S', a.rows, a.columns, A, vector, B,
                                c.data, c.leading, work, *room, info, lane->solver.jacobi)
                    : f->gesvdj_room(h, WITH_VECTORS, option[0] == 'S', a.rows, a.columns, A,
                                     vector, B, c.data, c.leading, room, lane->solver.jacobi);
    case GT_QR:
        return info ? f->geqrf(h, a.rows, a.columns, A, vector, work, *room, info)
                    : f->geqrf_room(h, a.rows, a.columns, A, room);
    case GT_FORM_Q:
        return EITHER(orgqr, a.rows, count, count, A, vector);
    case GT_APPLY_Q:
        return EITHER(ormqr, side, turn_of(option[1]), b.rows, b.columns, count, A, vector, B);
    }
    return 0;
}

static gt_status fail(gt_cuda_lane *lane, int error) {
    (void)cudaGetLastError();
    return gt_fail(lane->base.ctx, GT_EDEVICE,
                   "cuSOLVER failed on device %d, which has %s free (status %d)",
                   lane->base.device->index, gt_bytes_text(gt_cuda_room(lane)).text, error);
}

gt_status gt_cuda_run_routine(gt_lane *base, const gt_routine_call *call, int *info) {
    gt_cuda_lane *lane = (gt_cuda_lane *)base;
    const solver_calls *f = &for_floats;
    GT_TRY(gt_cuda_enter(lane));
    if (!lane->solver.blas)
        (void)gt_cuda_before_planning(lane);
    if (!made(&lane->solver.handle, f->create) || !made(&lane->solver.jacobi, f->create_jacobi) ||
        !made(&lane->solver.blas, f->create_blas))
        return fail(lane, 0);
    int room = 0, error = run(lane, call, NULL, &room, NULL);
    if (error || (error = f->set_stream(lane->solver.handle, lane->stream)) ||
        (error = f->set_blas_stream(lane->solver.blas, lane->stream)))
        return fail(lane, error);
    char *scratch;
    GT_TRY(gt_cuda_trial_workspace(lane, INFO_BYTES + (int64_t)room * gt_dtype_size(call->type),
                                   &scratch));
    pthread_mutex_lock(&lane->gpu->recording); /* the library may wait for the device */
    error = run(lane, call, scratch + INFO_BYTES, &room, (int *)scratch);
    pthread_mutex_unlock(&lane->gpu->recording);
    if (error)
        return fail(lane, error);
    *info = 0;
    bool may_fail = call->routine == GT_LU || call->routine == GT_CHOLESKY ||
                    call->routine == GT_SYMMETRIC_EIGEN || call->routine == GT_SVD;
    return may_fail
               ? base->device->backend->transfer(base, GT_DOWNLOAD, info, scratch, sizeof *info)
               : GT_OK;
}
