-- Self-attention over a batch x positions x width input. Its modules are the layer that makes
-- queries, keys and values, the layer that mixes the heads, and perhaps an nn.Dropout.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local kernels = require("gtrun.base.kernels")
local layers, nn, torch = require("gt.nn"), require("nn"), require("torch")
local rules = require("gt.nn.options")
local scratch = require("nn.internal.scratch")
local sequence = require("gt.nn.sequence")

---@class gt.nn.AttentionOptions
---@field causal? boolean a position sees only itself and earlier ones; false by default
---@field rotary? boolean|number turn queries and keys, with this base or 10000
---@field bias? boolean true by default
---@field dropout? number on the output

---@class gt.nn.MultiHeadAttention : gt.nn.Composite
---@field width integer
---@field heads integer
---@field causal boolean
---@field rotaryBase? number
local Attention, parent = torch.class("gt.nn.MultiHeadAttention", "gt.nn.Composite", layers)

Attention.outputLayer = 2

---@param width integer
---@param heads integer
---@param options? gt.nn.AttentionOptions
function Attention:__init(width, heads, options)
  parent.__init(self)
  options = fields.options("options", options, rules.attention)
  self.width, self.heads = check.size("width", width), check.size("heads", heads)
  if self.width % self.heads ~= 0 then
    errors.raise("a width of %d does not divide into %d heads", self.width, self.heads)
  end
  self.causal = options.causal
  if options.rotary then
    self.rotaryBase = options.rotary == true and 10000 or options.rotary
    if self.width // self.heads % 2 ~= 0 then
      errors.raise("rotary needs heads of an even size, got %d", self.width // self.heads)
    end
  end
  self:add(layers.Linear(self.width, 3 * self.width, options.bias))
  self:add(layers.Linear(self.width, self.width, options.bias))
  if options.dropout ~= 0 then
    self:add(nn.Dropout(options.dropout))
  end
end

---@param capacity? integer nil frees the keys and values
function Attention:setCache(capacity)
  sequence.setCache(self, capacity)
  if self._scratch and not capacity then
    self._scratch.cache = nil
  end
end

---@param self gt.nn.MultiHeadAttention
---@param packed torch.Tensor
---@param back boolean
local function turn(self, packed, back)
  if self.rotaryBase then
    kernels.rotary(
      packed,
      self.width // self.heads,
      2 * self.width,
      self.past or 0,
      self.rotaryBase,
      back
    )
  end
end

---@param input torch.Tensor
---@return torch.Tensor output
function Attention:updateOutput(input)
  sequence.check(input, self.width)
  local first = self.modules[1]
  local qkv = first:updateOutput(input)
  if self.rotaryBase and first.updateOutput ~= layers.Linear.updateOutput then
    qkv = scratch.like(self, "turned", qkv):resizeAs(qkv):copy(qkv) -- it may need its output
  end
  turn(self, qkv, false)
  local mixed = scratch.like(self, "mixed", qkv)
  self._scratch.qkv = qkv
  if self.past then
    local cache = scratch.like(self, "cache", qkv)
    self._scratch.logSums = nil
    if self.past == 0 then
      scratch.resize(cache, { qkv:size(1), self.capacity, 2 * self.width }, qkv)
    elseif cache:dim() == 0 then
      errors.raise("the cache was cleared; call gt.nn.setCache to start again")
    end
    kernels.attention(mixed, nil, qkv, cache, self.heads, self.causal, self.past)
  else
    kernels.attention(mixed, scratch.wide(self, "logSums", qkv), qkv, nil, self.heads, self.causal)
  end
  sequence.advance(self, input)
  self.output = self:forwardChain(2, #self.modules, mixed)
  return self.output
end

---@param pass gt.nn.Pass
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param factor? number
---@return torch.Tensor gradInput
function Attention:retrace(pass, input, gradOutput, factor)
  sequence.checkUncached(self)
  local saved = self._scratch
  check.forwarded(saved and saved.logSums)
  local gradMixed = self:retraceChain(2, #self.modules, pass, saved.mixed, gradOutput, factor)
  local gradQkv = scratch.like(self, "gradQkv", saved.qkv)
  if self.propagates[pass] then
    kernels.attention_grad(
      gradQkv,
      saved.logSums,
      saved.qkv,
      saved.mixed,
      gradMixed,
      self.heads,
      self.causal
    )
    turn(self, gradQkv, true)
  end
  return self:retraceChain(1, 1, pass, input, gradQkv, factor)
end

return Attention
