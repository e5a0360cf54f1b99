/* The maths of one class. Each function is torch's, reached through th_torch. */
#define TH_N(number) ((long double)(number))
#define TH_IN const TH_TENSOR *
#define TH_OUT TH_TENSOR *

#define TH_MATHS(name, parameters, ...)                                                            \
    TH_INLINE void TH_TENSOR_(name)(TH_STATE TH_UNWRAP parameters) { th_torch(__VA_ARGS__); }
#define TH_NUMBER(Result, name, parameters, ...)                                                   \
    TH_INLINE Result TH_TENSOR_(name)(TH_STATE TH_UNWRAP parameters) {                             \
        return (Result)th_torch(__VA_ARGS__);                                                      \
    }

/* ---- Element by element ---- */

#ifdef TH_FOR_CUDA
TH_MATHS(fill, (TH_OUT r, real k), ":fill", "Tn", r, TH_N(k))
#else
TH_INLINE void TH_TENSOR_(fill)(TH_OUT r, real k) { TH_TENSOR_APPLY(real, r, *r_data = k;); }
#endif
TH_INLINE void TH_TENSOR_(zero)(TH_STATE TH_OUT r) { TH_TENSOR_(fill)(TH_WITH r, 0); }

#define TH_UNARY(name) TH_MATHS(name, (TH_OUT r, TH_IN x), #name, "RT", r, x)
#define TH_WITH_NUMBER(name, lua)                                                                  \
    TH_MATHS(name, (TH_OUT r, TH_IN x, real k), lua, "RTn", r, x, TH_N(k))
