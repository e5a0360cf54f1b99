-- Muon (Jordan et al., 2024): momentum whose step for each matrix is made nearly orthogonal.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local flat = require("gtrun.base.flat")
local flush = require("gtrun.core").flush
local kernels = require("gtrun.base.kernels")
local precision = require("gtrun.base.precision")
local step = require("optim.step")
local torch = require("torch")

-- Of the polynomial that each Newton-Schulz step applies to the singular values.
local LINEAR, CUBIC, QUINTIC = 3.4445, -4.7750, 2.0315
-- Matrices of one shape go through those steps together, up to this many elements.
local BATCH_ELEMENTS = 1 << 26

---@class optim.MuonConfig
---@field learningRate? number 1e-3 by default
---@field learningRateDecay? number the rate is divided by 1 + steps * this
---@field weightDecay? number 0.1 by default; a step shrinks the matrices by this times the rate
---@field momentum? number 0.95 by default
---@field nesterov? boolean true by default
---@field steps? integer of Newton-Schulz; 5 by default
---@field epsilon? number the least norm that a step is divided by; 1e-7 by default
---@field adjust? "shape"|"adamw" a matrix's step is scaled by sqrt(max(1, rows / columns)), which is
---the default; or by 0.2 sqrt(max(rows, columns)), with which AdamW's rates carry over
---@field matrices? torch.Tensor[] the model's own tensors, after `getParameters`; one of more
---dimensions counts as its first by the others. By default the weights of the model that `x` came
---from, without its embeddings and its last layer; or `x` itself if it is a matrix
---@field adamw? table for all other parameters: `learningRate` (by default Muon's), `weightDecay` (0),
---`beta1` (0.9), `beta2` (0.999) and `epsilon` (1e-8)

local SHARE = fields.kind("a number from 0 and below 1", function(value)
  return type(value) == "number" and value >= 0 and value < 1
end)
local STATE = { fields.kind("anything", type), optional = true } -- the config may be the state too
local RULES = {
  learningRate = { fields.amount, 1e-3 },
  learningRateDecay = { fields.amount, 0 },
  weightDecay = { fields.amount, 0.1 },
  momentum = { SHARE, 0.95 },
  nesterov = { fields.flag, true },
  steps = { fields.whole(1), 5 },
  epsilon = { fields.positive, 1e-7 },
  adjust = { fields.oneOf("shape", "adamw"), "shape" },
  matrices = { fields.table, optional = true },
  adamw = { fields.table, {} },
  t = STATE,
  m = STATE,
  v = STATE,
  master = STATE,
}
local ADAMW = {
  learningRate = { fields.amount, optional = true },
  weightDecay = { fields.amount, 0 },
  beta1 = { SHARE, 0.9 },
  beta2 = { SHARE, 0.999 },
  epsilon = { fields.amount, 1e-8 },
}

---@param model nn.Module
---@return torch.Tensor[] matrices with one for each part of a layer that holds several
local function hiddenMatrices(model)
  local naming, matrices, excluded = require("nn.internal.naming"), {}, {}
  local entries = naming.all(model)
  for _, entry in ipairs(entries) do
    local isOutput = entry.module == entries[#entries].module and not entry.name:find("lora_")
    if
      isOutput
      or torch.type(entry.module):find("Embedding$")
      or torch.isTypeOf(entry.module, "nn.LookupTable")
    then
      excluded[naming.memoryOf(entry.tensor)] = true
    end
  end
  for _, entry in ipairs(entries) do
    local tensor, memory = entry.tensor, naming.memoryOf(entry.tensor)
    if entry.gradient and tensor:dim() > 1 and not excluded[memory] then
      matrices[#matrices + 1] = tensor:isContiguous() and tensor or tensor:t()
      excluded[memory] = true
    end
  end
  return matrices
end

---A stretch of x, counted from 1.
---@alias optim.Stretch { first: integer, count: integer }

---@class optim.MuonPlan
---@field given? torch.Tensor[] a copy of the config's list
---@field batches { rows: integer, columns: integer, [integer]: optim.Stretch }[]
---@field others optim.Stretch[]
---@field otherCount integer
---@field buffers table<string, torch.Tensor>

---@param x torch.Tensor
---@param matrices torch.Tensor[]
---@return optim.MuonPlan
local function makePlan(x, matrices)
  local plan, stretches, open = { batches = {}, others = {}, otherCount = 0, buffers = {} }, {}, {}
  for i, matrix in ipairs(matrices) do
    local inX = torch.isTensor(matrix) and matrix:dim() > 1 and matrix:storage() == x:storage()
    local first = inX and matrix:isContiguous() and matrix:storageOffset() - x:storageOffset() + 1
    if not first or first < 1 or first + matrix:nElement() - 1 > x:nElement() then
      local message = "muon: entry %d of matrices (%s) is no matrix within the flat parameters; list "
        .. "a model's own tensors, after getParameters()"
      errors.raise(message, i, errors.describe(matrix))
    end
    local rows, count = matrix:size(1), matrix:nElement()
    local shape = rows .. "x" .. count // rows
    if not open[shape] or #open[shape] * count >= BATCH_ELEMENTS then
      open[shape] = { rows = rows, columns = count // rows }
      table.insert(plan.batches, open[shape])
    end
    stretches[i] = { first = first, count = count }
    table.insert(open[shape], stretches[i])
  end
  table.sort(stretches, function(a, b)
    return a.first < b.first
  end)
  local at = 1
  stretches[#stretches + 1] = { first = x:nElement() + 1, count = 0 }
  for _, stretch in ipairs(stretches) do
    if stretch.first < at then
      errors.raise("muon: two of the matrices overlap")
    elseif stretch.first > at then
      table.insert(plan.others, { first = at, count = stretch.first - at })
      plan.otherCount = plan.otherCount + stretch.first - at
    end
    at = stretch.first + stretch.count
  end
  return plan
end

---@type table<torch.Tensor, optim.MuonPlan> by parameters
local plans = setmetatable({}, { __mode = "k" })

---@param x torch.Tensor
---@param given? torch.Tensor[]
---@return optim.MuonPlan
local function planFor(x, given)
  local plan = plans[x]
  local same = plan and #(given or {}) == #(plan.given or {}) and not given == not plan.given
  for i, matrix in ipairs(same and given or {}) do
    same = same and rawequal(matrix, plan.given[i])
  end
  if not same then
    local model = flat.modelOf(x)
    if not (x:isContiguous() and (given or model or x:dim() > 1)) then
      local message = "muon: expected a matrix, a model's getParameters(), or a vector with the "
        .. "option matrices, got %s"
      errors.raise(message, errors.describe(x))
    end
    plan = makePlan(x, given or model and hiddenMatrices(model) or { x })
    plans[x], plan.given = plan, given and table.move(given, 1, #given, 1, {})
  end
  return plan
end

---@param tensor? torch.Tensor
---@param stretch optim.Stretch
---@return any part nil if the tensor is
local function part(tensor, stretch)
  return tensor and tensor:view(-1):narrow(1, stretch.first, stretch.count)
end

---@param plan optim.MuonPlan
---@param name string
---@param class string
---@param x torch.Tensor on whose device it goes
---@param ... integer sizes
---@return torch.Tensor
local function buffer(plan, name, class, x, ...)
  plan.buffers[name] = plan.buffers[name]
    or torch.getmetatable(class).new():resizeAs(x:view(-1):narrow(1, 1, 1))
  return plan.buffers[name]:resize(...)
end

---Brings the singular values of each matrix near 1. On a GPU that is done in bfloat16.
---@param plan optim.MuonPlan
---@param stack torch.Tensor count x rows x columns, each of norm 1 at most; is overwritten
---@param steps integer
---@return torch.Tensor stack or another like it
local function orthogonalize(plan, stack, steps)
  local count, rows, columns = stack:size(1), stack:size(2), stack:size(3)
  local side, class = math.min(rows, columns), stack:type()
  local gram, factor =
    buffer(plan, "gram", class, stack, count, side, side),
    buffer(plan, "factor", class, stack, count, side, side)
  local next = buffer(plan, "next", class, stack, count, rows, columns)
  for _ = 1, steps do
    local turned = stack:transpose(2, 3)
    gram:bmm(rows <= columns and stack or turned, rows <= columns and turned or stack)
    factor:baddbmm(CUBIC, gram, QUINTIC, gram, gram)
    next:baddbmm(
      LINEAR,
      stack,
      1,
      rows <= columns and factor or stack,
      rows <= columns and stack or factor
    )
    stack, next = next, stack
  end
  return stack
end

---@param plan optim.MuonPlan
---@param settings table
---@param flats table<string, torch.Tensor> x, gradient, m and perhaps master
---@param rate number
---@param lossScale number
local function stepMatrices(plan, settings, flats, rate, lossScale)
  local x, wide, beta = flats.x, flats.m:type(), settings.momentum
  local class = wide == "torch.CudaTensor" and "torch.CudaBFloat16Tensor" or wide
  for _, batch in ipairs(plan.batches) do
    local rows, columns = batch.rows, batch.columns
    local directions = buffer(plan, "directions", wide, x, #batch, rows * columns)
    for i, stretch in ipairs(batch) do
      local m = part(flats.m, stretch)
      local fresh = directions[i]:copy(part(flats.gradient, stretch)):mul((1 - beta) / lossScale)
      m:mul(beta):add(fresh)
      if settings.nesterov then
        fresh:add(beta, m)
      else
        fresh:copy(m)
      end
    end
    local norms = buffer(plan, "norms", wide, x, #batch, 1):norm(directions, 2, 2)
    directions:cdiv(norms:cmax(settings.epsilon):expandAs(directions))
    local stack = buffer(plan, "stack", class, x, #batch, rows, columns):copy(directions)
    stack = orthogonalize(plan, stack, settings.steps)
    local scale = settings.adjust == "adamw" and 0.2 * math.sqrt(math.max(rows, columns))
      or math.sqrt(math.max(1, rows / columns))
    for i, stretch in ipairs(batch) do
      local direction = buffer(plan, "direction", x:type(), x, stretch.count):copy(stack[i])
      -- stylua: ignore
      kernels.update(
        part(x, stretch), direction, part(flats.master, stretch), nil, nil, nil, nil, step.SGD,
        step.DECAY, rate * scale, settings.weightDecay / scale, 0, 0, 0, 0, 0, 1
      )
    end
  end
end

---@param plan optim.MuonPlan
---@param adam table
---@param flats table<string, torch.Tensor> also v, which covers only these parameters
---@param rate number
---@param lossScale number
---@param t integer the number of this step
local function stepOthers(plan, adam, flats, rate, lossScale, t)
  local correction, at = math.sqrt(1 - adam.beta2 ^ t), 1
  for _, stretch in ipairs(plan.others) do
    -- stylua: ignore
    kernels.update(
      part(flats.x, stretch), part(flats.gradient, stretch), part(flats.master, stretch),
      part(flats.m, stretch), flats.v:narrow(1, at, stretch.count), nil, nil, step.ADAMW, 0,
      rate * correction / (1 - adam.beta1 ^ t), rate * adam.weightDecay, adam.beta1, adam.beta2,
      adam.epsilon * correction, 1 - adam.beta1, 1 - adam.beta2, lossScale
    )
    at = at + stretch.count
  end
end

---A step of Muon for a model's hidden matrices, with PyTorch's formula and defaults, and one of AdamW
---for its other parameters.
---@param objective optim.Objective
---@param x torch.Tensor updated in place
---@param config? optim.MuonConfig
---@param state? table config by default
---@param lossScale? number from a gt.LossScaler
---@return torch.Tensor x
---@return number[] losses the one before the step
local function muon(objective, x, config, state, lossScale)
  config = config or {}
  state = state or config --[[@as table]]
  local settings = fields.options("muon", config, RULES)
  local adam, t = fields.options("muon: adamw", settings.adamw, ADAMW), (state.t or 0) + 1
  step.checkParameters("muon", x)
  local plan = planFor(x, settings.matrices)

  local loss, gradient = step.evaluate("muon", objective, x)
  local flats = { x = x, gradient = gradient:contiguous(), master = step.master(state, x) }
  flats.m = step.buffer(state, "m", x)
  flats.v = plan.otherCount > 0
      and step.buffer(state, "v", part(x, { first = 1, count = plan.otherCount }))
    or nil
  stepMatrices(plan, settings, flats, step.rate(settings, t - 1), lossScale or 1)
  adam.learningRate, adam.learningRateDecay =
    adam.learningRate or settings.learningRate, settings.learningRateDecay
  stepOthers(plan, adam, flats, step.rate(adam, t - 1), lossScale or 1, t)
  state.t = t
  flush()
  return x, { loss }
end

precision.takesScale[muon] = true
return muon
