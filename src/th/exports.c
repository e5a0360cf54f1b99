/* TH's and THC's typed names as symbols, for bindings that reach them through the FFI. */
#define TH_EXPORTS
#define TH_INLINE
#include "THC/THC.h"

/* THCRuntime.h has this for C modules, with CUDA's type. */
void *THCState_getCurrentStream(TH_STATE_ALONE) {
    th_prepare_launch();
    return NULL;
}
