local gt = require("gt")
local harness = require("spec.nn.harness")

local WIDTH = 4

-- A random model that maps rows of WIDTH to rows of WIDTH.
local function randomModel(depth)
  local function linear()
    return nn.Linear(WIDTH, WIDTH)
  end
  local function own() -- a script's layer, which hands gradOutput on
    local layer = nn.Tanh()
    layer.updateOutput, layer.updateGradInput =
      nn.Identity.updateOutput, nn.Identity.updateGradInput
    return layer
  end
  local function fan()
    local branches = nn.ConcatTable()
    for _ = 1, torch.random(3) do
      branches:add(torch.random(3) == 1 and nn.Identity() or randomModel(depth - 1))
    end
    return nn.Sequential():add(branches):add(nn.CAddTable(torch.random(2) == 1))
  end
  local makers = { linear, linear, own, nn.Tanh, nn.ReLU, nn.Identity }
  makers[#makers + 1] = function()
    return nn.Sequential():add(nn.BatchNormalization(WIDTH)):add(nn.ReLU(true))
  end
  makers[#makers + 1] = function()
    return nn.Sequential():add(nn.View(2, 2)):add(nn.View(WIDTH))
  end
  for _ = 1, depth > 0 and 3 or 0 do
    makers[#makers + 1] = fan
  end
  local model = nn.Sequential()
  for _ = 1, torch.random(4) do
    model:add(makers[torch.random(#makers)]())
  end
  return model
end

local function gradients(model, input, gradOutput)
  model:zeroGradParameters()
  model:forward(input:clone())
  return { model:backward(input, gradOutput:clone()), select(2, model:parameters()) }
end

local function countStorages(model)
  local seen, count = {}, 0
  model:apply(function(module)
    local storage = torch.isTensor(module.gradInput) and module.gradInput:storage()
    if storage and not seen[storage] then
      seen[storage], count = true, count + 1
    end
  end)
  return count
end

describe("gt.shareBuffers", function()
  for class, models in pairs({ ["torch.DoubleTensor"] = 200, ["torch.CudaDoubleTensor"] = 6 }) do
    it("changes no gradient of random models in a " .. class, function()
      for seed = 1, models do
        torch.manualSeed(seed)
        local plain = randomModel(3):type(class)
        local shared = gt.shareBuffers(plain:clone())
        for _, batch in ipairs({ 5, 7 }) do
          local input, gradOutput = torch.randn(batch, WIDTH), torch.randn(batch, WIDTH)
          input, gradOutput = input:type(class), gradOutput:type(class)
          local expected = gradients(plain, input, gradOutput)
          harness.allClose(expected, gradients(shared, input, gradOutput), 1e-9)
        end
      end
    end)
  end

  local workloads = require("bench.workloads")
  for name, count in pairs({ vgg16 = 2, resnet50 = 3 }) do
    it(("leaves %d buffers in %s"):format(count, name), function()
      local step, model = workloads.build(name, { cpu = true, batch = 2, side = 32, narrow = 16 })
      gt.shareBuffers(model)
      step()
      assert.equal(count, countStorages(model))
    end)
  end

  local function chain()
    local model = nn.Sequential()
    for _ = 1, 5 do
      model:add(nn.Linear(2, 2))
    end
    return gt.shareBuffers(model)
  end

  it("lasts through clone, type and clearState, until it is undone", function()
    local input = torch.randn(3, 2):float()
    for _, model in ipairs({ chain():clone():float(), chain():float():clearState() }) do
      model(input, input)
      assert.equal(2, countStorages(model))
      gt.shareBuffers(model, false)(input, input)
      assert.equal(5, countStorages(model))
    end
  end)

  it("refuses what would read an overwritten gradient", function()
    local input, model = torch.randn(3, 2), chain()
    model:forward(input)
    assert.error_matches(function()
      model:backwardUpdate(input, input, 1)
    end, "gt.shareBuffers lets others overwrite; call backward")
    assert.error_matches(function()
      model:remove(2)
    end, "gt.shareBuffers(model, false) first", 1, true)
    assert.error_matches(function()
      model:replace(function(module)
        return module == model:get(2) and nn.Identity() or module
      end)
    end, "gt.shareBuffers(model, false) first", 1, true)
  end)
end)
