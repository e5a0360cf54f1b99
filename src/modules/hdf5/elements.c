/* HDF5's element types against gtrun's. */
#include "elements.h"

enum { HALF_BIAS = 15, FLOAT_BIAS = 127 };

/* Older releases have no 16-bit floats of their own. */
static hid_t short_float(size_t exponent_bits, size_t bias) {
    hid_t type = H5Tcopy(H5T_NATIVE_FLOAT);
    size_t mantissa_bits = 15 - exponent_bits;
    H5Tset_fields(type, 15, mantissa_bits, exponent_bits, 0, mantissa_bits);
    H5Tset_size(type, 2);
    H5Tset_ebias(type, bias);
    return type;
}

hid_t gt_hdf5_memory_type(gt_dtype type) {
    switch (type) {
    case GT_U8:
        return H5Tcopy(H5T_NATIVE_UINT8);
    case GT_I8:
        return H5Tcopy(H5T_NATIVE_INT8);
    case GT_I16:
        return H5Tcopy(H5T_NATIVE_INT16);
    case GT_I32:
        return H5Tcopy(H5T_NATIVE_INT32);
    case GT_I64:
        return H5Tcopy(H5T_NATIVE_INT64);
    case GT_F16:
        return short_float(5, HALF_BIAS);
    case GT_BF16:
        return short_float(8, FLOAT_BIAS);
    case GT_F32:
        return H5Tcopy(H5T_NATIVE_FLOAT);
    default:
        return H5Tcopy(H5T_NATIVE_DOUBLE);
    }
}

static const char *integer_kind(hid_t stored) {
    size_t size = H5Tget_size(stored);
    if (H5Tget_sign(stored) == H5T_SGN_NONE)
        return size == 1 ? "Byte" : size == 2 ? "Int" : "Long";
    return size == 1 ? "Char" : size == 2 ? "Short" : size <= 4 ? "Int" : "Long";
}

static const char *float_kind(hid_t stored) {
    size_t size = H5Tget_size(stored), bias = H5Tget_ebias(stored);
    if (size == 2 && (bias == HALF_BIAS || bias == FLOAT_BIAS))
        return bias == HALF_BIAS ? "Half" : "BFloat16";
    return size <= 4 ? "Float" : "Double";
}

/* libhdf5 converts by these fields without checking them. */
static bool bits_fit(hid_t stored) {
    size_t size = H5Tget_size(stored), bits = 8 * size, precision = H5Tget_precision(stored);
    int offset = H5Tget_offset(stored);
    if (size > 16 || precision == 0 || offset < 0 || (size_t)offset + precision > bits)
        return false;
    if (H5Tget_class(stored) != H5T_FLOAT)
        return size <= 8;
    size_t sign, exponent, exponent_bits, mantissa, mantissa_bits;
    return H5Tget_fields(stored, &sign, &exponent, &exponent_bits, &mantissa, &mantissa_bits) >=
               0 &&
           sign < bits && exponent + exponent_bits <= bits && mantissa + mantissa_bits <= bits &&
           exponent_bits > 0 && exponent_bits < 32 && mantissa_bits > 0;
}

/* As h5py writes them. */
static bool is_boolean(hid_t stored) {
    return H5Tget_size(stored) == 1 && H5Tget_nmembers(stored) == 2 &&
           H5Tget_member_index(stored, "TRUE") >= 0;
}

const char *gt_hdf5_kind(hid_t stored, bool *numeric) {
    H5T_class_t family = H5Tget_class(stored);
    if (family == H5T_ENUM) {
        hid_t base = H5Tget_super(stored);
        const char *kind = gt_hdf5_kind(base, numeric);
        H5Tclose(base);
        return *numeric && is_boolean(stored) ? "Byte" : kind;
    }
    if (family == H5T_INTEGER || family == H5T_FLOAT) {
        *numeric = bits_fit(stored);
        if (!*numeric)
            return "numbers of a damaged or unknown format";
        return family == H5T_FLOAT ? float_kind(stored) : integer_kind(stored);
    }
    *numeric = false;
    return family == H5T_STRING     ? "strings"
           : family == H5T_COMPOUND ? "records with named fields"
           : family == H5T_VLEN     ? "lists of varying length"
                                    : "elements that are not plain numbers";
}
