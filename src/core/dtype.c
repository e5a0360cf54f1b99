/* Element types, and single values of them. */
#include "core/dtype.h"

#include "kernels/numeric.h"

const gt_dtype_info gt_dtypes[GT_DTYPE_COUNT] = {
    [GT_U8] = {"Byte", "unsigned char", 1},   [GT_I8] = {"Char", "signed char", 1},
    [GT_I16] = {"Short", "short", 2},         [GT_I32] = {"Int", "int", 4},
    [GT_I64] = {"Long", "gt_long", 8},        [GT_F16] = {"Half", "gt_half", 2},
    [GT_BF16] = {"BFloat16", "gt_bfloat", 2}, [GT_F32] = {"Float", "float", 4},
    [GT_F64] = {"Double", "double", 8},
};

gt_scalar gt_real(double value) { return (gt_scalar){value, gt_to_whole(value)}; }

gt_scalar gt_element_load(gt_dtype type, const void *element) {
    switch (type) {
    case GT_U8:
        return gt_whole(*(const uint8_t *)element);
    case GT_I8:
        return gt_whole(*(const int8_t *)element);
    case GT_I16:
        return gt_whole(*(const int16_t *)element);
    case GT_I32:
        return gt_whole(*(const int32_t *)element);
    case GT_I64:
        return gt_whole(*(const int64_t *)element);
    case GT_F16:
        return gt_real(gt_half_to_float(*(const uint16_t *)element));
    case GT_BF16:
        return gt_real(gt_bfloat_to_float(*(const uint16_t *)element));
    case GT_F32:
        return gt_real(*(const float *)element);
    default:
        return gt_real(*(const double *)element);
    }
}

void gt_element_store(gt_dtype type, void *element, gt_scalar value) {
    switch (type) {
    case GT_U8:
    case GT_I8:
        *(uint8_t *)element = (uint8_t)value.whole;
        break;
    case GT_I16:
        *(uint16_t *)element = (uint16_t)value.whole;
        break;
    case GT_I32:
        *(uint32_t *)element = (uint32_t)value.whole;
        break;
    case GT_I64:
        *(int64_t *)element = value.whole;
        break;
    case GT_F16:
        *(uint16_t *)element = gt_float_to_half((float)value.value);
        break;
    case GT_BF16:
        *(uint16_t *)element = gt_float_to_bfloat((float)value.value);
        break;
    case GT_F32:
        *(float *)element = (float)value.value;
        break;
    default:
        *(double *)element = value.value;
    }
}
