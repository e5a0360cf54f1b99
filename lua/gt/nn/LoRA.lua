-- Low-rank adapters (Hu et al., 2021), and putting them into a model's linear layers.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local flat = require("gtrun.base.flat")
local freezing = require("nn.internal.freezing")
local kernels = require("gtrun.base.kernels")
local layers, nn, torch = require("gt.nn"), require("nn"), require("torch")
local naming = require("nn.internal.naming")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")

---Some outputs of the layer that have an adapter of their own. A layer that holds several of a
---pretrained model's, as attention's first does, has up to one for each.
---@class gt.nn.Adapter
---@field first integer of the layer's outputs
---@field rows integer how many
---@field row integer where they start in `up`

---A linear layer with a small learnt change: `x W' + b + scaling * dropout(x) A' B'`, where A is
---rank x inputs and B is outputs x rank. `gt.nn.addLoRA` turns layers into these.
---@class gt.nn.LoRA : gt.nn.Linear
---@field down torch.Tensor the A of each adapter, one under another
---@field up torch.Tensor likewise each B
---@field rank integer
---@field scaling number
---@field adapters gt.nn.Adapter[]
---@field dropout? nn.Dropout
---@field joined? torch.Tensor the weight, with a margin for the adapters
---@field plainClass string what the layer was
local LoRA = torch.class("gt.nn.LoRA", "gt.nn.Linear", layers)

local FIELDS = { "weight", "gradWeight", "bias", "gradBias", "down", "gradDown", "up", "gradUp" }

---@private
function LoRA.__init()
  errors.raise("gt.nn.LoRA: call gt.nn.addLoRA on a linear layer, or on a model")
end

---@return torch.Tensor[] parameters
---@return torch.Tensor[] gradParameters
function LoRA:parameters()
  return freezing.learning(self, FIELDS)
end

---Gives an adapter's matrix the name and the view that peft has for it.
---@package
---@param entry nn.Named with only its module and field so far
---@param part nn.Part
---@param first integer of the part's outputs
---@param gradient? torch.Tensor
---@return nn.Named? entry nil if that part has no adapter
function LoRA:nameAdapter(entry, part, first, gradient)
  for i, adapter in ipairs(self.adapters) do
    if adapter.first == first then
      local isDown = entry.field == "down"
      local start, count =
        isDown and (i - 1) * self.rank + 1 or adapter.row, isDown and self.rank or adapter.rows
      entry.name = naming.join(part.name, isDown and "lora_A.weight" or "lora_B.weight")
      entry.tensor = self[entry.field]:narrow(1, start, count)
      entry.gradient = gradient and gradient:narrow(1, start, count)
      return entry
    end
  end
end

---@param tensor torch.Tensor
---@return torch.Tensor matrix
local function rowsOf(tensor)
  return tensor:contiguous():view(-1, tensor:size(tensor:dim()))
end

---@param self gt.nn.LoRA
---@return boolean
local function isOneAdapter(self)
  return self.adapters[1].rows == self.weight:size(1)
end

---Goes through the adapters' places in a matrix of outputs x all their ranks, and in one like `up`.
---@param self gt.nn.LoRA
---@param spread torch.Tensor
---@param stacked torch.Tensor
---@param visit fun(inSpread: torch.Tensor, inStacked: torch.Tensor)
local function eachBlock(self, spread, stacked, visit)
  for i, adapter in ipairs(self.adapters) do
    local rows = spread:narrow(1, adapter.first, adapter.rows)
    visit(
      rows:narrow(2, (i - 1) * self.rank + 1, self.rank),
      stacked:narrow(1, adapter.row, adapter.rows)
    )
  end
end

---All the adapters' B as blocks of one matrix, so that one product serves them.
---@param self gt.nn.LoRA
---@return torch.Tensor spread outputs x all their ranks
local function spreadUp(self)
  if isOneAdapter(self) then
    return self.up
  end
  local spread = scratch.like(self, "spread", self.up)
  if spread:dim() == 0 then
    scratch.resize(spread, { self.weight:size(1), self.down:size(1) }, self.up):zero()
  end
  eachBlock(self, spread, self.up, spread.copy)
  return spread
end

