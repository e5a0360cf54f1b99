-- Work follows its operands, whatever the current device is.

local support = require("spec.support")
require("cunn")
local gt = require("gt")

local function onSecond(make)
  return cutorch.withDevice(2, make)
end

local function assertNamesBoth(pattern, call, ...)
  local ok, problem = pcall(call, ...)
  assert.is_false(ok)
  for _, part in ipairs({ pattern, "device 1", "device 2" }) do
    assert.matches(part, problem)
  end
end

-- Every tensor with elements that can be reached from a value.
local function tensorsIn(value, found, seen)
  found, seen = found or {}, seen or {}
  if torch.isTensor(value) then
    found[#found + 1] = value:dim() > 0 and value or nil
  elseif type(value) == "table" and not seen[value] then
    seen[value] = true
    for _, field in pairs(value) do
      tensorsIn(field, found, seen)
    end
  end
  return found
end

local MODEL = [[
  nn.Sequential()
    :add(nn.SpatialConvolution(2, 4, 3, 3, 1, 1, 1, 1))
    :add(nn.SpatialBatchNormalization(4))
    :add(nn.ReLU(true))
    :add(nn.SpatialMaxPooling(2, 2))
    :add(nn.View(36))
    :add(nn.Dropout(0.1))
    :add(nn.Linear(36, 3))
]]

describe("tensors on device 2, while device 1 is current,", function()
  local a
  before_each(function()
    a = onSecond(function()
      return torch.CudaTensor({ { 1, 2 }, { 3, 4 } })
    end)
  end)

  it("give their results there", function()
    local values, positions = a:max(2)
    local cases = {
      { a + a, { { 2, 4 }, { 6, 8 } } },
      { a * a, { { 7, 10 }, { 15, 22 } } },
      { a:sum(1), { { 4, 6 } } },
      { a:gt(2), { { 0, 0 }, { 1, 1 } } },
      { a:t():contiguous(), { { 1, 3 }, { 2, 4 } } },
      { a:clone(), { { 1, 2 }, { 3, 4 } } },
      { a:cudaHalf(), { { 1, 2 }, { 3, 4 } } },
      { a:index(1, torch.LongTensor({ 2 })), { { 3, 4 } } },
      { a.new():add(a, 1), { { 2, 3 }, { 4, 5 } } },
      { values, { { 2 }, { 4 } } },
      { positions, { { 2 }, { 2 } } },
    }
    for number, case in ipairs(cases) do
      assert.equal(2, case[1]:getDevice(), "case " .. number)
      assert.all_close(case[2], case[1])
    end
    assert.equal(10, a:sum())
    assert.equal(1, cutorch.getDevice())
  end)

  it("grow there", function()
    assert.equal(2, a:resize(1000):getDevice())
    assert.all_close({ 1, 2, 3, 4 }, a:narrow(1, 1, 4))
  end)

  it("draw from that device's generator", function()
    cutorch.manualSeed(1, 1)
    cutorch.manualSeed(2, 2)
    local untouched, drawn = cutorch.getRNGState(1), a:uniform():double()
    assert.all_close(untouched, cutorch.getRNGState(1))
    cutorch.manualSeed(2, 1)
    assert.all_close(drawn, torch.CudaTensor(2, 2):uniform())
  end)

  it("cannot be mixed with those of device 1, and nothing is changed", function()
    local b = torch.CudaTensor(2, 2):fill(1)
    for _, op in ipairs({ "add", "cmul", "dot", "eq" }) do
      assertNamesBoth(op .. ": .*; copy%(%) moves", a[op], a, b)
    end
    assertNamesBoth("addmm: ", b.addmm, b, b, a)
    assert.all_close({ { 1, 2 }, { 3, 4 } }, a)
    assert.all_close({ { 1, 1 }, { 1, 1 } }, b)
  end)

  it("are copied across, with strides and a change of type", function()
    local b = torch.CudaHalfTensor(2, 2)
    b:t():copy(a:mul(2))
    a:zero()
    assert.all_close({ { 2, 6 }, { 4, 8 } }, b)
    assert.all_close({ { 2, 4 }, { 6, 8 } }, a:copy(b:t()))
    assert.same({ 2, 1 }, { a:getDevice(), b:getDevice() })
  end)
end)

describe("a model on device 2", function()
  local function build()
    return onSecond(function()
      return load("return " .. MODEL)():cuda()
    end)
  end

  it("keeps its buffers, workspaces and optimiser state there", function()
    local model, criterion, state = build(), nn.CrossEntropyCriterion(), {}
    local input, labels = onSecond(function()
      criterion:cuda()
      return torch.randn(4, 2, 6, 6):cuda(), torch.CudaLongTensor({ 1, 2, 3, 1 })
    end)
    collectgarbage()
    local before = gt.memory(1, true)
    local parameters, gradients = model:getParameters()
    optim.adam(function()
      local loss = criterion:forward(model:forward(input), labels)
      model:backward(input, criterion:backward(model.output, labels))
      return loss, gradients
    end, parameters, state)
    cutorch.synchronizeAll()
    assert.equal(before, (select(2, gt.memory(1))))
    local found = tensorsIn({ model, criterion, state, parameters })
    assert.is_true(#found > 20)
    for _, tensor in ipairs(found) do
      assert.equal(tensor:type():find("Cuda") and 2 or 0, tensor:getDevice())
    end
  end)

  it("names the layer and both devices when given an input on device 1", function()
    local model, input = build(), torch.randn(4, 2, 6, 6):cuda()
    assertNamesBoth("SpatialConvolution.*layer 1 of nn.Sequential", model.forward, model, input)
  end)

  it("cannot be flattened together with one on device 1", function()
    local near = nn.Linear(3, 2):cuda()
    local weights = near.weight:double()
    assertNamesBoth(
      "getParameters",
      nn.Module.getParameters,
      nn.Sequential():add(build()):add(near)
    )
    assert.equal(1, near.weight:getDevice())
    assert.all_close(weights, near.weight)
  end)

  it("trains without device 1 ever being opened", function()
    local code = ([[
      require 'cunn' require 'optim'
      cutorch.setDevice(2)
      local model, criterion = %s:cuda(), nn.CrossEntropyCriterion():cuda()
      local staged = cutorch.createCudaHostTensor(4, 2, 6, 6):normal()
      local input, labels = staged:cuda(), torch.CudaLongTensor({ 1, 2, 3, 1 })
      local parameters, gradients = model:getParameters()
      local state, losses = { learningRate = 0.1 }, {}
      for step = 1, 30 do
        optim.sgd(function()
          gradients:zero()
          losses[step] = criterion:forward(model:forward(input), labels)
          model:backward(input, criterion:backward(model.output, labels))
          return losses[step], gradients
        end, parameters, state)
      end
      cutorch.synchronizeAll()
      print(losses[30] < losses[1] / 2, require('gtrun.core').cuda.is_open(1))
    ]]):format(MODEL)
    local device = support.onGpu and "gpu" or "host:2"
    local arguments = ("--seed 1 --device %s -e %s"):format(device, support.quote(code))
    assert.equal("true\tfalse\n", (support.gtrun(arguments, "GTRUN_SPLIT_GPU=2")))
  end)
end)
