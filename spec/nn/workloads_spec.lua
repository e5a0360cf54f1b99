local curves = require("spec.nn.curves")
local support = require("spec.support")

curves("convnet", { batch = 2 }, 1e-3)
curves("charlstm", { batch = 1 }, 0.02)
curves("vgg16", { batch = 2, side = 32, narrow = 16 }, 2e-3)
curves("gpt2", { batch = 1, side = 4, narrow = 64, type = "torch.CudaTensor" }, 1e-4)

it("bench/steps.lua lists the workloads when given another", function()
  local output, status = support.gtrun("bench/steps.lua alexnet")
  assert.same({ 2, "convnet|charlstm|vgg16|resnet50|gpt2" }, { status, output:match("%w+|%S+") })
end)
