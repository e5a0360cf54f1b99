-- A decoder-only transformer, by default GPT-2's smallest. Its modules are the body, an
-- nn.Sequential from token ids to features, and the head, a gt.nn.LinearCrossEntropy.

local check = require("nn.internal.check")
local drawing = require("gt.nn.drawing")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local layers, nn, torch = require("gt.nn"), require("nn"), require("torch")
local rules = require("gt.nn.options")

local Block, Embedding = require("gt.nn.TransformerBlock"), require("gt.nn.Embedding")

local ipairs, type = ipairs, type

---@class gt.nn.GPTOptions : gt.nn.BlockOptions
---@field vocabulary? integer
---@field context? integer the most positions
---@field width? integer
---@field heads? integer
---@field depth? integer blocks
---@field tied? boolean the head's weights are the embedding's
---@field init? boolean false leaves the weights zero, for a caller that loads its own

local DEVIATION = 0.02

---@class gt.nn.GPT : gt.nn.Composite
---@field config table<string, any> every option
local GPT, parent = torch.class("gt.nn.GPT", "gt.nn.Composite", layers)

GPT.delegatesBackward = true

---@param config table<string, any>
---@return nn.Sequential body
---@return gt.nn.LinearCrossEntropy head
local function build(config)
  local each = fields.pick("options", config, rules.block)
  each.causal = true
  local _ <close> = drawing.suspend()
  local embedding = layers.Embedding(config.vocabulary, config.width)
  local body = nn.Sequential():add(embedding)
  if not config.rotary then
    body:add(layers.PositionEmbedding(config.context, config.width))
  end
  if config.dropout ~= 0 then
    body:add(nn.Dropout(config.dropout))
  end
  for _ = 1, config.depth do
    body:add(layers.TransformerBlock(config.width, config.heads, each))
  end
  body:add(Block.newNorm(config.width, each))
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

---@param input any
---@return torch.Tensor tokens
---@return torch.Tensor? targets
local function split(input)
  local tokens, targets = input, nil
  if type(input) == "table" then
    check.pair("input", input)
    tokens, targets = input[1], input[2]
  end
  if not (torch.isTensor(tokens) and tokens:dim() == 2) then
    errors.raise("expected batch x positions of token ids, got %s", errors.describe(tokens))
  end
  return tokens, targets
end

---@param input torch.Tensor|torch.Tensor[] tokens, or {tokens, targets}
---@return torch.Tensor output the logits; or the mean loss, as one float on the device
function GPT:updateOutput(input)
  local tokens, targets = split(input)
  local features = self.modules[1]:updateOutput(tokens)
  self.output = self.modules[2]:updateOutput(targets and { features, targets } or features)
  return self.output
end

---@param pass gt.nn.Pass
---@param input torch.Tensor|torch.Tensor[]
---@param gradOutput any
---@param factor? number
---@return any gradInput zeros
function GPT:retrace(pass, input, gradOutput, factor)
  local tokens, targets = split(input)
  local features = self.modules[1].output
  local inner =
    self:retraceChain(2, 2, pass, targets and { features, targets } or features, gradOutput, factor)
  if not inner then -- the head's gradInput is nil, so only the head learns
    return nil
  end
  local zeros = self:retraceChain(1, 1, pass, tokens, targets and inner[1] or inner, factor)
  return targets and { zeros, inner[2] } or zeros
end

GPT.generate = require("gt.nn.generate")

return GPT