#define TH_BINARY(name) TH_MATHS(name, (TH_OUT r, TH_IN x, TH_IN y), #name, "RTT", r, x, y)
#define TH_COMPARISON(name)                                                                        \
    TH_MATHS(name##Value, (TH_MASK * r, TH_IN x, real k), #name, "RTn", r, x, TH_N(k))             \
    TH_MATHS(name##ValueT, (TH_OUT r, TH_IN x, real k), #name, "RTn", r, x, TH_N(k))               \
    TH_MATHS(name##Tensor, (TH_MASK * r, TH_IN x, TH_IN y), #name, "RTT", r, x, y)                 \
    TH_MATHS(name##TensorT, (TH_OUT r, TH_IN x, TH_IN y), #name, "RTT", r, x, y)

/* clang-format off */
TH_UNARY(abs) TH_UNARY(sign) TH_UNARY(neg) TH_UNARY(cinv) TH_UNARY(sqrt) TH_UNARY(rsqrt)
TH_UNARY(exp) TH_UNARY(log) TH_UNARY(log1p) TH_UNARY(sigmoid) TH_UNARY(tanh) TH_UNARY(sin)
TH_UNARY(cos) TH_UNARY(tan) TH_UNARY(floor) TH_UNARY(ceil) TH_UNARY(round)
TH_WITH_NUMBER(add, "add") TH_WITH_NUMBER(sub, "csub") TH_WITH_NUMBER(mul, "mul")
TH_WITH_NUMBER(div, "div") TH_WITH_NUMBER(pow, "pow")
TH_WITH_NUMBER(cmaxValue, "cmax") TH_WITH_NUMBER(cminValue, "cmin")
TH_BINARY(cmul) TH_BINARY(cdiv) TH_BINARY(cpow) TH_BINARY(cmax) TH_BINARY(cmin)
TH_COMPARISON(lt) TH_COMPARISON(le) TH_COMPARISON(gt) TH_COMPARISON(ge)
TH_COMPARISON(eq) TH_COMPARISON(ne)

TH_MATHS(clamp, (TH_OUT r, TH_IN x, real a, real b), "clamp", "RTnn", r, x, TH_N(a), TH_N(b))
TH_MATHS(cadd, (TH_OUT r, TH_IN x, real k, TH_IN y), "add", "RTnT", r, x, TH_N(k), y)
TH_MATHS(csub, (TH_OUT r, TH_IN x, real k, TH_IN y), "csub", "RTnT", r, x, TH_N(k), y)
TH_MATHS(addcmul, (TH_OUT r, TH_IN x, real k, TH_IN y, TH_IN z), "addcmul", "RTnTT", r, x, TH_N(k), y, z)
TH_MATHS(addcdiv, (TH_OUT r, TH_IN x, real k, TH_IN y, TH_IN z), "addcdiv", "RTnTT", r, x, TH_N(k), y, z)

/* ---- Products: r = beta * x + alpha * (a times b) ---- */

#define TH_PRODUCT(name)                                                                           \
    TH_MATHS(name, (TH_OUT r, real beta, TH_IN x, real alpha, TH_IN a, TH_IN b), #name, "RnTnTT",  \
             r, TH_N(beta), x, TH_N(alpha), a, b)
TH_PRODUCT(addmv) TH_PRODUCT(addmm) TH_PRODUCT(addr) TH_PRODUCT(addbmm) TH_PRODUCT(baddbmm)
TH_NUMBER(accreal, dot, (TH_IN x, TH_IN y), "dot", "TT", x, y)

/* ---- Reductions ---- */

TH_NUMBER(accreal, sumall, (TH_IN x), "sum", "T", x)
TH_NUMBER(accreal, prodall, (TH_IN x), "prod", "T", x)
TH_NUMBER(accreal, meanall, (TH_IN x), "mean", "T", x)
TH_NUMBER(real, minall, (TH_IN x), "min", "T", x)
TH_NUMBER(real, maxall, (TH_IN x), "max", "T", x)
TH_NUMBER(accreal, normall, (TH_IN x, real p), "norm", "Tn", x, TH_N(p))
TH_NUMBER(accreal, dist, (TH_IN x, TH_IN y, real p), "dist", "TTn", x, y, TH_N(p))
TH_NUMBER(int, equal, (TH_IN x, TH_IN y), "equal", "TT", x, y)

/* The last TH added a flag after `dim`, which Torch7's packages set to keep the dimension. It is
 * kept with or without that flag. */
TH_MATHS(sum, (TH_OUT r, TH_IN x, int dim, ...), "sum", "RTd", r, x, dim)
TH_MATHS(prod, (TH_OUT r, TH_IN x, int dim, ...), "prod", "RTd", r, x, dim)
TH_MATHS(mean, (TH_OUT r, TH_IN x, int dim, ...), "mean", "RTd", r, x, dim)
TH_MATHS(norm, (TH_OUT r, TH_IN x, real p, int dim, ...), "norm", "RTnd", r, x, TH_N(p), dim)
TH_MATHS(cumsum, (TH_OUT r, TH_IN x, int dim), "cumsum", "RTd", r, x, dim)

/* Indices that TH gives count from 0. Those that THC gives, and all that either takes, from 1. */
#define TH_RANKING(name, parameters, letters, ...)                                                 \
    TH_INLINE void TH_TENSOR_(name)(TH_STATE TH_OUT r, TH_INDICES *where, TH_IN x,                 \
                                    TH_UNWRAP parameters) {                                        \
        th_torch(#name, "RRT" letters, r, where, x, __VA_ARGS__);                                  \
        if (TH_KIND < TH_CUDA)                                                                     \
            th_torch(":add", "Tn", where, TH_N(-1));                                               \
    }
TH_RANKING(max, (int dim, ...), "d", dim)
TH_RANKING(min, (int dim, ...), "d", dim)
TH_RANKING(sort, (int dim, int descending), "db", dim, descending)
TH_RANKING(topk, (long k, int dim, int largest, int sorted), "ndbb", TH_N(k), dim, largest, sorted)

/* ---- Indexing ---- */

TH_MATHS(indexSelect, (TH_OUT r, TH_IN x, int dim, TH_INDICES *i), ":index", "RTdT", r, x, dim, i)
TH_MATHS(indexCopy, (TH_OUT r, int dim, TH_INDICES *i, TH_IN x), ":indexCopy", "TdTT", r, dim, i, x)
TH_MATHS(indexAdd, (TH_OUT r, int dim, TH_INDICES *i, TH_IN x), ":indexAdd", "TdTT", r, dim, i, x)
TH_MATHS(indexFill, (TH_OUT r, int dim, TH_INDICES *i, real k), ":indexFill", "TdTn", r, dim, i, TH_N(k))
TH_MATHS(gather, (TH_OUT r, TH_IN x, int dim, TH_INDICES *i), ":gather", "RTdT", r, x, dim, i)
TH_MATHS(scatter, (TH_OUT r, int dim, TH_INDICES *i, TH_IN x), ":scatter", "TdTT", r, dim, i, x)
TH_MATHS(maskedFill, (TH_OUT r, TH_MASK *mask, real k), ":maskedFill", "TTn", r, mask, TH_N(k))
TH_MATHS(maskedCopy, (TH_OUT r, TH_MASK *mask, TH_IN x), ":maskedCopy", "TTT", r, mask, x)
TH_MATHS(maskedSelect, (TH_OUT r, TH_IN x, TH_MASK *mask), ":maskedSelect", "RTT", r, x, mask)
TH_MATHS(cat, (TH_OUT r, TH_IN x, TH_IN y, int dim), "cat", "RTTd", r, x, y, dim)

/* ---- Random numbers ---- */

#ifdef TH_FOR_CUDA
TH_MATHS(uniform, (TH_OUT r, double a, double b), ":uniform", "Tnn", r, TH_N(a), TH_N(b))
TH_MATHS(normal, (TH_OUT r, double a, double b), ":normal", "Tnn", r, TH_N(a), TH_N(b))
TH_MATHS(bernoulli, (TH_OUT r, double p), ":bernoulli", "Tn", r, TH_N(p))
#else
TH_MATHS(uniform, (TH_OUT r, THGenerator *g, double a, double b), ":uniform", "Tgnn", r, g, TH_N(a), TH_N(b))
TH_MATHS(normal, (TH_OUT r, THGenerator *g, double a, double b), ":normal", "Tgnn", r, g, TH_N(a), TH_N(b))
TH_MATHS(bernoulli, (TH_OUT r, THGenerator *g, double p), ":bernoulli", "Tgn", r, g, TH_N(p))
#endif

#undef TH_RANKING
#undef TH_PRODUCT
#undef TH_COMPARISON
#undef TH_BINARY
#undef TH_WITH_NUMBER
#undef TH_UNARY
#undef TH_NUMBER
#undef TH_MATHS
#undef TH_OUT
#undef TH_IN
#undef TH_N
    /* clang-format on */
