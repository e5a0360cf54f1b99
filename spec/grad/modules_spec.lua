local gt = require("gt")
local numeric = require("spec.grad.numeric")
local support = require("spec.support")
require("nngraph")

-- Compares the gradients of a loss, for its input and for the module's parameters, with central
-- differences. Several calls, since later ones reuse buffers and copies.
local function checkWith(module, loss, x, tolerance)
  local weights, gradWeights = module:getParameters()
  local traced = gt.trace(loss)
  local expected = numeric.gradients(function()
    return traced(x)[1]
  end, { x, weights:dim() > 0 and weights or nil })
  local gradient = gt.grad(loss)
  for _ = 1, 3 do
    gradWeights:fill(1)
    assert.all_close(expected[1], (gradient(x)), tolerance or 1e-6)
    if expected[2] then
      assert.all_close(expected[2] + 1, gradWeights, tolerance or 1e-6)
    end
  end
end

local Doubler = torch.class("GradSpecDoubler", "nn.Module", {})

function Doubler:__init()
  nn.Module.__init(self)
  self.weight, self.gradWeight, self.calls = torch.Tensor({ 2 }), torch.zeros(1), 0
end

function Doubler:updateOutput(input)
  self.calls, self.sines = self.calls + 1, torch.sin(input)
  return self.output:mul(self.sines, self.weight[1])
end

function Doubler:updateGradInput(input, gradOutput)
  return self.gradInput:cos(input):cmul(gradOutput):mul(self.weight[1])
end

function Doubler:accGradParameters(_, gradOutput, scale)
  self.gradWeight:add(scale * self.sines:dot(gradOutput))
end

local function mlp()
  return nn.Sequential():add(nn.Linear(3, 4)):add(nn.Tanh()):add(nn.Linear(4, 3))
end

