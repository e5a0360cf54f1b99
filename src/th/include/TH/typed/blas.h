/* BLAS and vector functions of one type, on plain CPU memory. Matrices are stored by columns. */

TH_INLINE void THBlas_(copy)(long n, const real *x, long incx, real *y, long incy) {
    while (n-- > 0)
        y[n * incy] = x[n * incx];
}
TH_INLINE void THBlas_(scal)(long n, real a, real *x, long incx) {
    while (n-- > 0)
        x[n * incx] = a == 0 ? 0 : a * x[n * incx];
}
TH_INLINE void THBlas_(axpy)(long n, real a, const real *x, long incx, real *y, long incy) {
    while (n-- > 0)
        y[n * incy] += a * x[n * incx];
}
TH_INLINE real THBlas_(dot)(long n, const real *x, long incx, const real *y, long incy) {
    accreal sum = 0;
    while (n-- > 0)
        sum += (accreal)x[n * incx] * y[n * incy];
    return (real)sum;
}

#if defined(TH_REAL_IS_FLOAT) || defined(TH_REAL_IS_DOUBLE)
TH_INLINE void THBlas_(gemm)(char turn_a, char turn_b, long m, long n, long k, real alpha,
                             const real *a, long lda, const real *b, long ldb, real beta, real *c,
                             long ldc) {
    th_gemm(TH_KIND, turn_a, turn_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

/* A vector with a stride is a matrix of one row. */
TH_INLINE void THBlas_(gemv)(char turn, long m, long n, real alpha, const real *a, long lda,
                             const real *x, long incx, real beta, real *y, long incy) {
    int turned = turn != 'n' && turn != 'N';
    th_gemm(TH_KIND, 'n', turned ? 'n' : 't', 1, turned ? n : m, turned ? m : n, alpha, x, incx, a,
            lda, beta, y, incy);
}
TH_INLINE void THBlas_(ger)(long m, long n, real alpha, const real *x, long incx, const real *y,
                            long incy, real *a, long lda) {
    th_gemm(TH_KIND, 't', 'n', m, n, 1, alpha, x, incx, y, incy, 1, a, lda);
}
#endif

TH_INLINE void THVector_(fill)(real *x, real value, ptrdiff_t n) {
    while (n-- > 0)
        x[n] = value;
}
