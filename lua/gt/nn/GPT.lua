-- A decoder-only transformer, by default GPT-2's smallest. Its modules are the body, an
-- `nn.Sequential` from token ids to features, and the head, a `gt.nn.LinearCrossEntropy`.

local drawing = require("gt.nn.drawing")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local lastForward = require("gt.nn.lastForward")
local layers, nn, torch = require("gt.nn"), require("nn"), require("torch")
local rules = require("gt.nn.options")
local sequence = require("gt.nn.sequence")

local Block, Embedding = require("gt.nn.TransformerBlock"), require("gt.nn.Embedding")

local ipairs, type = ipairs, type

---@class gt.nn.GPTOptions : gt.nn.BlockOptions
---@field vocabulary? integer how many tokens there are; 50257 by default
---@field context? integer the most positions; 1024 by default
---@field width? integer features of each position; 768 by default
---@field heads? integer of attention; 12 by default
---@field depth? integer blocks; 12 by default
---@field window? integer|(integer|false)[] of every block's attention, or of each
---@field tied? boolean the head's weights are the embedding's; true by default
---@field init? boolean false leaves the weights zero, for a caller that loads its own
---@field causal? nil is not an option here, as attention always is
---@field cross? nil is not an option here

local DEVIATION = 0.02
local PARTS = { "tokens", "targets", "mask", "positions" }

---Its input is `tokens`, batch x positions of ids from 1, or a table of
---`tokens`, `targets`, `mask` and `positions`, in that order or by name, each of that shape. The mask
---is 0 at padding, which no position then attends to; give padding a target of -100 to leave it out of
---the loss. Positions count from 1, by default along each row.
---@class gt.nn.GPT : gt.nn.Composite
---@field config table<string, any> every option
---@field generation? gt.nn.GenerateOptions defaults for `generate`
local GPT, parent = torch.class("gt.nn.GPT", "gt.nn.Composite", layers)

GPT.delegatesBackward = true

