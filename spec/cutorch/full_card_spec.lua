-- Cases that fill the GPU's memory. spec/run.lua runs this file last, and alone.

local support = require("spec.support")

if not support.onGpu then
  pending("recovery from a real out-of-memory error on a GPU")
  pending("a half convolution on a nearly full GPU")
  pending("a plain kernel while memory is short")
  return
end

require("cunn")
require("cudnn")

local MIB = 1 << 20

local ballast = {}

-- Takes the device's memory until about `spare` bytes are free.
local function fill(spare)
  cutorch.deviceReset()
  local part = 4096 * MIB
  while part >= 2 * MIB do
    local taken, tensor = false, nil
    if cutorch.getMemoryUsage() - part >= spare then
      taken, tensor = pcall(torch.CudaByteTensor, part)
    end
    ballast[#ballast + 1] = taken and tensor or nil
    part = taken and part or part // 2
  end
  assert.is_true(cutorch.getMemoryUsage() < spare + 32 * MIB)
end

describe("a nearly full GPU", function()
  after_each(function()
    ballast = {}
    cutorch.deviceReset()
  end)

  it("raises for a batch that does not fit, and goes on with one that does", function()
    local model = nn.Sequential():add(nn.Linear(16, 4096)):add(nn.ReLU()):cuda()
    local row = torch.randn(1, 16):cuda()
    local expected = model:forward(row):double()
    fill(400 * MIB)
    local batch, problems = 1 << 16, {} -- its output alone takes 1 GiB
    while batch > 1 do
      local fits, problem = pcall(function()
        model:forward(row:repeatTensor(batch, 1))
        cutorch.synchronize()
      end)
      if fits then
        break
      end
      problems[#problems + 1], batch = problem, batch // 2
      model:clearState()
    end
    assert.matches("out of memory on device 1: asked for 1[.0]* GiB; tensors hold %d", problems[1])
    assert.is_true(batch >= 1 << 12)
    assert.all_close(expected[1], model.output[batch], 1e-4)
  end)

  it("gets room from garbage and from cached blocks of other sizes", function()
    fill(400 * MIB)
    for _, size in ipairs({ 100, 100, 100, 300, 50, 250, 340 }) do
      local value = size % 256
      assert.equal(value, torch.CudaByteTensor(size * MIB):fill(value)[size * MIB])
    end
  end)

  it("runs a half convolution of 8x3x368x1224, forward and backward, in 100 MiB", function()
    local function build(convolution)
      torch.manualSeed(1)
      local pooling = nn.SpatialMaxPooling(2, 2, 2, 2)
      return nn.ConcatTable():add(convolution(3, 13, 3, 3, 2, 2, 1, 1)):add(pooling)
    end
    local function run(model, input, gradOutputs)
      model:zeroGradParameters()
      model:forward(input)
      model:backward(input, gradOutputs)
      cutorch.synchronize()
    end
    local function results(model)
      local layer = model:get(1)
      return { layer.output:float(), model.gradInput:float(), layer.gradWeight:float() }
    end
    local input = torch.CudaHalfTensor(8, 3, 368, 1224):uniform(-1, 1)
    local gradOutputs = {
      torch.CudaHalfTensor(8, 13, 184, 612):uniform(-1, 1),
      torch.CudaHalfTensor(8, 3, 184, 612):uniform(-1, 1),
    }
    local model = build(cudnn.SpatialConvolution):type("torch.CudaHalfTensor")
    local reference = build(nn.SpatialConvolution):float()
    reference:get(1).weight:copy(model:get(1).weight)
    reference:get(1).bias:copy(model:get(1).bias)
    run(reference, input:float(), { gradOutputs[1]:float(), gradOutputs[2]:float() })

    -- The layers' own results take 90 MiB, and must exist for the case to be about workspace.
    model:get(1).output:resizeAs(gradOutputs[1])
    model:get(2).output:resizeAs(gradOutputs[2])
    for _, layer in ipairs({ model, model:get(1), model:get(2) }) do
      layer.gradInput = input.new():resizeAs(input)
    end
    fill(100 * MIB)
    run(model, input, gradOutputs)

    local expected = results(reference)
    for i, got in ipairs(results(model)) do
      assert.is_true((got - expected[i]):norm() <= 5e-3 * expected[i]:norm(), "result " .. i)
    end
  end)

  it("warns of a plain kernel, and leaves it once there is room again", function()
    -- A first layer of this shape needs a padded copy of its input, of 128 MiB.
    local output = support.gtrun("-l cunn -e " .. support.quote([[
      local model = nn.Sequential():add(nn.SpatialConvolution(3, 6, 9, 9, 2, 2)):add(nn.Tanh()):cuda()
      local input = torch.CudaTensor(32, 3, 512, 512):uniform()
      local function run()
        for _ = 1, 12 do
          model:forward(input):narrow(1, 1, 1):sum()
        end
        return model.output:norm()
      end
      local ballast = torch.CudaByteTensor(cutorch.getMemoryUsage() - (150 << 20))
      local expected = run()
      local replays = require("gtrun.core").counts().replayedSegments
      ballast = nil
      collectgarbage()
      local held = require("gt").memory()
      local got = run()
      print(replays > 0, require("gt").memory() - held > 120 << 20)
      print(math.abs(got / expected - 1) < 1e-2)
    ]]), "GTRUN_DEVICE_MEMORY=1G")
    assert.matches(
      "^gtrun: warning: conv [^\n]* too little memory free for cuDNN.\ntrue%s+true\ntrue",
      output
    )
  end)
end)
