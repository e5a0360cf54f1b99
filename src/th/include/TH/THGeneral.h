/* Errors, memory and name pasting, for C modules written on Torch7's TH. See docs/rocks.md. */
#ifndef TH_GENERAL_INC
#define TH_GENERAL_INC

/* Such modules count on getting these from here. */
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __cplusplus
#define TH_EXTERNC extern "C"
#else
#define TH_EXTERNC extern
/* A name that gtrun lacks must stop the build, and not the program. The loose pointer types of old
 * code, which new compilers refuse, need not. */
#pragma GCC diagnostic error "-Wimplicit-function-declaration"
#pragma GCC diagnostic warning "-Wincompatible-pointer-types"
#pragma GCC diagnostic warning "-Wint-conversion"
#endif

#define TH_API TH_EXTERNC
#ifndef TH_INLINE
#define TH_INLINE static inline __attribute__((unused))
#endif
#define TH_INDEX_BASE 1

#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif

/* Each has a second level, so that its arguments are expanded before they are joined. */
#define TH_JOIN_(a, b, c, d) a##b##c##d
#define TH_QUOTE_(a, b, c, d) #a #b #c #d
#define TH_CONCAT_4(a, b, c, d) TH_JOIN_(a, b, c, d)
#define TH_CONCAT_3(a, b, c) TH_JOIN_(a, b, c, )
#define TH_CONCAT_2(a, b) TH_JOIN_(a, b, , )
#define TH_CONCAT_STRING_4(a, b, c, d) TH_QUOTE_(a, b, c, d)
#define TH_CONCAT_STRING_3(a, b, c) TH_QUOTE_(a, b, c, )
#define TH_CONCAT_STRING_2(a, b) TH_QUOTE_(a, b, , )

#define THMin(a, b) ((a) < (b) ? (a) : (b))
#define THMax(a, b) ((a) > (b) ? (a) : (b))

/* Raises a Lua error. The tensors and storages that the running function has made are released.
 * On a thread that Lua has not called there is nobody to tell, and it ends the process. */
TH_API void THError(const char *format, ...) __attribute__((noreturn));
TH_API void th_argument_error(int position, const char *format, ...) __attribute__((noreturn));

#define THArgCheck(condition, ...) ((condition) ? (void)0 : th_argument_error(__VA_ARGS__))
#define THAssert(condition)                                                                        \
    ((condition) ? (void)0 : THError("%s:%d: `%s' does not hold", __FILE__, __LINE__, #condition))
#define THAssertMsg(condition, ...) ((condition) ? (void)0 : THError(__VA_ARGS__))

/* malloc, realloc and free, but that a failure raises. */
TH_API void *THAlloc(ptrdiff_t bytes);
TH_API void *THRealloc(void *memory, ptrdiff_t bytes);
TH_API void THFree(void *memory);

typedef struct THAllocator {
    void *(*malloc)(void *context, ptrdiff_t bytes);
    void *(*realloc)(void *context, void *memory, ptrdiff_t bytes);
    void (*free)(void *context, void *memory);
} THAllocator;

TH_API THAllocator THDefaultAllocator;

#define TH_ATOMIC_(suffix, Integer)                                                                \
    TH_INLINE Integer THAtomicAdd##suffix(volatile Integer *counter, Integer step) {               \
        return __atomic_fetch_add(counter, step, __ATOMIC_SEQ_CST);                                \
    }                                                                                              \
    TH_INLINE Integer THAtomicGet##suffix(volatile Integer *counter) {                             \
        return THAtomicAdd##suffix(counter, 0);                                                    \
    }                                                                                              \
    TH_INLINE void THAtomicSet##suffix(volatile Integer *counter, Integer value) {                 \
        __atomic_store_n(counter, value, __ATOMIC_SEQ_CST);                                        \
    }
TH_ATOMIC_(, int)
TH_ATOMIC_(Long, long)
TH_INLINE void THAtomicIncrementRef(volatile int *counter) { THAtomicAdd(counter, 1); }
TH_INLINE int THAtomicDecrementRef(volatile int *counter) { return THAtomicAdd(counter, -1) == 1; }

#define THLog2Pi 1.8378770664093454836
#define THLogZero (-DBL_MAX)
#define THLogOne 0.0

/* log(exp(a) + exp(b)) and log(exp(a) - exp(b)) */
TH_INLINE double THLogAdd(double a, double b) {
    return a == b ? a + log(2.0) : THMax(a, b) + log1p(exp(-fabs(a - b)));
}
TH_INLINE double THLogSub(double a, double b) {
    return a == b ? THLogZero : a + log1p(-exp(b - a));
}
TH_INLINE double THExpMinusApprox(double x) { return exp(-x); }
TH_INLINE double THLog1p(double x) { return log1p(x); }
TH_INLINE double TH_sigmoid(double x) { return 1 / (1 + exp(-x)); }

#endif