---@param config table<string, any>
---@return nn.Sequential body
---@return gt.nn.LinearCrossEntropy head
local function build(config)
  local each, windows = {}, type(config.window) == "table" and config.window
  for name in pairs(rules.block) do
    each[name] = config[name]
  end
  each.causal = true
  if windows and #windows ~= config.depth then
    errors.raise("expected a window for each of %d blocks, got %d", config.depth, #windows)
  end
  local _ <close> = drawing.suspend()
  local embedding = layers.Embedding(config.vocabulary, config.width)
  local body = nn.Sequential():add(embedding)
  if not config.rotary then
    body:add(layers.PositionEmbedding(config.context, config.width))
  end
  if config.dropout ~= 0 then
    body:add(nn.Dropout(config.dropout))
  end
  for i = 1, config.depth do
    if windows then
      each.window = windows[i]
    end
    body:add(layers.TransformerBlock(config.width, config.heads, each))
  end
  if not config.postNorm then
    body:add(Block.newNorm(config.width, each))
  end
  local head =
    layers.LinearCrossEntropy(config.width, config.tied and 1 or config.vocabulary, false)
  if config.tied then
    head.weight, head.gradWeight = embedding.weight, embedding.gradWeight
  end
  return body, head
end

---@param options? gt.nn.GPTOptions
function GPT:__init(options)
  parent.__init(self)
  local config = fields.options("options", options, rules.gpt)
  self.config, self.modules = config, { build(config) }
  if config.init then
    self:reset()
  end
end

---As in GPT-2, the layers that add to the residual stream start smaller in a deeper model.
---@param deviation? number 0.02 by default
function GPT:reset(deviation)
  local body, head = self.modules[1], self.modules[2]
  deviation = deviation or DEVIATION
  do
    local _ <close> = drawing.suspend()
    body:reset()
  end
  local divisors = {}
  body:apply(function(module)
    if module.outputLayer then
      divisors[module:get(module.outputLayer)] = math.sqrt(2 * self.config.depth)
    elseif torch.isTypeOf(module, "gt.nn.Linear") then
      module.weight:normal(0, deviation / (divisors[module] or 1))
    elseif module.reset == Embedding.reset then
      module:reset(deviation)
    end
  end)
  if not self.config.tied then
    head.weight:normal(0, deviation)
  end
end

---Lists tied weights once.
---@return torch.Tensor[] parameters
---@return torch.Tensor[] gradParameters
function GPT:parameters()
  local parameters, gradients = parent.parameters(self)
  for _, list in ipairs({ parameters, gradients }) do
    if #list > 1 and rawequal(list[#list], list[1]) then
      list[#list] = nil
    end
  end
  return parameters, gradients
end

---Steps tied weights once.
---@param rate number
function GPT:updateParameters(rate)
  local body, head = self.modules[1], self.modules[2]
  body:updateParameters(rate)
  if not rawequal(head.weight, (body:parameters() or {})[1]) then
    head:updateParameters(rate)
  end
end

---@param input torch.Tensor|table
---@return torch.Tensor output the logits; or with targets the mean loss, as one float on the device
function GPT:updateOutput(input)
  lastForward.note(self, input)
  local parts = sequence.unpack(input, PARTS)
  if not (torch.isTensor(parts.tokens) and parts.tokens:dim() == 2) then
    errors.raise("expected batch x positions of token ids, got %s", errors.describe(parts.tokens))
  end
  local _ <close> = sequence.enter(parts)
  local features = self:forwardChain(1, 1, parts.tokens)
  self.output = self:forwardChain(2, 2, parts.targets and { features, parts.targets } or features)
  return self.output
end

---Tokens have no gradient, so the pass leaves out the frozen blocks that the body starts with.
---@private
---@param pass gt.nn.Pass
---@param tokens torch.Tensor
---@param gradOutput torch.Tensor
---@param factor? number
---@return torch.Tensor zeros
function GPT:retraceBody(pass, tokens, gradOutput, factor)
  local inner = self.modules[1].modules
  local first = inner and inner[1].frozen and require("nn.internal.freezing").firstLearning(inner)
  if not (first and (first > #inner or torch.isTypeOf(inner[first - 1], Block))) then
    return self:retraceChain(1, 1, pass, tokens, gradOutput, factor)
  end
  local body = { modules = inner, propagates = self.propagates }
  self.retraceChain(body, first, #inner, pass, inner[first - 1].output, gradOutput, factor)
  return inner[1]:updateGradInput(tokens)
end

---@param pass gt.nn.Pass
---@param input torch.Tensor|table
---@param gradOutput any
---@param factor? number
---@return any gradInput zeros
function GPT:retrace(pass, input, gradOutput, factor)
  local parts = sequence.unpack(input, PARTS)
  local features, targets = self.modules[1].output, parts.targets
  local inner =
    self:retraceChain(2, 2, pass, targets and { features, targets } or features, gradOutput, factor)
  if not inner then -- the head's gradInput is nil, so only the head learns
    return nil
  end
  local _ <close> = sequence.enter(parts) -- for a module that runs its forward again
  local zeros = self:retraceBody(pass, parts.tokens, targets and inner[1] or inner, factor)
  return sequence.pack(self, input, PARTS, { tokens = zeros, targets = targets and inner[2] })
end

---The logits of only the last position, which spares the head the others. No backward may follow.
---@param tokens torch.Tensor batch x positions
---@return torch.Tensor logits batch x vocabulary
function GPT:predict(tokens)
  lastForward.note(self, false)
  return self:forwardChain(2, 2, self:forwardChain(1, 1, tokens):select(2, tokens:size(2)))
end

---`gt.nn.GPT:generate(prompts [, options])` Continues texts, as `gt.nn.generate` does.
GPT.generate = require("gt.nn.generate")

return GPT
