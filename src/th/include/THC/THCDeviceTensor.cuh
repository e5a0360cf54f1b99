/* THCDeviceTensor: a view with a fixed number of dimensions, which a kernel takes by value and
 * indexes as t[i][j][k]. It owns nothing.
 *
 *     kernel<<<blocks, threads>>>(toDeviceTensor<float, 3>(state, image).upcastOuter<4>()); */
#ifndef THC_DEVICE_TENSOR_INC
#define THC_DEVICE_TENSOR_INC

#include <limits>

#include "THC.h"

#define TH_ANYWHERE_ __host__ __device__ __forceinline__

/* Modules may name these as the last parameter. Neither changes the pointer here. */
template <typename T> struct DefaultPtrTraits { typedef T *PtrType; };
template <typename T> struct RestrictPtrTraits { typedef T *PtrType; };

/* What indexing has left of a view: `Dim` dimensions, or for 0 one element. */
template <typename T, int Dim, typename Index> struct th_slice {
    T *first;
    const Index *stride;

    TH_ANYWHERE_ th_slice<T, Dim - 1, Index> operator[](Index i) const {
        return {first + i * stride[0], stride + 1};
    }
    TH_ANYWHERE_ T *data() const { return first; }
    TH_ANYWHERE_ T *operator&() const { return first; }
};

template <typename T, typename Index> struct th_slice<T, 0, Index> {
    T *first;
    const Index *stride;

    TH_ANYWHERE_ operator T &() const { return *first; }
    TH_ANYWHERE_ T &operator=(T value) const { return *first = value; }
    /* a[i] = b[j] copies the element, where the compiler's own assignment would move the view. */
    TH_ANYWHERE_ T &operator=(const th_slice &other) const { return *first = *other.first; }
    TH_ANYWHERE_ T *data() const { return first; }
    TH_ANYWHERE_ T *operator&() const { return first; }
    TH_ANYWHERE_ T ldg() const { return *first; }
};

template <typename T, int Dim, typename Index = int,
          template <typename> class Traits = DefaultPtrTraits>
struct THCDeviceTensor {
    enum { NumDim = Dim };
    typedef T DataType;
    typedef Index IndexType;

    T *first = nullptr;
    Index size[Dim] = {}, stride[Dim] = {};

    THCDeviceTensor() = default;
    TH_ANYWHERE_ THCDeviceTensor(T *data, const Index (&sizes)[Dim]) : first(data) {
        for (int d = Dim - 1; d >= 0; d--)
            size[d] = sizes[d], stride[d] = d + 1 < Dim ? size[d + 1] * stride[d + 1] : 1;
    }
    TH_ANYWHERE_ THCDeviceTensor(T *data, const Index (&sizes)[Dim], const Index (&strides)[Dim])
        : first(data) {
        for (int d = 0; d < Dim; d++)
            size[d] = sizes[d], stride[d] = strides[d];
    }

    TH_ANYWHERE_ th_slice<T, Dim - 1, Index> operator[](Index i) const {
        return {first + i * stride[0], stride + 1};
    }
    TH_ANYWHERE_ T *data() const { return first; }
    TH_ANYWHERE_ Index getSize(int d) const { return size[d]; }
    TH_ANYWHERE_ Index getStride(int d) const { return stride[d]; }

    TH_ANYWHERE_ ptrdiff_t numElements() const {
        ptrdiff_t count = 1;
        for (int d = 0; d < Dim; d++)
            count *= size[d];
        return count;
    }

    /* Whether the dimensions from `from` to `to` could be one. */
    TH_ANYWHERE_ bool continues(int from, int to) const {
        ptrdiff_t expected = -1;
        for (int d = to; d >= from; d--) {
            if (size[d] > 1 && expected >= 0 && stride[d] != expected)
                return false;
            expected = size[d] > 1 ? (ptrdiff_t)size[d] * stride[d] : expected;
        }
        return true;
    }

    /* The same elements with dimensions of size 1 in front, or behind. */
    template <int More> TH_ANYWHERE_ THCDeviceTensor<T, More, Index, Traits> upcastOuter() const {
        return padded<More>(More - Dim);
    }
    template <int More> TH_ANYWHERE_ THCDeviceTensor<T, More, Index, Traits> upcastInner() const {
        return padded<More>(0);
    }

    /* The same elements with the first dimensions, or the last, made into one. */
    template <int Fewer> THCDeviceTensor<T, Fewer, Index, Traits> downcastOuter() const {
        return merged<Fewer>(0);
    }
    template <int Fewer> THCDeviceTensor<T, Fewer, Index, Traits> downcastInner() const {
        return merged<Fewer>(Fewer - 1);
    }

  private:
    template <int More>
    TH_ANYWHERE_ THCDeviceTensor<T, More, Index, Traits> padded(int before) const {
        static_assert(More > Dim, "an upcast must add dimensions");
        Index sizes[More], strides[More];
        for (int d = 0; d < More; d++) {
            int old = d - before;
            sizes[d] = old >= 0 && old < Dim ? size[old] : 1;
            strides[d] = old < 0 ? size[0] * stride[0] : old < Dim ? stride[old] : 1;
        }
        return {first, sizes, strides};
    }

    template <int Fewer> THCDeviceTensor<T, Fewer, Index, Traits> merged(int from) const {
        static_assert(Fewer < Dim, "a downcast must take dimensions away");
        int to = from + Dim - Fewer;
        if (!continues(from, to))
            THError("THCDeviceTensor: dimensions %d to %d are not contiguous", from + 1, to + 1);
        Index sizes[Fewer], strides[Fewer];
        for (int d = 0; d < Dim; d++) {
            int now = d <= from ? d : d <= to ? from : d - (to - from);
            bool joins = d > from && d <= to;
            strides[now] = joins && size[d] == 1 ? strides[now] : stride[d];
            sizes[now] = joins ? sizes[now] * size[d] : size[d];
        }
        return {first, sizes, strides};
    }
};

template <typename T, int Dim, typename Index = int,
          template <typename> class Traits = DefaultPtrTraits, typename Tensor>
THCDeviceTensor<T, Dim, Index, Traits> toDeviceTensor(THCState *, Tensor *tensor) {
    decltype(tensor->storage->data) data = (decltype(data))th_data(TH_T(tensor));
    if (tensor->nDimension != Dim)
        THError("toDeviceTensor: expected %d dimensions, got %d", Dim, tensor->nDimension);
    Index sizes[Dim], strides[Dim];
    unsigned long reach = 1;
    for (int d = 0; d < Dim; d++) {
        sizes[d] = tensor->size[d], strides[d] = tensor->stride[d];
        reach += (tensor->size[d] - 1) * tensor->stride[d];
    }
    if (reach > (unsigned long)std::numeric_limits<Index>::max())
        THError("toDeviceTensor: the tensor spans %lu elements, too many for its indices", reach);
    return {data, sizes, strides};
}

#endif
