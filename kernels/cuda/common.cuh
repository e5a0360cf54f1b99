/* What all kernels share: element types, vector access, sums across threads, and fault reports. */
#pragma once

#include "kernels/cuda/arguments.h"

/* Opens every kernel. From compute capability 9.0 on a kernel may be set up while the one before
 * it still runs, and must wait here for that one's results. */
#if __CUDA_ARCH__ >= 900
#define GT_KERNEL_START asm volatile("griddepcontrol.wait;" ::: "memory");
#else
#define GT_KERNEL_START
#endif

#define GT_FOR_EACH(i, count)                                                                      \
    for (gt_long i = (gt_long)blockIdx.x * blockDim.x + threadIdx.x; i < (count);                  \
         i += (gt_long)gridDim.x * blockDim.x)

#define GT_UNROLL _Pragma("unroll")
#define GT_MEMBER __device__ __forceinline__

struct gt_half {
    unsigned short bits;
};

struct gt_bfloat {
    unsigned short bits;
};

/* gt_math<T> is the type that arithmetic on T is done in, and gt_wide<T> that of long sums. */
template <class T> struct gt_traits {
    using math = gt_long;
    using wide = gt_long;
    static constexpr bool floating = false;
};

template <class Math> struct gt_floating_traits {
    using math = Math;
    using wide = double;
    static constexpr bool floating = true;
};

template <> struct gt_traits<gt_half> : gt_floating_traits<float> {};
template <> struct gt_traits<gt_bfloat> : gt_floating_traits<float> {};
template <> struct gt_traits<float> : gt_floating_traits<float> {};
template <> struct gt_traits<double> : gt_floating_traits<double> {};
template <class T> using gt_math = typename gt_traits<T>::math;
template <class T> using gt_wide = typename gt_traits<T>::wide;

template <class T> GT_INLINE T gt_open(T x) { return x; }
GT_INLINE float gt_open(gt_bfloat x) { return gt_bfloat_to_float(x.bits); }

GT_INLINE float gt_open(gt_half x) {
    float out;
    asm("cvt.f32.f16 %0, %1;" : "=f"(out) : "h"(x.bits));
    return out;
}

template <class To> struct gt_closer {
    template <class From> GT_INLINE To close(From x) {
        if constexpr (gt_traits<From>::floating && !gt_traits<To>::floating)
            return (To)gt_to_whole(x);
        else
            return (To)x;
    }
};

template <> struct gt_closer<gt_half> {
    template <class From> GT_INLINE gt_half close(From x) {
        gt_half out;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(out.bits) : "f"((float)x));
        return out;
    }
};

template <> struct gt_closer<gt_bfloat> {
    template <class From> GT_INLINE gt_bfloat close(From x) {
        gt_bfloat out;
#if __CUDA_ARCH__ >= 800
        /* The conversion of a pair is several times as fast as that of one number. Telling the
           compiler that the low half is zero would save a mask, but long programs then take twice
           as long to compile. */
        unsigned pair;
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"((float)x), "f"(0.0F));
        out.bits = pair >> 16;
#else
        out.bits = gt_float_to_bfloat((float)x);
#endif
        return out;
    }
};

/* Converts between any two element types, as the CPU does. */
template <class To, class From> GT_INLINE To gt_as(From x) {
    return gt_closer<To>::close(gt_open(x));
}

/* N neighbouring elements, moved by as few instructions as their alignment allows. */
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) gt_pack {
    T at[N];
};

template <int BYTES> struct gt_word { using type = uint4; };
template <> struct gt_word<1> { using type = unsigned char; };
template <> struct gt_word<2> { using type = unsigned short; };
template <> struct gt_word<4> { using type = unsigned; };
template <> struct gt_word<8> { using type = uint2; };

template <int N, class T> GT_INLINE gt_pack<T, N> gt_load(const T *from) {
    using word = typename gt_word<sizeof(T) * N>::type;
    constexpr int count = sizeof(T) * N / sizeof(word);
    word words[count];
    GT_UNROLL for (int i = 0; i < count; i++) words[i] = ((const word *)from)[i];
    gt_pack<T, N> pack;
    memcpy(&pack, words, sizeof pack);
    return pack;
}

template <int N, class T> GT_INLINE void gt_store(T *to, const gt_pack<T, N> &pack) {
    using word = typename gt_word<sizeof(T) * N>::type;
    constexpr int count = sizeof(T) * N / sizeof(word);
    word words[count];
    memcpy(words, &pack, sizeof pack);
    GT_UNROLL for (int i = 0; i < count; i++)((word *)to)[i] = words[i];
}

/* A vector as it was loaded. It stays in whole words until an element is used: the compiler would
 * take narrower ones apart right after a conditional load, and so wait for each load in turn. */
template <class T, int N> struct gt_loaded {
    using word = typename gt_word<sizeof(T) * N>::type;
    static constexpr int COUNT = sizeof(T) * N / sizeof(word);
    struct {
        word words[COUNT];
        GT_MEMBER T operator[](int j) const {
            T elements[N];
            memcpy(elements, words, sizeof elements);
            return elements[j];
        }
    } at;

    GT_MEMBER void load(const T *from) {
        GT_UNROLL for (int i = 0; i < COUNT; i++) at.words[i] = ((const word *)from)[i];
    }
};

