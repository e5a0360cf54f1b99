-- What 16-bit tensors could lose: small steps, long sums, large ids, and saturated values.

require("cunn")
require("optim")
local gt = require("gt")
local support = require("spec.support")

local TARGETS = {}
for _, target in ipairs(support.targets()) do
  TARGETS[#TARGETS + 1] = (target.kind == "Half" or target.kind == "BFloat16") and target or nil
end

local function repeated(count, value)
  local list = {}
  for i = 1, count do
    list[i] = value
  end
  return list
end

for _, target in ipairs(TARGETS) do
  local tensor = target.tensor

  describe("small steps on the parameters of a " .. target.name, function()
    local STEPS, RATE = 128, 2 ^ -13 -- each is half of what half could show, at most
    local function moves(how, step)
      it("add up " .. how, function()
        local model = nn.Sequential():add(nn.Linear(1, 1)):add(nn.Add(1)):type(target.type)
        local parameters, gradients = model:getParameters()
        parameters:fill(1)
        for i = 1, STEPS do
          step(model, parameters, function()
            return 0, gradients:fill(1)
          end, i)
        end
        assert.all_close(repeated(3, 1 - STEPS * RATE), parameters, 1e-3)
      end)
    end

    for _, method in ipairs({ "sgd", "adam", "adagrad", "asgd" }) do
      moves("under an inline config of " .. method, function(_, parameters, objective)
        optim[method](objective, parameters:view(-1), { learningRate = RATE, eta0 = RATE })
      end)
    end
    moves("under updateParameters", function(model, _, objective)
      objective()
      model:updateParameters(RATE)
    end)
    moves("under backwardUpdate", function(model)
      model:forward(tensor({ 1 }))
      model:backwardUpdate(tensor({ 1 }), tensor({ 1 }), RATE)
    end)
    moves("under a script's own update", function(_, parameters, objective)
      parameters:add(-RATE, (select(2, objective())))
    end)
    moves("when the ways take turns", function(model, parameters, objective, i)
      if i % 2 == 0 then
        return optim.sgd(objective, parameters, { learningRate = RATE })
      end
      objective()
      model:updateParameters(RATE)
    end)

    it("go on from a state's master, and from what a script writes", function()
      local x, state = tensor({ 1, 1 }), { master = torch.FloatTensor({ 1 + 2 ^ -12, 1 }) }
      x[2] = 3
      optim.sgd(function()
        return 0, tensor({ 0, 0 })
      end, x, state)
      assert.same({ 1 + 2 ^ -12, 3 }, state.master:totable())
    end)
  end)

  describe("long sums in a " .. target.name, function()
    it("of one id's gradients leave out only the padding", function()
      local lookup, ids = nn.LookupTable(3, 2, 1):type(target.type), torch.LongTensor(8192):fill(2)
      ids:narrow(1, 1, 4096):fill(1)
      lookup:zeroGradParameters()
      lookup:backward(ids, lookup:forward(ids):clone():fill(1))
      assert.same({ { 0, 0 }, { 4096, 4096 }, { 0, 0 } }, lookup.gradWeight:totable())
    end)

    it("by indexAdd are right along any dimension", function()
      local sums = tensor(2, 2, 3):fill(1)
      sums:indexAdd(2, torch.LongTensor(4095):fill(2), tensor(2, 4095, 3):fill(1))
      assert.same(repeated(2, { { 1, 1, 1 }, { 4096, 4096, 4096 } }), sums:totable())
    end)

    it("of the gradients of many backward passes are right, step after step", function()
      local model = nn.Sequential():add(nn.SpatialConvolution(1, 1, 1, 1))
      model:add(nn.View(1)):add(nn.Linear(1, 1)):add(nn.CMul(1)):type(target.type)
      local parameters, gradients = model:getParameters()
      parameters:fill(1)
      local input, gradOutput = tensor(1, 1, 1):fill(1), tensor({ 1.125 })
      model:forward(input)
      for _, count in ipairs({ 1024, 512 }) do
        model:zeroGradParameters()
        for _ = 1, count do
          model:backward(input, gradOutput)
        end
        assert.all_close(torch.Tensor({ 1, 1, 2, 1, 3 }) * 1.125 * count, gradients, 5e-3)
      end
    end)

    it("of many inputs or branches are right", function()
      local one, fan = tensor({ 1 }), nn.ConcatTable()
      for _ = 1, 512 do
        fan:add(nn.Identity())
      end
      local model = nn.Sequential():add(fan):add(nn.CAddTable()):type(target.type)
      assert.same({ 512, 512 }, { model:forward(one)[1], model:backward(one, one)[1] })
    end)

    it("of powers do not overflow or vanish in nn.SpatialLPPooling", function()
      for _, value in ipairs({ 320, 2 ^ -14 }) do
        local layer, input = nn.SpatialLPPooling(1, 2, 2, 2):type(target.type), tensor(1, 2, 2)
        assert.equal(2 * value, layer:forward(input:fill(value)):sum())
        assert.equal(2, layer:backward(input, tensor(1, 1, 1):fill(1)):sum())
      end
    end)
  end)

  describe("ids in a " .. target.name, function()
    local CLASSES = 3000
    local id, scores = tensor({ 301 }), tensor(1, CLASSES):zero()
    for name, use in pairs({
      ClassNLLCriterion = { scores, id },
      CrossEntropyCriterion = { scores, id },
      MultiMarginCriterion = { scores, id },
      MultiLabelMarginCriterion = { scores, scores },
      OneHot = { id, size = { CLASSES } },
      LookupTable = { id, size = { CLASSES, 1 } },
      Index = { { scores[1], id }, size = { 1 } },
    }) do
      it("are refused by nn." .. name .. " if the type cannot count the classes", function()
        local layer = nn[name](table.unpack(use.size or {})):type(target.type)
        assert.error_matches(function()
          layer:forward(table.unpack(use))
        end, "LongTensor")
      end)
    end

    it("are refused by optim.ConfusionMatrix likewise", function()
      assert.error_matches(function()
        optim.ConfusionMatrix(2049):batchAdd(id, id)
      end, "exactly only up to")
    end)
  end)

  it(
    "a saturated sigmoid leaves nn.BCECriterion's gradients finite in a " .. target.name,
    function()
      local model = nn.Sequential():add(nn.Linear(1, 1)):add(nn.Sigmoid()):type(target.type)
      local parameters, gradients = model:getParameters()
      local criterion = nn.BCECriterion():type(target.type)
      parameters:fill(1)
      for _, logit in ipairs({ 8, 40, -15, -40 }) do
        local x, y = tensor({ { logit }, { 0 } }), tensor({ { logit > 0 and 0 or 1 }, { 1 } })
        local loss = criterion:forward(model:forward(x), y)
        model:backward(x, criterion:backward(model.output, y))
        assert.is_true(math.abs(loss + gradients:sum()) < math.huge)
      end
    end
  )

  it("a softmax that has saturated leaves nn.Log's gradient finite in a " .. target.name, function()
    local logs = nn.Sequential():add(nn.SoftMax()):add(nn.Log())
    local criterion = nn.ModuleCriterion(nn.ClassNLLCriterion(), logs):type(target.type)
    local logits = tensor({ { 0, 12, -30 } }):repeatTensor(256, 1)
    local _, gradient = criterion(logits, torch.LongTensor(256):fill(1))
    assert.all_close({ -1, 1, 0 }, gradient[1] * 256, 2e-2)
  end)

  it("an infinite term with no weight adds nothing to a loss in a " .. target.name, function()
    local huge = math.huge
    for _, case in ipairs({
      { nn.ClassNLLCriterion(torch.Tensor({ 0, 1 })), { { -huge, 0 }, { 0, -1 } }, { 1, 2 } },
      { nn.HingeEmbeddingCriterion(), { huge, 2 }, { -1, 1 } },
      {
        nn.MultiLabelMarginCriterion(),
        { { -huge, 3, 1 }, { -huge, 1, 1 } },
        { { 3, 0, 0 }, { 2, 3, 0 } },
        0.5,
      },
    }) do
      assert.equal(
        case[4] or 1,
        case[1]:type(target.type):forward(tensor(case[2]), tensor(case[3]))
      )
    end
  end)

  it("a confident answer keeps its small gradient in a " .. target.name, function()
    local _, gradient = nn.CrossEntropyCriterion():type(target.type)(tensor({ 9, 0 }), 1)
    assert.near(-1, gradient[1] * math.exp(9), 2e-2)
  end)
end

it("infinite logits on the right side add nothing to nn.MultiLabelSoftMarginCriterion", function()
  local logits, targets = torch.Tensor({ -1 / 0, 1 / 0, 0 }), torch.Tensor({ 0, 1, 1 })
  local loss, gradient = nn.MultiLabelSoftMarginCriterion()(logits, targets)
  assert.near(math.log(2) / 3, loss, 1e-12)
  assert.all_close({ 0, 0, -1 / 6 }, gradient, 1e-12)
end)

it("a step that gt.LossScaler skips leaves the running statistics as they were", function()
  local norm = nn.BatchNormalization(2)
  local model = nn.Sequential():add(nn.Mul()):add(norm):cudaHalf()
  local criterion, scaler = nn.MSECriterion():cudaHalf(), gt.LossScaler({ scale = 128 })
  local parameters, gradients = model:getParameters()
  parameters:fill(4)
  local x = torch.CudaHalfTensor({ { 1, 2 }, { 3, 5 } })
  local function step(input, factor)
    local before = torch.cat(norm.running_mean, norm.running_var)
    local _, _, taken = scaler:step(optim.sgd, function()
      gradients:zero()
      model:backward(input, scaler:backward(criterion, model:forward(input), x):mul(factor))
      return 0, gradients
    end, parameters)
    return { taken, not before:equal(torch.cat(norm.running_mean, norm.running_var)) }
  end
  assert.same({ false, false }, step(x * 10000, 1))
  assert.same({ true, true }, step(x, 1))
  assert.same({ false, false }, step(x, 1 / 0))
  assert.same({ true, true }, step(x, 1))
end)

it("a criterion that is added twice gives each use its own gradient", function()
  local nll, x = nn.ClassNLLCriterion(), torch.zeros(2, 2)
  local both = nn.ParallelCriterion():add(nll):add(nll)
  local _, gradients = both({ x, x }, { torch.Tensor({ 1, 2 }), torch.Tensor({ 1, -100 }) })
  assert.same({ -0.5, -1 }, { gradients[1][1][1], gradients[2][1][1] })
end)
