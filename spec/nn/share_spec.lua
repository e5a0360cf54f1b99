local core = require("gtrun.core")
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
    if storage and not (seen[storage] or core.is_taken(storage)) then
      seen[storage], count = true, count + 1
    end
  end)
  return count
end

describe("gt.shareBuffers", function()
  core.large(2) -- so that even these small tensors are worth taking back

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
  for _, name in ipairs({ "vgg16", "resnet50" }) do
    it("leaves no layer a gradInput in " .. name, function()
      local step, model = workloads.build(name, { cpu = true, batch = 2, side = 32, narrow = 16 })
      gt.shareBuffers(model)
      step()
      assert.equal(0, countStorages(model))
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
      assert.equal(1, countStorages(model))
      gt.shareBuffers(model, false)(input, input)
      assert.equal(5, countStorages(model))
    end
  end)

  it("says why a gradient is gone, and keeps those that a second pass needs", function()
    local input, model = torch.randn(3, 2), chain()
    model(input, input)
    assert.error_matches(function()
      model:get(2).gradInput:sum()
    end, "taken back, because gt.shareBuffers")
    local expected = select(2, model:parameters())[1]:clone()
    model:zeroGradParameters()
    model:updateGradInput(input, input)
    model:accGradParameters(input, input)
    assert.all_close(expected, select(2, model:parameters())[1], 1e-12)
  end)

  it("leaves alone what a script's layer has seen", function()
    local input, model, hook = torch.randn(3, 2), chain(), nn.Identity()
    function hook:updateGradInput(_, gradOutput)
      self.gradInput, self.seen = gradOutput, gradOutput:sum()
      return gradOutput
    end
    model:insert(hook, 3)
    model(input, input)
    assert.equal(hook.seen, hook.gradInput:sum())
  end)

  for _, wrapper in ipairs({ "DontCast", "NaN", "Profile", "Decorator", "Bottle" }) do
    it("leaves a script's layer the gradient that it writes once, in an nn." .. wrapper, function()
      local input, model, constant = torch.randn(3, 2), chain(), nn.Identity()
      function constant:updateGradInput(x)
        self.ones = self.ones or torch.ones(x:size())
        self.gradInput = self.ones
        return self.ones
      end
      model:insert(nn[wrapper](constant), 3)
      local expected = select(2, model(input, input)):clone()
      assert.all_close(expected, select(2, model(input, input)))
    end)
  end

  it("keeps the zeros that are the gradients of masks and labels", function()
    local function copy()
      return nn.MulConstant(1)
    end
    local x, ones = torch.randn(2, 3, 4), torch.ones(2, 3)
    for _, layer in ipairs({ gt.nn.TransformerBlock(4, 2), gt.nn.LinearCrossEntropy(4, 5) }) do
      local model = nn.Sequential():add(nn.ParallelTable():add(copy()):add(copy())):add(layer)
      for _ = 1, 2 do
        local gradOutput = gt.shareBuffers(model):forward({ x, ones }):clone()
        assert.all_close(ones * 0, model:backward({ x, ones }, gradOutput)[2])
      end
    end
  end)

  it("keeps the loss of a layer whose backward has to score again", function()
    local input = { torch.randn(3, 4):cuda(), torch.ones(3):cuda() }
    local model = gt.shareBuffers(nn.Sequential():add(gt.nn.LinearCrossEntropy(4, 5)):cuda())
    model:evaluate()
    local loss, expected = model:forward(input)[1], model:backward(input, 1)[1]:clone()
    assert.all_close(expected, model:backward(input, 1)[1])
    assert.equal(loss, model.output[1])
  end)
end)
