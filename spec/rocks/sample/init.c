#include "TH.h"
#include "luaT.h"

#define sample_(name) TH_CONCAT_3(sample_, Real, name)
#define CLASS TH_CONCAT_STRING_3(torch., Real, Tensor)

#include "generic/Shift.c"

#include "THGenerateFloatTypes.h"

int luaopen_libsample(lua_State *L) {
    sample_FloatInit(L);
    sample_DoubleInit(L);
    return 0;
}
