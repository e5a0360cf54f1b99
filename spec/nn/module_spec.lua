local gt = require("gt")
local harness = require("spec.nn.harness")
local support = require("spec.support")
local cudnn = require("cudnn")

local function mlp()
  return nn.Sequential():add(nn.Linear(2, 3)):add(nn.Tanh()):add(nn.Linear(3, 2))
end

local function tied()
  local left = nn.Linear(2, 2)
  return nn.Sequential():add(left):add(left:clone("weight", "bias", "gradWeight", "gradBias"))
end

local x = harness.values(4, 2)

describe("getParameters", function()
  for _, target in ipairs(support.targets()) do
    it("packs the tensors in order, with their values, on " .. target.name, function()
      local model = mlp():type(target.type)
      local weight, before = model:get(3).weight, model:get(3).weight:clone()
      local parameters, gradients = model:getParameters()
      assert.same({ 17, 17 }, { parameters:nElement(), gradients:nElement() })
      assert.all_close(before:view(6), parameters:narrow(1, 10, 6))
      parameters:copy(torch.range(1, 17))
      assert.all_close({ { 10, 11, 12 }, { 13, 14, 15 } }, weight)
      assert.is_true(parameters:isSetTo((model:getParameters())))
      assert.is_true(parameters:narrow(1, 10, 8):isSetTo((model:get(3):getParameters())))
    end)
  end

  it("counts shared weights once, and leaves out what a storage holds besides", function()
    assert.equal(6, tied():getParameters():nElement())
    local model = mlp()
    model:getParameters():copy(torch.range(1, 17))
    model:get(1):noBias()
    assert.all_close({ 1, 2, 3, 4, 5, 6, 10, 11, 12, 13, 14, 15, 16, 17 }, (model:getParameters()))
    assert.equal(0, nn.Tanh():getParameters():nElement())
  end)

  it("stays on the model's device, and refuses a model on two", function()
    local model = cutorch.withDevice(2, function()
      return mlp():cuda()
    end)
    assert.equal(2, model:getParameters():getDevice())
    assert.error_matches(function()
      model:add(nn.Linear(2, 2):cuda()):getParameters()
    end, "on device 2 and number 5 on device 1")
  end)

  it("refuses weights shared without their gradients, and changes nothing", function()
    local left = nn.Linear(2, 2)
    assert.error_matches(function()
      nn.Sequential():add(left):add(left:clone("weight")):getParameters()
    end, "must share gradWeight and gradBias too")
    assert.equal(4, #left.weight:storage())
  end)

  it("refuses a parameter with gaps, which would not line up with its gradient", function()
    local layer = nn.Linear(2, 2)
    layer.bias = torch.ones(2, 2):select(2, 1)
    assert.error_matches(function()
      layer:getParameters()
    end, "parameter 2 or its gradient is a view with gaps")
  end)

  it("is reported when optimised after a conversion of the model, not of a copy", function()
    local model = nn.Linear(2, 2)
    local parameters, gradients = model:getParameters()
    local function train()
      optim.sgd(function()
        return 0, gradients
      end, parameters)
    end
    local shallow = {}
    for key, value in pairs(model) do
      shallow[key] = value
    end
    torch.setmetatable(shallow, "nn.Linear"):float()
    model:double()
    train()
    model:cuda()
    assert.error_matches(train, "sgd: these parameters .* no longer belong to their model")
  end)
end)

describe("a module", function()
  it("clones deeply, keeping what was shared inside it", function()
    local model = tied()
    model.loop = model
    local clone = model:clone()
    clone:get(1).weight:fill(5)
    assert.all_close({ { 5, 5 }, { 5, 5 } }, clone:get(2).weight)
    assert.is_true(model:get(1).weight:max() < 1)
    assert.is_true(clone.loop == clone and clone.output == clone:get(2).output)
    assert.equal("nn.Sequential", torch.type(clone))
  end)

  it("clones onto the current device, unless it shares", function()
    local layer = nn.Linear(2, 2):cuda()
    cutorch.withDevice(2, function()
      assert.equal(2, layer:clone().weight:getDevice())
      assert.equal(1, layer:clone("weight", "bias").gradWeight:getDevice())
    end)
  end)

  it("converts with its sharing, and keeps indices whole in 16 bits", function()
    local model = tied()
    model.order = torch.LongTensor({ 4097 })
    model:cudaHalf()
    assert.equal("torch.CudaHalfTensor", model:type())
    assert.is_true(model:get(1).weight:isSetTo(model:get(2).weight))
    assert.same({ "torch.CudaLongTensor", 4097 }, { model.order:type(), model.order[1] })
  end)

  it("makes its buffers where its input is", function()
    local model = nn.Sequential():add(nn.SpatialBatchNormalization(2)):add(nn.Dropout())
    model:add(nn.SpatialMaxPooling(2, 2)):add(nn.View(2)):add(nn.Linear(2, 3))
    local criterion, labels = nn.CrossEntropyCriterion():cuda(), torch.LongTensor({ 1, 3 })
    local input = cutorch.withDevice(2, function()
      model:cuda()
      return torch.randn(2, 2, 2, 2):cuda()
    end)
    local _, gradOutput = criterion(model:forward(input), labels)
    assert.equal(2, model:backward(input, gradOutput):getDevice())
    assert.equal(1, cutorch.getDevice())
  end)

  it("drops every activation in clearState, but not the caller's tensors", function()
    local model =
      nn.Sequential():add(nn.Identity()):add(nn.SpatialBatchNormalization(2, 1, 1, false))
    model:add(nn.Dropout()):add(nn.SpatialMaxPooling(1, 1))
    model:add(nn.ConcatTable():add(nn.ReLU()):add(nn.Identity())):add(nn.CAddTable())
    local input = torch.randn(2, 2, 3, 3)
    model(input, input:clone())
    model:clearState():apply(function(module)
      for name, value in pairs(module) do
        local kept = torch.isTensor(value) and value:storage()
          or type(value) == "table" and value[1]
        assert.is_true(not kept or name == "modules" or name:find("^running") ~= nil, name)
      end
    end)
    assert.equal(36, input:nElement())
    assert.equal(36, model:forward(input):nElement())
  end)

  it("skips the gradient of its input when gradInput is nil", function()
    local full = mlp()
    local lean = full:clone()
    lean:get(1).gradInput = nil
    full(x, x)
    assert.is_nil((select(2, lean(x, x))))
    assert.all_close(full:get(1).gradWeight, lean:get(1).gradWeight)
  end)

  it("gives the same step by backward, by two passes and by backwardUpdate", function()
    local joint = mlp()
    local apart, direct = joint:clone(), joint:clone()
    joint(x, x)
    joint:updateParameters(0.1)
    apart:forward(x)
    apart:updateGradInput(x, x)
    apart:accGradParameters(x, x)
    apart:updateParameters(0.1)
    direct:forward(x)
    direct:backwardUpdate(x, x, 0.1)
    harness.allClose(joint:parameters(), (apart:parameters()), 1e-12)
    harness.allClose(joint:parameters(), (direct:parameters()), 1e-12)
    joint:zeroGradParameters()
    assert.equal(0, joint:get(3).gradBias:norm())
  end)

  it("draws Torch7's initial weights from a seed", function()
    torch.manualSeed(11)
    assert.all_close({ 0.259731, 0.492229 }, nn.Linear(3, 2).bias, 1e-6)
    torch.manualSeed(11)
    assert.all_close({ 0.312404, -0.287925 }, nn.SpatialConvolution(2, 2, 2, 2).bias, 1e-6)
    torch.manualSeed(11)
    assert.all_close({ 0.159588, 0.340639, 1.46732 }, nn.LookupTable(3, 3).weight[1], 1e-5)
  end)
end)

describe("a container", function()
  it("finds, replaces, inserts and removes modules", function()
    local inner = mlp()
    local model = nn.Sequential():add(inner):add(nn.Tanh())
    local found, containers = model:findModules("nn.Tanh")
    assert.is_true(#found == 2 and containers[1] == inner and containers[2] == model)
    model:replace(function(module)
      return torch.type(module) == "nn.Tanh" and nn.Sigmoid() or module
    end)
    assert.equal(2, #model:findModules("nn.Sigmoid"))
    inner:remove(1)
    inner:insert(nn.Dropout(0.25), 2)
    model:evaluate()
    assert.same({ 3, 6, false }, { #inner, #model:listModules(), inner:get(2).train })
    assert.equal(
      "nn.Sequential {\n  [input -> (1) -> (2) -> (3) -> output]\n  (1): nn.Sigmoid\n"
        .. "  (2): nn.Dropout(0.250000)\n  (3): nn.Linear(3 -> 2)\n}",
      tostring(inner)
    )
  end)

  it("launches once, when the outermost backward returns, even after an error", function()
    local model, input = nn.Sequential():add(mlp()):add(mlp()):cuda(), x:cuda()
    model:forward(input)
    assert.has_error(function()
      model:backward(input, input:narrow(1, 1, 3))
    end)
    model(input, input)
    model:forward(input)
    gt.flush()
    local before = gt.counts().segments
    model:backward(input, input)
    assert.equal(before + 1, gt.counts().segments)
  end)

  it("allocates nothing in a step once it has run", function()
    local model = nn.Sequential():add(nn.SpatialConvolution(1, 2, 1, 1))
    model:add(nn.ConcatTable():add(nn.SpatialBatchNormalization(2)):add(nn.Identity()))
    model:add(nn.CAddTable(true)):add(nn.ReLU(true)):add(nn.SpatialMaxPooling(2, 2))
    model:add(nn.View(2)):add(nn.Dropout()):add(nn.Linear(2, 3))
    local criterion, input = nn.CrossEntropyCriterion(), torch.randn(2, 1, 2, 2)
    local labels, used = torch.LongTensor({ 1, 2 }), { 0, 0, 0 }
    collectgarbage("stop")
    for i = 1, 3 do
      criterion:forward(model:forward(input), labels)
      model:backward(input, criterion:backward(model.output, labels))
      used[i] = collectgarbage("count")
    end
    collectgarbage("restart")
    assert.equal(used[2], used[3])
  end)
end)

describe("cudnn", function()
  it("converts layers both ways without changing a result", function()
    local model = nn.Sequential():add(nn.SpatialConvolutionMM(2, 3, 2, 2)):add(nn.ReLU())
    model:add(nn.SpatialAveragePooling(2, 2)):add(nn.Tanh()):add(nn.View(3))
    local input = torch.randn(2, 2, 3, 3)
    local expected = model:forward(input):clone()
    local function names()
      local list = {}
      for i, module in ipairs(model.modules) do
        list[i] = torch.type(module):match("^%l+")
      end
      return table.concat(list, " ")
    end
    cudnn.convert(model, cudnn, function(module)
      return torch.type(module) == "nn.Tanh"
    end)
    assert.equal("cudnn cudnn cudnn nn nn", names())
    assert.equal(model:get(1), model:get(1):setMode(1, 1, 1))
    assert.all_close(expected, model:forward(input))
    assert.all_close(expected, cudnn.convert(model, nn):forward(input))
    assert.equal("nn nn nn nn nn", names())
    cudnn.convert({ -- as a script's criterion that holds a network
      replace = function(_, change)
        model:replace(change)
      end,
    })
    assert.matches("^cudnn cudnn cudnn cudnn", names())
  end)

  it("has a version, and times plans until benchmark is turned off", function()
    local setting = require("gtrun.core").setting
    assert.is_true(cudnn.version >= 9000 and cudnn.benchmark)
    for _, on in ipairs({ false, true }) do
      cudnn.benchmark = on
      assert.same({ on, on }, { cudnn.benchmark, setting("tune") })
    end
  end)
end)