-- The adapters' products are bound by memory and the layer's own by arithmetic. So in both directions
-- the adapters write the result first, and the layer's product adds to it.
--
-- Where the result is far wider than what it is made from, even that pass costs more than copying
-- the narrow side. Such a layer's weight lies in a larger matrix, `joined`, whose margin takes the
-- adapters: [x, x A'] [W, B]' is then one product, or in the other direction [g, g B] [W; A].

local WIDE_RATIO, MARGIN_MULTIPLE, FEWEST_ROWS = 4, 64, 256

---Moves the weight of a layer on a GPU into a matrix with a margin, if one side is that much wider.
---@param self gt.nn.LoRA
local function addMargin(self)
  local weight, ranks = self.weight, self.down:size(1)
  local sizes = weight:size():totable()
  local side = sizes[1] >= WIDE_RATIO * sizes[2] and 2 or sizes[2] >= WIDE_RATIO * sizes[1] and 1
  if side and weight:type():find("Cuda") and not self.shared then
    sizes[side] = sizes[side] + ranks + -ranks % MARGIN_MULTIPLE
    self.joined = scratch.resize(weight.new(), sizes, weight):zero()
    weight:set(self.joined:narrow(side, 1, weight:size(side)):copy(weight))
  end
end

---Gives the weight its own memory back, as it must have to be flattened.
---@package
function LoRA:dropMargin()
  if self.joined then
    self.weight:set(self.weight:clone())
    self.joined = nil
  end
end

---The two factors of the one product, if the margin is on that side.
---@param self gt.nn.LoRA
---@param side integer 2 in the forward pass, and 1 in the backward pass
---@param rows torch.Tensor the narrow side
---@param low torch.Tensor what the adapters make of it
---@param margin torch.Tensor their matrix that is left to multiply by
---@return torch.Tensor? both `rows` and `low` side by side; the other factor is `joined`
local function join(self, side, rows, low, margin)
  local joined, width, ranks = self.joined, rows:size(2), low:size(2)
  local usable = joined and joined:size(side) > width and rows:size(1) >= FEWEST_ROWS
  if not (usable and joined and joined:storage() == self.weight:storage()) then
    return nil
  end
  ---@cast joined torch.Tensor
  joined:narrow(side, width + 1, ranks):copy(margin)
  local both =
    scratch.resize(scratch.like(self, "both", rows), { rows:size(1), joined:size(side) }, rows)
  precision.forget(both):narrow(2, 1, width):copy(rows)
  both:narrow(2, width + 1, joined:size(side) - width):zero():narrow(2, 1, ranks):copy(low)
  return both
end

---@param input torch.Tensor
---@return torch.Tensor output
function LoRA:updateOutput(input)
  check.tensor("input", input)
  if input:dim() == 0 or input:size(input:dim()) ~= self.weight:size(2) then
    errors.raise(
      "expected %d features per row, got %s",
      self.weight:size(2),
      errors.describe(input)
    )
  end
  local dropped, low = input, scratch.like(self, "low", self.down)
  if self.dropout and self.train ~= false then
    dropped = self.dropout:updateOutput(input)
  end
  local sizes = input:size():totable()
  sizes[#sizes] = self.down:size(1)
  local rows = rowsOf(scratch.resize(low, sizes, self.down))
  rows:addmm(0, rows, self.scaling, rowsOf(dropped), self.down:t())
  self._scratch.dropped, self._scratch.spreadUp = dropped ~= input, spreadUp(self)
  local both = join(self, 2, rowsOf(input), rows, self._scratch.spreadUp)
  if both then
    sizes[#sizes] = both:size(2)
    kernels.dense(self.output, both:view(table.unpack(sizes)), self.joined, self.bias)
  else
    kernels.dense(self.output, low, self._scratch.spreadUp, self.bias)
    rowsOf(self.output):addmm(rowsOf(input), self.weight:t())
  end
  return self.output
end

---@param self gt.nn.LoRA
---@param gradOutput torch.Tensor
---@return torch.Tensor gradLow that of the input times A'
local function gradientOfLow(self, gradOutput)
  local saved = self._scratch
  check.forwarded(saved and saved.spreadUp)
  check.sameSize("gradOutput", gradOutput, self.output)
  local gradLow = scratch.like(self, "gradLow", self.down)
  kernels.dense_grad_input(gradLow, saved.low, gradOutput, saved.spreadUp, self.scaling)
  return gradLow
end

---@param self gt.nn.LoRA
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param gradLow torch.Tensor
---@return torch.Tensor? gradInput
local function propagate(self, input, gradOutput, gradLow)
  local gradInput = self.gradInput
  local both = gradInput
    and not self._scratch.dropped
    and join(self, 1, rowsOf(gradOutput), rowsOf(gradLow), self.down)
  if both then
    kernels.dense_grad_input(gradInput, rowsOf(input), both, self.joined)
    gradInput:resizeAs(input)
  elseif gradInput then
    kernels.dense_grad_input(gradInput, input, gradLow, self.down)
    if self._scratch.dropped then
      kernels.scaled_product(gradInput, gradInput, self.dropout.noise, 1 / (1 - self.dropout.p))
    end
    rowsOf(gradInput):addmm(rowsOf(gradOutput), self.weight)
  end
  return gradInput
end

---@param self gt.nn.LoRA
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param gradLow torch.Tensor
---@param scale number
local function accumulate(self, input, gradOutput, gradLow, scale)
  local saved = self._scratch
  layers.Linear.accGradParameters(self, input, gradOutput, scale)
  kernels.dense_grad_weight(
    self.gradDown,
    saved.dropped and self.dropout.output or input,
    gradLow,
    nil,
    scale
  )
  if isOneAdapter(self) then
    kernels.dense_grad_weight(self.gradUp, saved.low, gradOutput, nil, scale)
    return
  end
  local gradSpread = scratch.like(self, "gradSpread", self.up):resizeAs(saved.spreadUp)
  precision.keepTrue(gradSpread):zero()
  kernels.dense_grad_weight(gradSpread, saved.low, gradOutput, nil, scale)
  eachBlock(self, gradSpread, self.gradUp, function(block, sum)
    sum:add(block)
  end)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function LoRA:updateGradInput(input, gradOutput)
  return propagate(self, input, gradOutput, gradientOfLow(self, gradOutput))
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
function LoRA:accGradParameters(input, gradOutput, scale)
  accumulate(self, input, gradOutput, gradientOfLow(self, gradOutput), scale or 1)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param scale? number
---@return torch.Tensor? gradInput
function LoRA:backward(input, gradOutput, scale)
  if
    self.updateGradInput ~= LoRA.updateGradInput
    or self.accGradParameters ~= LoRA.accGradParameters
  then
    return nn.Module.backward(self, input, gradOutput, scale)
  end
  local gradLow = gradientOfLow(self, gradOutput)
  accumulate(self, input, gradOutput, gradLow, scale or 1)
  return propagate(self, input, gradOutput, gradLow)
end

LoRA.accUpdateGradParameters = nn.Module.sharedAccUpdateGradParameters

---The adapters are shared along with the weight, and their gradients with its gradient.
---@param other nn.Module
---@param ... string
---@return self
function LoRA:share(other, ...)
  local named = require("pl.tablex").makeset({ ... })
  nn.Module.share(self, other, table.unpack(named.weight and { "down", "up" } or {}))
  nn.Module.share(self, other, table.unpack(named.gradWeight and { "gradDown", "gradUp" } or {}))
  return nn.Module.share(self, other, ...)
end

---@return self
function LoRA:clearState()
  if self.dropout then
    self.dropout:clearState()
  end
  return layers.Linear.clearState(self)
end

---@return string
function LoRA:__tostring__()
  return ("%s, rank %d"):format(layers.Linear.__tostring__(self), self.rank)
end

---@class gt.nn.LoRAOptions
---@field rank? integer 8 by default
---@field alpha? number the change is scaled by alpha / rank; by default it is the rank
---@field dropout? number on the adapters' input; 0 by default
---@field targets? string[] Lua patterns of the layers' names, such as "q_proj"; by default all the
---linear layers of the transformer blocks or, in a model with no blocks, all linear layers

local OPTIONS = {
  rank = { fields.whole(1), 8 },
  alpha = { fields.positive, optional = true },
  dropout = require("gt.nn.options").feedForward.dropout,
  targets = { fields.list(fields.text), optional = true },
}
local PLAIN = { ["nn.Linear"] = true, ["gt.nn.Linear"] = true }

---@param model nn.Module
---@param targets? string[]
---@return { module: nn.Module, adapters: gt.nn.Adapter[] }[] chosen
local function choose(model, targets)
  local chosen, matched, inBlock = {}, {}, {}
  for _, block in ipairs(model:findModules("gt.nn.TransformerBlock")) do
    for _, module in ipairs(block:listModules()) do
      inBlock[module] = true
    end
  end
  naming.walk(model, function(module, parts)
    if torch.isTypeOf(module, LoRA) then
      errors.raise("addLoRA: the model has adapters already; merge them first")
    end
    local adapters, first, row, isPlain = {}, 1, 1, PLAIN[torch.type(module)]
    for _, part in ipairs(module.weight and parts or {}) do
      local wanted = not targets and isPlain and (inBlock[module] or not next(inBlock))
      for _, pattern in ipairs(targets or {}) do
        if part.name:find(pattern) then
          wanted = isPlain and not part.shape or wanted
          matched[pattern] = matched[pattern] or wanted
        end
      end
      local rows = part.rows or module.weight:size(1)
      adapters[#adapters + 1] = wanted and { first = first, rows = rows, row = row } or nil
      first, row = first + rows, row + (wanted and rows or 0)
    end
    chosen[#chosen + 1] = adapters[1] and { module = module, adapters = adapters }
  end)
  for _, pattern in ipairs(targets or {}) do
    if not matched[pattern] then
      errors.raise("addLoRA: the target '%s' matches the name of no plain linear layer", pattern)
    end
  end
  return chosen[1] and chosen or errors.raise("addLoRA: the model has no linear layer to adapt")
end

---@param module any a linear layer, which becomes a gt.nn.LoRA
---@param adapters gt.nn.Adapter[]
---@param options table
local function adapt(module, adapters, options)
  local weight, rank, last = module.weight, options.rank, adapters[#adapters]
  local function zeros(rows, columns)
    return scratch.resize(weight.new(), { rows, columns }, weight):zero()
  end
  local bound = 1 / math.sqrt(weight:size(2))
  module.gradDown, module.gradUp =
    zeros(#adapters * rank, weight:size(2)), zeros(last.row + last.rows - 1, rank)
  module.down, module.up = module.gradDown:clone():uniform(-bound, bound), module.gradUp:clone()
  module.rank, module.scaling, module.adapters = rank, (options.alpha or rank) / rank, adapters
  module.dropout = options.dropout > 0 and nn.Dropout(options.dropout):type(weight:type()) or nil
  module.plainClass = torch.type(module)
  torch.setmetatable(module, "gt.nn.LoRA")
  addMargin(module)
end

---@param model nn.Module
---@param chosen table<nn.Module, any>
local function checkUntied(model, chosen)
  for name, first in pairs((select(2, naming.distinct(model)))) do
    if chosen[first.module] then
      errors.raise("addLoRA: cannot adapt %s, which is tied to %s", first.name, name)
    end
  end
end

---Gives linear layers low-rank adapters, which start as no change, and freezes all else but a
---pretrained model's classifier. Call it before `getParameters`.
---@param model nn.Module is changed in place
---@param options? gt.nn.LoRAOptions
---@return nn.Module model
function layers.addLoRA(model, options)
  check.model("addLoRA", model)
  options = fields.options("addLoRA", options, OPTIONS)
  local chosen, changed = choose(model, options.targets), {}
  for _, layer in ipairs(chosen) do
    changed[layer.module] = true
  end
  checkUntied(model, changed)
  model:freeze()
  for _, layer in ipairs(chosen) do
    adapt(layer.module, layer.adapters, options)
  end
  for _, module in ipairs(model:listModules()) do
    if module.forTask and not changed[module] then
      module:unfreeze()
    end
  end
  flat.outdate(changed)
  return model
end

---Adds each adapter's change to its layer's weight, in float, and takes the adapter away. The model
---then gives the same results at its old speed. What was frozen stays so.
---@param model nn.Module is changed in place
---@return nn.Module model
function layers.mergeLoRA(model)
  check.model("mergeLoRA", model)
  local changed, merged = {}, {}
  for _, module in ipairs(model:findModules("gt.nn.LoRA")) do
    ---@cast module any
    local work, weight = {}, module.weight
    if not merged[naming.memoryOf(weight)] then -- a layer that is used twice has a tied copy
      local up, down =
        scratch.widen(work, "up", spreadUp(module)), scratch.widen(work, "down", module.down)
      weight:copy(scratch.widen(work, "sum", weight):addmm(module.scaling, up, down))
    end
    changed[module], merged[naming.memoryOf(weight)] = true, true
    module:dropMargin()
    torch.setmetatable(module, module.plainClass)
    for field in
      ("down up gradDown gradUp rank scaling adapters dropout plainClass _scratch"):gmatch("%S+")
    do
      module[field] = nil
    end
  end
  if not next(changed) then
    errors.raise("mergeLoRA: the model has no adapters")
  elseif model.origin then
    model.origin.base = nil -- a new adapter would not fit the model that was loaded
  end
  flat.outdate(changed)
  return model
end

layers.addLoRA = fields.strict("addLoRA", layers.addLoRA)
layers.mergeLoRA = fields.strict("mergeLoRA", layers.mergeLoRA)

return LoRA
