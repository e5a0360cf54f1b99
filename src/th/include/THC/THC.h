/* Torch7's CUDA tensor library, as far as its packages use it. See docs/rocks.md.
 *
 * A module's stream is CUDA's default one, as it was in Torch7. Work on it comes after all that
 * gtrun was asked to do before, and before all that gtrun is asked to do later. */
#ifndef THC_INC
#define THC_INC

#include "../TH/TH.h"

#define THC_API TH_API
#define THC_EXTERNC TH_EXTERNC

/* In a generic file, `CReal` is the type that is being generated: Cuda, CudaLong, ... */
#define THCTensor TH_CONCAT_3(TH, CReal, Tensor)
#define THCTensor_(name) TH_CONCAT_4(TH, CReal, Tensor_, name)
#define THCStorage TH_CONCAT_3(TH, CReal, Storage)
#define THCStorage_(name) TH_CONCAT_4(TH, CReal, Storage_, name)

/* See TH.h for these. */
#undef TH_TENSOR
#undef TH_STORAGE
#undef TH_KIND
#undef TH_INDICES
#undef TH_MASK
#undef TH_STATE
#undef TH_STATE_ALONE
#undef TH_WITH
#define TH_FOR_CUDA
#define TH_TENSOR THCTensor
#define TH_STORAGE THCStorage
#define TH_KIND (TH_CUDA + TH_CONCAT_2(TH_, Real))
#define TH_INDICES THCudaLongTensor
#define TH_MASK THCudaByteTensor
#define TH_STATE_ALONE __attribute__((unused)) THCState *state
#define TH_STATE TH_STATE_ALONE,
#define TH_WITH state,

#define THC_GENERIC_FILE "../TH/typed/structs.h"
#include "THCGenerateAllTypes.h"
#define THC_GENERIC_FILE "../TH/typed/storage.h"
#include "THCGenerateAllTypes.h"
#define THC_GENERIC_FILE "../TH/typed/tensor.h"
#include "THCGenerateAllTypes.h"
#define THC_GENERIC_FILE "../TH/typed/maths.h"
#include "THCGenerateAllTypes.h"
#define THC_GENERIC_FILE "../TH/typed/devices.h"
#include "THCGenerateAllTypes.h"

/* Without CUDA's headers a module still has the tensors and their maths. */
#if __has_include(<cuda_runtime.h>) && !defined(TH_EXPORTS)
#include "THCRuntime.h"
#endif

#endif
