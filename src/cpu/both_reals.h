/* Includes GT_TEMPLATE twice, with `real` as float and as double. In the template,
 * GT_REAL_NAME(f) is f_f32 or f_f64; afterwards GT_BY_TYPE(type, f) picks between the two. */
#include <tgmath.h>

#define real float
#define GT_REAL_NAME(name) name##_f32
#include GT_TEMPLATE
#undef real
#undef GT_REAL_NAME

#define real double
#define GT_REAL_NAME(name) name##_f64
#include GT_TEMPLATE
#undef real
#undef GT_REAL_NAME

#undef GT_TEMPLATE
#define GT_BY_TYPE(type, name) ((type) == GT_F64 ? name##_f64 : name##_f32)