/* Asks for memory that a later turn of a loop will load, so that it need not wait as long. */
GT_INLINE void gt_prefetch(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/* exp, from the hardware's approximation where the result is to be rounded to T's 16 bits. */
template <class T> GT_INLINE gt_math<T> gt_exp_for(gt_math<T> x) {
    if constexpr (sizeof(T) == 2)
        return __expf(x);
    else
        return exp(x);
}

/* The cases follow gt_dtype. */
#define GT_EACH_TYPE(X)                                                                            \
    X(0, unsigned char)                                                                            \
    X(1, signed char)                                                                              \
    X(2, short) X(3, int) X(4, gt_long) X(5, gt_half) X(6, gt_bfloat) X(7, float) X(8, double)

GT_INLINE double gt_get(gt_vector vector, gt_long i, double absent = 0) {
    switch (vector.data ? vector.type : -1) {
#define GT_CASE(number, T)                                                                         \
    case number:                                                                                   \
        return gt_as<double>(((const T *)vector.data)[i]);
        GT_EACH_TYPE(GT_CASE)
#undef GT_CASE
    }
    return absent;
}

template <class From> GT_INLINE void gt_put(gt_vector vector, gt_long i, From value) {
    switch (vector.data ? vector.type : -1) {
#define GT_CASE(number, T)                                                                         \
    case number:                                                                                   \
        ((T *)vector.data)[i] = gt_as<T>(value);                                                   \
        break;
        GT_EACH_TYPE(GT_CASE)
#undef GT_CASE
    }
}

/* An index from 1 to limit, as one from 0. Any other is reported, and gives -1. */
GT_INLINE gt_long gt_checked_index(double value, gt_long limit, gt_reporter reporter) {
    if (value >= 1 && trunc(value) <= (double)limit)
        return (gt_long)value - 1;
    gt_fault *fault = reporter.fault;
    if (!*(volatile int *)&fault->raised && atomicCAS(&fault->raised, 0, 1) == 0) {
        fault->op = reporter.op;
        fault->what = reporter.what;
        fault->value = value;
        fault->limit = limit;
    }
    return -1;
}

/* Apart, since it is seldom run and long to compile. */
static __noinline__ gt_long gt_odd_index(gt_vector vector, gt_long i, gt_long limit,
                                         gt_reporter reporter) {
    return gt_checked_index(gt_get(vector, i), limit, reporter);
}

/* Some elements of a vector of indices, all under way at once. One that only gt_odd_index can judge
 * gives 0. There are no doubles here: most cards are 32 to 64 times slower at those. */
template <int COUNT>
GT_INLINE void gt_load_indices(gt_long (&out)[COUNT], gt_vector vector, const gt_long *at) {
    GT_UNROLL for (int j = 0; j < COUNT; j++) out[j] = 0;
    if (vector.type == 4)
        GT_UNROLL for (int j = 0; j < COUNT; j++) out[j] = ((const gt_long *)vector.data)[at[j]];
    else if (vector.type == 3)
        GT_UNROLL for (int j = 0; j < COUNT; j++) out[j] = ((const int *)vector.data)[at[j]];
    else if (vector.type == 7) /* NaN gives 0, and so does what is too large */
        GT_UNROLL for (int j = 0; j < COUNT; j++) out[j] =
            __float2int_rz(((const float *)vector.data)[at[j]]) % 2147483647;
}

/* gt_checked_index of element i of a vector. */
GT_INLINE gt_long gt_index_at(gt_vector vector, gt_long i, gt_long limit, gt_reporter reporter) {
    gt_long whole[1];
    gt_load_indices(whole, vector, &i);
    return *whole >= 1 && *whole <= limit ? *whole - 1 : gt_odd_index(vector, i, limit, reporter);
}

/* ---- Combining values across threads. `none` changes nothing that it is combined with. ---- */

template <class T> GT_INLINE T gt_extreme(bool largest) {
    if constexpr (gt_traits<T>::floating)
        return (T)gt_bits_to_float(largest ? 0x7f800000U : 0xff800000U);
    else
        return largest ? 9223372036854775807LL : -9223372036854775807LL - 1;
}

struct gt_by_sum {
    template <class T> GT_INLINE T none() { return 0; }
    template <class T> GT_INLINE T of(T a, T b) { return a + b; }
};

struct gt_by_product {
    template <class T> GT_INLINE T none() { return 1; }
    template <class T> GT_INLINE T of(T a, T b) { return a * b; }
};

struct gt_by_max {
    template <class T> GT_INLINE T none() { return gt_extreme<T>(false); }
    template <class T> GT_INLINE T of(T a, T b) { return a >= b || a != a ? a : b; }
};

struct gt_by_min {
    template <class T> GT_INLINE T none() { return gt_extreme<T>(true); }
    template <class T> GT_INLINE T of(T a, T b) { return a <= b || a != a ? a : b; }
};

/* Combines over each group of GROUP neighbouring threads, a power of two: part of a warp, or the
 * whole block. Every thread of the block must call it, and gets its group's result. */
template <class By, int GROUP, class T> GT_INLINE T gt_across(T value) {
    GT_UNROLL for (int step = (GROUP < 32 ? GROUP : 32) / 2; step > 0; step /= 2) value =
        By::of(value, __shfl_xor_sync(~0U, value, step));
    if constexpr (GROUP > 32) {
        __shared__ T warps[GROUP / 32];
        __syncthreads();
        if (threadIdx.x % 32 == 0)
            warps[threadIdx.x / 32] = value;
        __syncthreads();
        value = gt_across<By, GROUP / 32>(warps[threadIdx.x % (GROUP / 32)]);
    }
    return value;
}