describe("a module inside gt.grad", function()
  before_each(function()
    torch.manualSeed(1)
  end)

  it("is differentiable however often it runs, and whatever is done to its output", function()
    local net = mlp():add(nn.Sigmoid())
    checkWith(net, function(x)
      local h = net:forward(x):mul(2)
      return numeric.weighted(net:forward(net:forward(h) + h):cmul(net:get(1):forward(x):sum(2)))
    end, torch.randn(2, 3))
  end)

  it("may overwrite its input and gradOutput", function()
    local net = nn.Sequential():add(nn.ReLU(true)):add(nn.Linear(3, 3)):add(nn.ReLU(true))
    checkWith(net, function(x)
      local h = torch.sin(x)
      return numeric.weighted(net:forward(h) + torch.cmul(h, h) + net:forward(x))
    end, torch.randn(2, 3))
  end)

  it("takes and gives tables, as a graph does", function()
    local a, b = nn.Identity()(), nn.Identity()()
    local graph = nn.gModule(
      { a, b },
      { nn.CMulTable()({ nn.Linear(3, 3)(a), b }), nn.Tanh()(b), nn.Exp()(a) }
    )
    checkWith(graph, function(x)
      local first = graph:forward({ x, x })
      return numeric.weighted(graph:forward({ first[1], first[2] })[1])
    end, torch.randn(2, 3))
  end)

  it("may be a script's own, with a state", function()
    local doubler = Doubler.new()
    local net = nn.Sequential():add(doubler):add(nn.Linear(3, 3))
    local function loss(x)
      return numeric.weighted(net:forward(doubler:forward(net:forward(x))))
    end
    checkWith(net, loss, torch.randn(2, 3))
    doubler.calls = 0
    gt.grad(loss)(torch.randn(2, 3))
    assert.equal(3, doubler.calls)
  end)

  it("keeps each call's dropout mask, and follows evaluate", function()
    local dropout = nn.Dropout(0.5)
    local gradient = gt.grad(function(x)
      local y = dropout:forward(x) + dropout:forward(x) * 10
      return y:sum(), y
    end)
    local gradients, _, y = gradient(torch.ones(50))
    assert.all_close(y, gradients)
    dropout:evaluate()
    assert.all_close(torch.Tensor(50):fill(11), (gradient(torch.ones(50))))
  end)

  it("shows the traced result as its output, and a plain one afterwards", function()
    local net, criterion = mlp(), nn.AbsCriterion()
    checkWith(net, function(x)
      net:forward(x)
      criterion:forward(net.output, torch.zeros(2, 3))
      return criterion.output * 2
    end, torch.randn(2, 3))
    assert.equal("number", type(criterion.output))
    assert.all_close(net.output, torch.deserialize(torch.serialize(net)).output)
  end)

  it("works with any criterion, as often as it is called", function()
    local labels, targets = torch.LongTensor({ 3, 1 }), torch.rand(2, 3)
    for criterion, target in pairs({
      [nn.CrossEntropyCriterion(torch.rand(3))] = labels,
      [nn.ClassNLLCriterion()] = labels,
      [nn.MSECriterion()] = targets,
      [nn.BCECriterion()] = targets,
      [nn.MultiMarginCriterion()] = labels,
      [nn.MultiCriterion():add(nn.CrossEntropyCriterion(), 2)] = labels,
    }) do
      checkWith(nn.Identity(), function(x)
        return criterion:forward(torch.sigmoid(x), target)
          * criterion:forward(gt.softmax(x), target)
      end, torch.randn(2, 3))
    end
  end)

  it("gives a criterion's target its gradient", function()
    for _, criterion in ipairs({
      nn.MSECriterion(),
      nn.SmoothL1Criterion(),
      nn.AbsCriterion(),
      nn.BCECriterion(),
    }) do
      checkWith(nn.Identity(), function(x)
        return criterion:forward(torch.sigmoid(x), torch.cos(x):pow(2))
      end, torch.randn(2, 3))
    end
  end)

  local function penalised(critic)
    local slope = gt.grad(function(x)
      return critic:forward(x):sum()
    end)
    return function(x)
      return numeric.weighted(critic:forward(x)) + slope(x):pow(2):sum()
    end
  end

  it("has a second derivative if it is bundled, as a gradient penalty needs", function()
    local images = nn.Sequential()
      :add(nn.SpatialConvolution(1, 2, 2, 2))
      :add(nn.SpatialBatchNormalization(2))
      :add(nn.LeakyReLU(0.2, true))
      :add(nn.SpatialMaxPooling(2, 2, 1, 1))
      :add(nn.SpatialFullConvolution(2, 1, 2, 2))
      :add(nn.SoftPlus())
      :add(nn.SpatialAveragePooling(2, 2, 1, 1))
      :add(nn.View(4))
      :add(gt.nn.LayerNorm(4))
      :add(nn.Linear(4, 2))
      :add(nn.LogSoftMax())
    checkWith(images, penalised(images), torch.randn(2, 1, 4, 4), 1e-4)
    local residual = nn.Sequential()
      :add(nn.ConcatTable():add(mlp()):add(nn.Identity()))
      :add(nn.CAddTable())
      :add(gt.nn.Function(function(x, w)
        return torch.sin(x + w)
      end, torch.randn(3)))
    checkWith(residual, penalised(residual), torch.randn(2, 3), 1e-5)
    local block = mlp()
    local repeated = nn.Sequential():add(block):add(block)
    gt.grad(function(x)
      return gt.grad(function(z)
        return repeated:forward(z):sum()
      end)(x):norm()
    end)(torch.randn(2, 3))
    checkWith(repeated, penalised(repeated), torch.randn(2, 3), 1e-5)
  end)

  it("has a second derivative before it has ever run", function()
    local net, x = nn.Sequential(), torch.randn(4, 1, 2, 2)
    net:add(nn.SpatialFullConvolution(1, 2, 2, 2)):add(nn.SpatialBatchNormalization(2))
    local penalty = gt.grad(function(points)
      return numeric.weighted((gt.grad(function(z)
        return numeric.weighted(net:forward(z))
      end)(points)))
    end)
    local first = penalty(x)
    net:forward(x)
    assert.all_close(penalty(x), first, 1e-12)
  end)

  it("refuses its parameters as the first argument, whose gradient would be 0", function()
    local net = mlp()
    local gradient = gt.grad(function(_, x)
      return net:forward(x):sum()
    end)
    for _, parameters in ipairs({ (net:getParameters()), { net:get(3).bias } }) do
      assert.error_matches(function()
        gradient(parameters, torch.ones(3))
      end, "holds parameters of nn.Sequential")
    end
  end)

  -- stylua: ignore
  it("raises where a gradient would be lost", function()
    local function refuses(pattern, f)
      assert.matches("modules_spec.lua:%d+: .*" .. pattern, (select(2, pcall(gt.grad(f), torch.randn(2, 3)))))
    end
    local net, first = mlp(), mlp()
    first:get(1).gradInput = nil
    refuses("GradSpecDoubler has no second derivative", penalised(Doubler.new()))
    refuses("nn.GradientReversal has no second derivative", penalised(nn.GradientReversal()))
    local pooling = nn.SpatialMaxPooling(1, 1)
    local unpooled = nn.Sequential():add(nn.View(1, 2, 3)):add(pooling):add(nn.SpatialMaxUnpooling(pooling))
    refuses("nn.SpatialMaxUnpooling has no second derivative", penalised(unpooled))
    refuses("must not change", function(x) return net:forward(x):sum() + net:get(1).bias:zero():sum() end)
    refuses("written to a parameter", function(x) net:get(3).bias:copy(x[1]) return net:forward(x):sum() end)
    refuses("its class's forward", function(x) return net:updateOutput(x):sum() end)
    refuses("inside a module is not traced",
      function(x) return net:forward(x):sum() + net:get(2).output:sum() end)
    refuses("must give the gradient of its input", function(x) return first:forward(x):sum() end)
  end)

  it("is recomputed with the same draws, and counts its batch once", function()
    local function run(wrap)
      torch.manualSeed(2)
      local net = mlp():add(nn.BatchNormalization(3)):add(nn.Dropout(0.5))
      local block = wrap(function(x)
        return gt.dropout(net:forward(torch.exp(x)):tanh(), 0.25):pow(2)
      end)
      local gradients = gt.grad(function(x)
        return numeric.weighted(block(block(x)))
      end)(torch.randn(4, 3))
      return torch.cat({
        gradients:view(-1),
        select(2, net:getParameters()),
        net:get(4).running_mean,
        torch.rand(2),
      })
    end
    assert.all_close(run(assert), run(gt.recompute), 1e-12)
  end)
end)

