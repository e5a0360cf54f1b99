/* The functions of one class that make tensors, shape them and reach their elements. */
#define TH_F TH_TENSOR_
#define TH_NOW(t) ((TH_TENSOR *)th_current(TH_T(t)))
#define TH_UNWRAP(...) __VA_ARGS__

TH_INLINE TH_TENSOR *TH_F(new)(TH_STATE_ALONE) { return (TH_TENSOR *)th_new(TH_KIND); }
TH_INLINE void TH_F(retain)(TH_STATE TH_TENSOR *t) { th_retain(TH_T(t)); }
TH_INLINE void TH_F(free)(TH_STATE TH_TENSOR *t) { th_free(TH_T(t)); }

/* ---- Questions ---- */

TH_INLINE real *TH_F(data)(TH_STATE const TH_TENSOR *t) { return (real *)th_data(TH_T(t)); }
TH_INLINE TH_STORAGE *TH_F(storage)(TH_STATE const TH_TENSOR *t) { return TH_NOW(t)->storage; }
TH_INLINE ptrdiff_t TH_F(storageOffset)(TH_STATE const TH_TENSOR *t) {
    return TH_NOW(t)->storageOffset;
}
TH_INLINE int TH_F(nDimension)(TH_STATE const TH_TENSOR *t) { return TH_NOW(t)->nDimension; }
TH_INLINE ptrdiff_t TH_F(nElement)(TH_STATE const TH_TENSOR *t) { return th_count(TH_T(t)); }
TH_INLINE ptrdiff_t TH_F(numel)(TH_STATE const TH_TENSOR *t) { return th_count(TH_T(t)); }
TH_INLINE long TH_F(size)(TH_STATE const TH_TENSOR *t, int dim) {
    return t->size[th_check_dim(TH_T(t), dim)];
}
TH_INLINE long TH_F(stride)(TH_STATE const TH_TENSOR *t, int dim) {
    return t->stride[th_check_dim(TH_T(t), dim)];
}
TH_INLINE int TH_F(isContiguous)(TH_STATE const TH_TENSOR *t) { return th_is_contiguous(TH_T(t)); }
TH_INLINE int TH_F(isSameSizeAs)(TH_STATE const TH_TENSOR *t, const TH_TENSOR *other) {
    return th_has_size(TH_T(t), TH_NOW(other)->nDimension, other->size);
}
TH_INLINE int TH_F(isSize)(TH_STATE const TH_TENSOR *t, const THLongStorage *size) {
    return th_has_size(TH_T(t), (int)size->size, size->data);
}
TH_INLINE THLongStorage *TH_F(newSizeOf)(TH_STATE const TH_TENSOR *t) {
    THLongStorage *list = THLongStorage_newWithSize(TH_NOW(t)->nDimension);
    THLongStorage_rawCopy(list, t->size);
    return list;
}
TH_INLINE THLongStorage *TH_F(newStrideOf)(TH_STATE const TH_TENSOR *t) {
    THLongStorage *list = THLongStorage_newWithSize(TH_NOW(t)->nDimension);
    THLongStorage_rawCopy(list, t->stride);
    return list;
}

/* ---- Shapes. Each function that changes a tensor has a twin that makes a new one. ---- */

#define TH_TWINS(change, make, parameters, statement)                                              \
    TH_INLINE void TH_F(change)(TH_STATE TH_TENSOR * self, TH_UNWRAP parameters) {                 \
        th_tensor *t = TH_T(self);                                                                 \
        statement;                                                                                 \
    }                                                                                              \
    TH_INLINE TH_TENSOR *TH_F(make)(TH_STATE TH_UNWRAP parameters) {                               \
        th_tensor *t = th_new(TH_KIND);                                                            \
        statement;                                                                                 \
        return (TH_TENSOR *)t;                                                                     \
    }

TH_TWINS(set, newWithTensor, (const TH_TENSOR *of), th_set(t, TH_T(of)))
TH_TWINS(narrow, newNarrow, (const TH_TENSOR *of, int dim, long first, long size),
         th_narrow(t, TH_T(of), dim, first, size))
TH_TWINS(select, newSelect, (const TH_TENSOR *of, int dim, long index),
         th_select(t, TH_T(of), dim, index))
TH_TWINS(transpose, newTranspose, (const TH_TENSOR *of, int a, int b),
         th_transpose(t, TH_T(of), a, b))
TH_TWINS(unfold, newUnfold, (const TH_TENSOR *of, int dim, long size, long step),
         th_unfold(t, TH_T(of), dim, size, step))
TH_TWINS(resize, newWithSize, (THLongStorage * size, THLongStorage *stride),
         th_resize(t, size ? (int)size->size : 0, size ? size->data : NULL,
                   stride ? stride->data : NULL))
TH_TWINS(setStorage, newWithStorage,
         (TH_STORAGE * storage, ptrdiff_t offset, THLongStorage *size, THLongStorage *stride),
         th_view(t, TH_S(storage), offset, size ? (int)size->size : 0, size ? size->data : NULL,
                 stride ? stride->data : NULL))

#define TH_SIZED(n, parameters, ...)                                                               \
    TH_TWINS(resize##n##d, newWithSize##n##d, parameters,                                          \
             TH_UNWRAP(const long size[] = {__VA_ARGS__}; th_resize(t, n, size, NULL)))
