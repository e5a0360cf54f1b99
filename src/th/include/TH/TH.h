/* Torch7's C tensor library, as far as its packages use it. See docs/rocks.md. */
#ifndef TH_INC
#define TH_INC

#include "THCore.h"
#include "THTensorApply.h"

/* In a generic file, `Real` is the type that is being generated. */
#define THTensor TH_CONCAT_3(TH, Real, Tensor)
#define THTensor_(name) TH_CONCAT_4(TH, Real, Tensor_, name)
#define THStorage TH_CONCAT_3(TH, Real, Storage)
#define THStorage_(name) TH_CONCAT_4(TH, Real, Storage_, name)
#define THBlas_(name) TH_CONCAT_4(TH, Real, Blas_, name)
#define THVector_(name) TH_CONCAT_4(TH, Real, Vector_, name)

/* The files in typed/ serve both TH and THC. These say which they are being included for. */
#define TH_TENSOR THTensor
#define TH_TENSOR_(name) TH_CONCAT_3(TH_TENSOR, _, name)
#define TH_STORAGE THStorage
#define TH_STORAGE_(name) TH_CONCAT_3(TH_STORAGE, _, name)
#define TH_KIND TH_CONCAT_2(TH_, Real)
#define TH_INDICES THLongTensor
#define TH_MASK THByteTensor
#define TH_STATE            /* what comes before the other parameters */
#define TH_STATE_ALONE void /* the same where there are no others */
#define TH_WITH             /* and before the other arguments */

/* Any tensor or storage, as the library takes it. */
#define TH_T(tensor) ((th_tensor *)(tensor))
#define TH_S(storage) ((th_storage *)(storage))

#define TH_GENERIC_FILE "typed/structs.h"
#include "THGenerateAllTypes.h"
#define TH_GENERIC_FILE "typed/storage.h"
#include "THGenerateAllTypes.h"
#define TH_GENERIC_FILE "typed/tensor.h"
#include "THGenerateAllTypes.h"
#define TH_GENERIC_FILE "typed/maths.h"
#include "THGenerateAllTypes.h"
#define TH_GENERIC_FILE "typed/blas.h"
#include "THGenerateAllTypes.h"

/* A generator is Lua's, from luaT_checkudata. NULL stands for torch's own. */
#define TH_DRAW(name, generator, letters, ...) th_torch(name, "g" letters, generator, __VA_ARGS__)
TH_INLINE unsigned long THRandom_random(THGenerator *g) {
    return (unsigned long)th_torch("random", "g", g);
}
TH_INLINE void THRandom_manualSeed(THGenerator *g, unsigned long seed) {
    TH_DRAW("manualSeed", g, "n", (long double)seed);
}
TH_INLINE double THRandom_uniform(THGenerator *g, double low, double high) {
    return (double)TH_DRAW("uniform", g, "nn", (long double)low, (long double)high);
}
TH_INLINE double THRandom_normal(THGenerator *g, double mean, double deviation) {
    return (double)TH_DRAW("normal", g, "nn", (long double)mean, (long double)deviation);
}
TH_INLINE int THRandom_bernoulli(THGenerator *g, double chance) {
    return (int)TH_DRAW("bernoulli", g, "n", (long double)chance);
}

#endif
