/* DLPack, from the side of another library. */
#include "check.h"

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>

static void count_deletion(DLManagedTensor *managed) { count_release(managed->manager_ctx); }

static void exporting(void) {
    lua_State *L = open_gtrun();
    DLManagedTensor *matrix, *other;
    RUN("x = torch.range(1, 6):int():view(2, 3); return x:narrow(2, 2, 2):t(), x:cuda():bfloat16(),"
        "torch.CudaHalfTensor(2), torch.ByteTensor()");
    SUCCEEDS(gtrun_to_dlpack(L, 1, &matrix));
    SUCCEEDS(gtrun_to_dlpack(L, 2, &other));
    CHECK(other->dl_tensor.dtype.code == kDLBfloat && other->dl_tensor.dtype.bits == 16);
    other->deleter(other);
    SUCCEEDS(gtrun_to_dlpack(L, 3, &other));
    CHECK(other->dl_tensor.device.device_type == (on_gpu ? kDLCUDA : kDLCPU));
    CHECK(other->dl_tensor.dtype.code == kDLFloat && other->dl_tensor.device.device_id == 0);
    other->deleter(other);
    SUCCEEDS(gtrun_to_dlpack(L, 4, &other));
    CHECK(other->dl_tensor.ndim == 1 && other->dl_tensor.shape[0] == 0);
    other->deleter(other);
    FAILS(gtrun_to_dlpack(L, 5, &other), "expected a tensor at that index");
    FAILS(gtrun_to_dlpack(L, 1, NULL), "got NULL");
    RUN("x:mul(10); x:resize(1000):zero()");
    lua_close(L);

    const DLTensor *t = &matrix->dl_tensor;
    CHECK(t->dtype.code == kDLInt && t->dtype.bits == 32 && t->dtype.lanes == 1);
    CHECK(t->device.device_type == kDLCPU && t->ndim == 2 && t->shape[0] == 2 && t->shape[1] == 2);
    const int32_t *first = (int32_t *)((char *)t->data + t->byte_offset);
    CHECK(first[0] == 20 && first[t->strides[0]] == 30 && first[t->strides[1]] == 50);
    matrix->deleter(matrix);
}

static void importing(void) {
    lua_State *L = open_gtrun();
    int deleted = 0;
    double numbers[] = {0, 1, 2, 3, 4};
    const DLManagedTensor good = {
        {numbers, {kDLCPU, 0}, 2, {kDLFloat, 64, 1}, (int64_t[]){2, 2}, NULL, sizeof(double)},
        &deleted,
        count_deletion};
    DLManagedTensor matrix = good, scalar = good, flags = good, bad = good;
    SUCCEEDS(gtrun_from_dlpack(L, &matrix));
    lua_setglobal(L, "matrix");
    scalar.dl_tensor.ndim = 0;
    scalar.dl_tensor.shape = NULL;
    scalar.deleter = NULL;
    lua_pushlightuserdata(L, &scalar);
    lua_setglobal(L, "address");
    RUN("assert(matrix[2][1] == 3); matrix:neg()\n"
        "local scalar = require('gt').dlpack.import(address)\n"
        "assert(scalar:nElement() == 1 and scalar[1] == -1)");
    CHECK(numbers[0] == 0 && numbers[4] == -4);
    flags.dl_tensor.dtype = (DLDataType){6, 8, 1};
    SUCCEEDS(gtrun_from_dlpack(L, &flags));
    CHECK(gtrun_type(gtrun_to_tensor(L, -1)) == GT_U8);

    bad.dl_tensor.dtype = (DLDataType){kDLUInt, 16, 1};
    FAILS(gtrun_from_dlpack(L, &bad), "no tensor class holds uint16");
    bad.dl_tensor.dtype = (DLDataType){kDLFloat, 32, 4};
    FAILS(gtrun_from_dlpack(L, &bad), "no tensor class holds float32 vectors");
    bad = good;
    bad.dl_tensor.device = (DLDevice){kDLROCM, 0};
    FAILS(gtrun_from_dlpack(L, &bad), "got DLPack's device type 10");
    bad.dl_tensor.device = (DLDevice){kDLCUDA, 99};
    FAILS(gtrun_from_dlpack(L, &bad), "CUDA's device 99");
    FAILS(gtrun_from_dlpack(L, NULL), "got NULL");
    CHECK(deleted == 0);
    lua_close(L);
    CHECK(deleted == 2);
}

static const host_case cases[] = {{"exporting", exporting}, {"importing", importing}, {0}};
#else
static const host_case cases[] = {{0}};
#endif

int main(int argc, char **argv) { return run_case(argc, argv, cases); }
