/* <tgmath.h>, with glibc's vector forms (libmvec) declared. glibc itself only declares them under
 * -ffast-math, which would cost NaN and infinity their meaning. */
#ifndef GT_CPU_VECTOR_MATH_H
#define GT_CPU_VECTOR_MATH_H

#include <math.h>

#if defined(GT_HAVE_LIBMVEC) && !defined(__clang__)
#define GT_VECTOR_FORM(name)                                                                       \
    __attribute__((simd("notinbranch"))) double name(double);                                      \
    __attribute__((simd("notinbranch"))) float name##f(float);
GT_VECTOR_FORM(exp)
GT_VECTOR_FORM(log)
GT_VECTOR_FORM(log1p)
GT_VECTOR_FORM(sin)
GT_VECTOR_FORM(cos)
GT_VECTOR_FORM(tanh)
#endif

#include <tgmath.h>

#endif
