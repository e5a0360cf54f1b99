/* The storage functions of one class. */
#define TH_F TH_STORAGE_

TH_INLINE TH_STORAGE *TH_F(newWithSize)(TH_STATE ptrdiff_t size) {
    return (TH_STORAGE *)th_storage_new(TH_KIND, size);
}
TH_INLINE TH_STORAGE *TH_F(new)(TH_STATE_ALONE) { return TH_F(newWithSize)(TH_WITH 0); }
TH_INLINE TH_STORAGE *TH_F(newWithDataAndAllocator)(TH_STATE real *data, ptrdiff_t size,
                                                    THAllocator *allocator, void *context) {
    return (TH_STORAGE *)th_storage_over(TH_KIND, data, size, allocator, context);
}
TH_INLINE void TH_F(retain)(TH_STATE TH_STORAGE *s) { th_storage_retain(TH_S(s)); }
TH_INLINE void TH_F(free)(TH_STATE TH_STORAGE *s) { th_storage_free(TH_S(s)); }
TH_INLINE void TH_F(setFlag)(TH_STATE TH_STORAGE *s, char flag) { s->flag |= flag; }
TH_INLINE void TH_F(clearFlag)(TH_STATE TH_STORAGE *s, char flag) { s->flag &= ~flag; }
TH_INLINE void TH_F(resize)(TH_STATE TH_STORAGE *s, ptrdiff_t size) {
    th_storage_resize(TH_S(s), size);
}
TH_INLINE real *TH_F(data)(TH_STATE const TH_STORAGE *s) {
    return (real *)th_storage_data(TH_S(s));
}
TH_INLINE ptrdiff_t TH_F(size)(TH_STATE const TH_STORAGE *s) { return s->size; }
TH_INLINE size_t TH_F(elementSize)(TH_STATE_ALONE) { return sizeof(real); }

TH_INLINE real TH_F(get)(TH_STATE const TH_STORAGE *s, ptrdiff_t i) {
    THArgCheck(i >= 0 && i < s->size, 2, "out of bounds");
    return TH_KIND >= TH_CUDA ? (real)th_device_get(TH_S(s), i) : TH_F(data)(TH_WITH s)[i];
}
TH_INLINE void TH_F(set)(TH_STATE TH_STORAGE *s, ptrdiff_t i, real value) {
    THArgCheck(i >= 0 && i < s->size, 2, "out of bounds");
    if (TH_KIND >= TH_CUDA)
        th_device_set(TH_S(s), i, value);
    else
        TH_F(data)(TH_WITH s)[i] = value;
}

#ifndef TH_FOR_CUDA
/* The memory must come from THAlloc or malloc. */
TH_INLINE TH_STORAGE *TH_F(newWithData)(real *data, ptrdiff_t size) {
    return TH_F(newWithDataAndAllocator)(data, size, &THDefaultAllocator, NULL);
}
TH_INLINE void TH_F(fill)(TH_STORAGE *s, real value) {
    real *data = TH_F(data)(s);
    ptrdiff_t i;
    for (i = 0; i < s->size; i++)
        data[i] = value;
}
TH_INLINE void TH_F(rawCopy)(TH_STORAGE *s, const real *from) {
    if (s->size > 0)
        memmove(TH_F(data)(s), from, s->size * sizeof(real));
}
TH_INLINE void TH_F(copy)(TH_STORAGE *to, TH_STORAGE *from) {
    THArgCheck(to->size == from->size, 2, "size mismatch");
    TH_F(rawCopy)(to, TH_F(data)(from));
}

#define TH_LISTED(count, parameters, ...)                                                          \
    TH_INLINE TH_STORAGE *TH_F(newWithSize##count) parameters {                                    \
        const real values[] = {__VA_ARGS__};                                                       \
        TH_STORAGE *s = TH_F(newWithSize)(count);                                                  \
        TH_F(rawCopy)(s, values);                                                                  \
        return s;                                                                                  \
    }
TH_LISTED(1, (real a), a)
TH_LISTED(2, (real a, real b), a, b)
TH_LISTED(3, (real a, real b, real c), a, b, c)
TH_LISTED(4, (real a, real b, real c, real d), a, b, c, d)
#undef TH_LISTED
#endif

#undef TH_F