TH_SIZED(1, (long a), a)
TH_SIZED(2, (long a, long b), a, b)
TH_SIZED(3, (long a, long b, long c), a, b, c)
TH_SIZED(4, (long a, long b, long c, long d), a, b, c, d)
TH_SIZED(5, (long a, long b, long c, long d, long e), a, b, c, d, e)

#define TH_STRIDED(n, parameters, sizes, strides)                                                  \
    TH_TWINS(setStorage##n##d, newWithStorage##n##d,                                               \
             (TH_STORAGE * storage, ptrdiff_t offset, TH_UNWRAP parameters),                       \
             const long size[] = {TH_UNWRAP sizes};                                                \
             const long stride[] = {TH_UNWRAP strides};                                            \
             th_view(t, TH_S(storage), offset, n, size, stride))
TH_STRIDED(1, (long a, long p), (a), (p))
TH_STRIDED(2, (long a, long p, long b, long q), (a, b), (p, q))
TH_STRIDED(3, (long a, long p, long b, long q, long c, long r), (a, b, c), (p, q, r))
TH_STRIDED(4, (long a, long p, long b, long q, long c, long r, long d, long s), (a, b, c, d),
           (p, q, r, s))

TH_INLINE void TH_F(resizeNd)(TH_STATE TH_TENSOR *t, int dim, long *size, long *stride) {
    th_resize(TH_T(t), dim, size, stride);
}
TH_INLINE void TH_F(resizeAs)(TH_STATE TH_TENSOR *t, const TH_TENSOR *like) {
    th_resize(TH_T(t), TH_NOW(like)->nDimension, like->size, NULL);
}
TH_INLINE TH_TENSOR *TH_F(newView)(TH_STATE const TH_TENSOR *of, THLongStorage *size) {
    return (TH_TENSOR *)th_reshape(th_new(TH_KIND), TH_T(of), (int)size->size, size->data);
}
TH_INLINE void TH_F(squeeze)(TH_STATE TH_TENSOR *t, const TH_TENSOR *of) {
    th_squeeze(TH_T(t), TH_T(of), -1);
}
TH_INLINE void TH_F(squeeze1d)(TH_STATE TH_TENSOR *t, const TH_TENSOR *of, int dim) {
    th_squeeze(TH_T(t), TH_T(of), th_check_dim(TH_T(of ? of : t), dim));
}
TH_INLINE void TH_F(unsqueeze1d)(TH_STATE TH_TENSOR *t, const TH_TENSOR *of, int dim) {
    th_unsqueeze(TH_T(t), TH_T(of), dim);
}

/* ---- Copies ---- */

#define TH_COPY_FROM(name, Source)                                                                 \
    TH_INLINE void TH_F(name)(TH_STATE TH_TENSOR * to, const Source *from) {                       \
        th_copy(TH_T(to), TH_T(from));                                                             \
    }
TH_COPY_FROM(copy, TH_TENSOR)
TH_COPY_FROM(copyByte, THByteTensor)
TH_COPY_FROM(copyChar, THCharTensor)
TH_COPY_FROM(copyShort, THShortTensor)
TH_COPY_FROM(copyInt, THIntTensor)
TH_COPY_FROM(copyLong, THLongTensor)
TH_COPY_FROM(copyFloat, THFloatTensor)
TH_COPY_FROM(copyDouble, THDoubleTensor)

TH_INLINE TH_TENSOR *TH_F(newClone)(TH_STATE const TH_TENSOR *of) {
    TH_TENSOR *t = (TH_TENSOR *)th_new(TH_KIND);
    TH_F(resizeAs)(TH_WITH t, of);
    TH_F(copy)(TH_WITH t, of);
    return t;
}
TH_INLINE TH_TENSOR *TH_F(newContiguous)(TH_STATE TH_TENSOR *of) {
    if (!th_is_contiguous(TH_T(of)))
        return TH_F(newClone)(TH_WITH of);
    th_retain(TH_T(of));
    return of;
}
TH_INLINE void TH_F(freeCopyTo)(TH_STATE TH_TENSOR *t, TH_TENSOR *to) {
    if (t != to)
        TH_F(copy)(TH_WITH to, t);
    th_free(TH_T(t));
}

/* ---- Single elements ---- */

#define TH_ELEMENT(n, parameters, ...)                                                             \
    TH_INLINE real TH_F(get##n##d)(TH_STATE const TH_TENSOR *t, TH_UNWRAP parameters) {            \
        ptrdiff_t place = th_place(TH_T(t), n, __VA_ARGS__);                                       \
        return TH_STORAGE_(get)(TH_WITH t->storage, place);                                        \
    }                                                                                              \
    TH_INLINE void TH_F(set##n##d)(TH_STATE TH_TENSOR * t, TH_UNWRAP parameters, real value) {     \
        ptrdiff_t place = th_place(TH_T(t), n, __VA_ARGS__);                                       \
        TH_STORAGE_(set)(TH_WITH t->storage, place, value);                                        \
    }
TH_ELEMENT(1, (long i), i, 0, 0, 0)
TH_ELEMENT(2, (long i, long j), i, j, 0, 0)
TH_ELEMENT(3, (long i, long j, long k), i, j, k, 0)
TH_ELEMENT(4, (long i, long j, long k, long l), i, j, k, l)

#undef TH_ELEMENT
#undef TH_COPY_FROM
#undef TH_STRIDED
#undef TH_SIZED
#undef TH_TWINS
#undef TH_NOW
#undef TH_F
