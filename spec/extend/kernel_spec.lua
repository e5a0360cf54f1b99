local core = require("gtrun.core")
local counted = require("spec.support.counted")
local gt = require("gt")
local helpers = require("spec.extend.helpers")
local refuses = require("spec.support.refuses")
local support = require("spec.support")

local SOURCE = [[
#include <cuda_runtime.h>
#include <math.h>
static_assert(M_PI > 3.14 && FLT_MAX > 3e38 && INT_MIN < 0, "");
typedef float real; // __global__ void notOne(int *x)
template <typename T>
__global__ void __launch_bounds__(256) axpy(T *y, T const *__restrict__ x, T k, size_t n) {
  GTRUN_FOR_EACH(i, n) y[i] += k * x[i];
}

extern "C" __global__ void places(int *out, /* rows, */ unsigned short base) {
  extern __shared__ int room[];
  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  int count = blockDim.x * blockDim.y, thread = threadIdx.y * blockDim.x + threadIdx.x;
  room[15000 + thread] = base + block * count + thread;
  __syncthreads();
  out[block * count + thread] = room[15000 + count - 1 - thread];
}

__global__ void numbers(char a, double *out, real b, bool c, long long d, const uint8_t e[], double f) {
  double values[] = {(double)a, b, (double)c, (double)(d % 1000), (double)e[0], f};
  if (threadIdx.x < 6) out[threadIdx.x] = values[threadIdx.x];
}
]]

local axpy, places, numbers =
  gt.kernel(SOURCE, "axpy"), gt.kernel(SOURCE, "places"), gt.kernel(SOURCE, "numbers")

describe("gt.kernel", function()
  it("refuses source that it cannot call", function()
    refuses("the source has no __global__ function", gt.kernel, "int f();")
    refuses("a kernel (axpy, places, numbers) as argument 2, got nil", gt.kernel, SOURCE)
    refuses("got 'float4 *x'", gt.kernel, "__global__ void k(int n, float4 *x) {}")
    refuses("got '__half *x'; write gtrun_half", gt.kernel, "__global__ void k(__half *x) {}")
    refuses("got 'float **x'", gt.kernel, "__global__ void k(float **x) {}")
    refuses("got 'long long'", gt.kernel, "__global__ void k(float *x, long long) {}")
    refuses("needs at least one tensor", gt.kernel, "__global__ void k(int n) {}")
    refuses("a template must have", gt.kernel, "template <int N> __global__ void k(int *x) {}")
    refuses("expected CUDA source as text, got nil", gt.kernel)
  end)

  it("checks a call against the kernel's parameters", function()
    local x, out = torch.CudaTensor(4), torch.CudaIntTensor(4)
    refuses("expected a torch.CudaTensor as y, got a torch.FloatTensor", axpy, x:float(), x, 1, 4)
    refuses("expected a torch.CudaTensor as x, got a torch.CudaIntTensor", axpy, x, out, 1, 4)
    refuses("as n, got -1", axpy, x, x, 1, -1)
    refuses("as k, got 0.5", axpy, out, out, 0.5, 4)
    refuses("axpy: the tensor y is empty", axpy, x.new(), x, 1, 4)
    refuses("whole number from 0 to 65535 as base, got 65536", places, out, 65536)
    refuses("expected 1 to 1024 threads in a block", places, { threads = { 64, 32 } }, out, 1)
    refuses("blocks, got 1x65536x1", places, { blocks = { 1, 65536 } }, out, 1)
    refuses("from 1 as the launch's blocks, got 0", places, { blocks = 0 }, out, 1)
    refuses("from 1 as the launch's threads, got 1.5", places, { threads = 1.5 }, out, 1)
    refuses("one to three sizes", places, { threads = {} }, out, 1)
    refuses("got the key grid", places, { grid = 1 }, out, 1)
  end)

  if not helpers.hasCompiler then
    return pending("compiling: built without CUDA")
  end

  it("points at the line of a compile error", function()
    local file, line = helpers.place(3)
    local broken = gt.kernel([[
      __global__ void broken(float *x) {
        x[0] = missing;
      }]])
    refuses(('%s(%d): error: identifier "missing"'):format(file, line), broken, torch.CudaTensor(1))
  end)

  it("refuses a parameter whose type is not what it seems", function()
    local source = "#define float double\n__global__ void k(float *x) {}"
    refuses("a macro or an alias hides a parameter's type", gt.kernel(source), torch.CudaTensor(1))
  end)

  if not support.onGpu then
    it("compiles, and then asks for a GPU", function()
      local x, byte = torch.CudaBFloat16Tensor(1), torch.CudaByteTensor(1)
      local text = "runs only on a GPU"
      refuses(text, axpy, x, x, 1, 1)
      refuses(text, axpy, byte, byte, 1, 1)
      refuses(text, places, torch.CudaIntTensor(1), 1)
      refuses(text, numbers, 1, torch.CudaDoubleTensor(1), 1, true, 1, byte, 1)
    end)
    return pending("on a GPU")
  end

  for _, target in ipairs(support.targets("all")) do
    if target.cuda then
      it("runs a template between queued ops on " .. target.name, function()
        local y = target.tensor({ { 1, 2 }, { 3, 4 } }):add(1)
        assert.equal(y, axpy(y, y:t(), 3, 4))
        assert.all_close({ { 16, 30 }, { 26, 40 } }, y:mul(2))
      end)
    end
  end

  it("launches in three dimensions, with shared memory", function()
    local launch = { blocks = { 2, 3, 2 }, threads = { 4, 2 }, sharedBytes = 61000 }
    local out = places(launch, torch.CudaIntTensor(12, 8), 40000)
    local expected = torch.range(40000, 40095):view(12, 8):index(2, torch.range(8, 1, -1):long())
    assert.all_close(expected, out)
    refuses("places: ", function()
      places({ sharedBytes = 1 << 20 }, out, 1)
      gt.flush()
    end)
    assert.all_close(expected, out)
  end)

  it("passes each number in its parameter's type", function()
    local out, byte = torch.CudaDoubleTensor(6), torch.CudaByteTensor({ 200 })
    numbers(5, out, 0.25, true, (1 << 60) + 1, byte, 0.1)
    assert.all_close({ 5, 0.25, 1, 977, 200, 0.1 }, out)
  end)

  it("is replayed with new numbers, on the device of its tensors", function()
    core.cuda.set_device(2)
    local x, y = torch.ones(100000):cuda(), torch.ones(100000):cuda()
    core.cuda.set_device(1)
    local counts = counted(function()
      for i = 1, 5 do
        axpy(y:mul(2), x, i, 100000):add(1)
        gt.flush()
      end
    end)
    assert.equal(4, counts.replayedSegments)
    assert.same({ 120, 120 }, { y:min(), y:max() })
  end)
end)
