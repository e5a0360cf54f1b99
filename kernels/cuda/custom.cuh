/* What a user's CUDA source finds already defined. The names are public: see docs/extending.md. */
#pragma once

#include "kernels/cuda/common.cuh"
#include "src/include/gtrun/types.h"

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;

#define INFINITY gt_bits_to_float(0x7f800000U)
#define NAN gt_bits_to_float(0x7fc00000U)
#define M_E 2.718281828459045
#define M_LN2 0.6931471805599453
#define M_PI 3.141592653589793
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
#define FLT_EPSILON 1.1920928955078125e-7F
#define FLT_MIN 1.1754943508222875e-38F
#define FLT_MAX 3.4028234663852886e38F
#define DBL_MAX 1.7976931348623157e308
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define GTRUN_FOR_EACH GT_FOR_EACH

/* A 16-bit float that is read and written as a float. */
template <class Stored> struct gt_small_float {
    Stored stored;
    gt_small_float() = default;
    gt_small_float(float x) : stored(gt_as<Stored>(x)) {}
    operator float() const { return gt_open(stored); }
    gt_small_float &operator+=(float x) { return *this = *this + x; }
    gt_small_float &operator-=(float x) { return *this = *this - x; }
    gt_small_float &operator*=(float x) { return *this = *this * x; }
    gt_small_float &operator/=(float x) { return *this = *this / x; }
};

using gtrun_half = gt_small_float<gt_half>;
using gtrun_bfloat16 = gt_small_float<gt_bfloat>;

template <class Stored> struct gt_traits<gt_small_float<Stored>> : gt_traits<Stored> {};
template <class T> using gtrun_real = gt_math<T>;

/* Codes for a kernel's parameters, which src/cuda/custom.c compares with what it will pass. */
template <class T> constexpr int gt_code = sizeof(T) + 16 * gt_traits<T>::floating;
template <class T> constexpr int gt_code<T *> = 32 + gt_code<T>;
template <class T> constexpr int gt_code<T *__restrict__> = gt_code<T *>;
template <class T> constexpr int gt_code<const T> = 64 + gt_code<T>;
template <class T> constexpr int gt_code<volatile T> = gt_code<T>;
template <class T> constexpr int gt_code<const volatile T> = gt_code<const T>;
template <> constexpr int gt_code<gtrun_arguments> = 0;

template <int... CODES> struct gt_codes {};
template <class Kernel, class Codes> constexpr bool gt_takes = false;
template <class... T> constexpr bool gt_takes<void (*)(T...), gt_codes<gt_code<T>...>> = true;
