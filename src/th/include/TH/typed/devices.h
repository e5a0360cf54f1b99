/* What only a Cuda class has. */

TH_INLINE int THCTensor_(getDevice)(TH_STATE const THCTensor *t) { return th_device(TH_T(t)); }

/* Whether the tensors that follow are on one device. Empty ones and NULL are on any. */
TH_INLINE int THCTensor_(checkGPU)(TH_STATE unsigned count, ...) {
    int found = -1, same = 1;
    va_list tensors;
    va_start(tensors, count);
    while (count-- > 0) {
        const th_tensor *t = va_arg(tensors, const th_tensor *);
        int device = t ? th_device(t) : -1;
        same &= device < 0 || found < 0 || device == found;
        found = THMax(found, device);
    }
    va_end(tensors);
    return same;
}

TH_INLINE void THCTensor_(copyCPU)(TH_STATE THCTensor *to, const THTensor *from) {
    th_copy(TH_T(to), TH_T(from));
}
TH_INLINE void THTensor_(copyCuda)(TH_STATE THTensor *to, const THCTensor *from) {
    th_copy(TH_T(to), TH_T(from));
}

#define TH_COPIES(Name, Source)                                                                    \
    TH_INLINE void THCTensor_(copyCuda##Name)(TH_STATE THCTensor * to, const Source *from) {       \
        th_copy(TH_T(to), TH_T(from));                                                             \
    }                                                                                              \
    TH_INLINE void THTensor_(copyCuda##Name)(TH_STATE THTensor * to, const Source *from) {         \
        th_copy(TH_T(to), TH_T(from));                                                             \
    }
TH_COPIES(Byte, THCudaByteTensor)
TH_COPIES(Int, THCudaIntTensor)
TH_COPIES(Long, THCudaLongTensor)
TH_COPIES(Float, THCudaTensor)
TH_COPIES(Double, THCudaDoubleTensor)
#undef TH_COPIES