describe("gt.nn.Function", function()
  local function gated()
    return gt.nn.Function(function(x, p)
      return torch.cmul(torch.sigmoid(x * p.w + p.b), p.inner:forward(x))
    end, { w = torch.randn(3, 3), b = torch.randn(3), inner = nn.Linear(3, 3) })
  end

  local function gradientsOf(model, x, gradOutput, how)
    local _, gradWeights = model:getParameters()
    gradWeights:zero()
    model:forward(x)
    how(model, x, gradOutput)
    return model.gradInput:double():clone(), gradWeights:double():clone()
  end

  local function backward(model, x, gradOutput)
    model:backward(x, gradOutput)
  end

  it("has the Jacobians of its forward", function()
    local module, x = gated(), torch.randn(2, 3)
    assert.is_true(nn.Jacobian.testJacobian(module, x) < 1e-6)
    local weights, gradWeights = module:getParameters()
    assert.equal(24, weights:nElement())
    assert.is_true(nn.Jacobian.testJacobianParameters(module, x, weights, gradWeights) < 1e-6)
  end)

  it("gives the same in one pass or two, in any container, used twice", function()
    local layer, x, gradOutput = gated(), torch.randn(2, 3), torch.randn(2, 3)
    local model = nn.Sequential():add(layer):add(nn.ReLU(true)):add(layer)
    local gradInput, gradWeights = gradientsOf(model, x, gradOutput, backward)
    local weights = model:getParameters()
    local expected = numeric.gradients(function()
      return model:forward(x):dot(gradOutput)
    end, { x, weights })
    assert.all_close(expected[1], gradInput, 1e-6)
    assert.all_close(expected[2], gradWeights, 1e-6)
    local _, halved = gradientsOf(model, x, gradOutput, function()
      model:updateGradInput(x, gradOutput)
      model:accGradParameters(x, gradOutput, 0.5)
    end)
    assert.all_close(gradWeights / 2, halved, 1e-12)
  end)

  it("takes and gives tables, and runs inside gt.grad", function()
    local module = gt.nn.Function(function(input, scale)
      return { torch.cmul(input[1], scale), sum = input[1] + input[2] }
    end, torch.randn(3))
    checkWith(module, function(x)
      local output = module:forward({ x, torch.exp(x) })
      return numeric.weighted(module:forward({ output.sum, output[1] }).sum:pow(2))
        + output[1]:sum()
    end, torch.randn(2, 3))
  end)

  for _, target in ipairs(support.targets()) do
    it("converts, and trains with optim, on " .. target.name, function()
      torch.manualSeed(1)
      local model, x, gradOutput = gated(), torch.randn(4, 3), torch.randn(4, 3)
      local gradInput, gradWeights = gradientsOf(model, x, gradOutput, backward)
      x, gradOutput = target.tensor(x), target.tensor(gradOutput)
      local actual = { gradientsOf(model:type(target.type), x, gradOutput, backward) }
      assert.all_close(gradInput, actual[1], 4 * target.tolerance)
      assert.all_close(gradWeights, actual[2], 4 * target.tolerance)
      local weights, gradients = model:getParameters()
      local criterion, config, losses =
        nn.MSECriterion():type(target.type), { learningRate = 0.05 }, {}
      for step = 1, 15 do
        optim.adam(function()
          model:zeroGradParameters()
          losses[step] = criterion:forward(model:forward(x), gradOutput)
          model:backward(x, criterion:backward(model.output, gradOutput))
          return losses[step], gradients
        end, weights, config)
      end
      assert.is_true(losses[15] < 0.8 * losses[1])
    end)
  end

  it("names its parameters, and lets them be frozen", function()
    local model = nn.Sequential():add(gated())
    assert.equal(model:get(1).weights.w, model:namedParameters()["1.weights.w"])
    model:freeze("weights%.w")
    assert.equal(15, model:getParameters():nElement())
  end)

  it("resumes from a checkpoint", function()
    local file, x = os.tmpname(), torch.randn(2, 3)
    finally(function()
      os.remove(file)
    end)
    local saved, fresh = { model = gated() }, { model = gated() }
    local weights = fresh.model:getParameters()
    saved.model:forward(x)
    gt.checkpoint.save(file, saved)
    gt.checkpoint.resume(file, fresh)
    assert.all_close(saved.model.output, fresh.model:forward(x))
    assert.all_close((saved.model:getParameters()), weights)
  end)

  it("is cloned, shared and saved", function()
    local model, x = gated(), torch.randn(2, 3)
    local output = model:forward(x):clone()
    local shared = model:clone("weight", "bias")
    assert.all_close(output, torch.deserialize(torch.serialize(model)):forward(x))
    model.weights.b:add(1)
    assert.all_close(model:forward(x), shared:forward(x))
  end)
end)
