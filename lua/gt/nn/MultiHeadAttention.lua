-- Attention over a batch x positions x width input, to itself or to a second sequence.

local attending = require("gt.nn.attending")
local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local kernels = require("gtrun.base.kernels")
local keyCache = require("gt.nn.keyCache")
local lastForward = require("gt.nn.lastForward")
local layers, nn, torch = require("gt.nn"), require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local rotation = require("gt.nn.rotation")
local rules = require("gt.nn.options")
local scratch = require("nn.internal.scratch")
local sequence = require("gt.nn.sequence")
local stock = require("gtrun.base.stock")

---@class gt.nn.AttentionOptions
---@field causal? boolean a position sees only itself and earlier ones; false by default
---@field window? integer a position sees only those that are less than this far from it
---@field keyHeads? integer heads of keys and values, each shared by as many neighbouring query heads
---@field headSize? integer features of a head, up to 512; width / heads by default
---@field scale? number multiplies the products of queries and keys; 1 / sqrt(headSize) by default
---@field rotary? boolean|number|gt.nn.RotaryOptions turn queries and keys; a number is the base
---@field headNorm? boolean an RMSNorm of each head's queries and one of its keys, as in Qwen3
---@field epsilon? number of those norms; 1e-5 by default
---@field cross? boolean|integer keys and values come from a context; a number is its width
---@field bias? boolean whether the linear layers have one; true by default
---@field qkvBias? boolean overrides `bias` for queries, keys and values
---@field outputBias? boolean overrides it for the output layer
---@field attentionDropout? number on the attention probabilities
---@field dropout? number on the output

---Multi-head attention: each head gives softmax(scale * query key' + bias) value, and a linear
---layer mixes the heads.
---
---The input is `x`, batch x positions x width, or a table `{x, mask, bias}`; with `cross` it is
---`{x, context, mask, bias}`. The entries may also go by the names `input`, `context`, `mask` and
---`bias`. A mask is batch x keys, with 0 for padding. A bias expands to batch x heads x positions x
---keys, and gets its gradient. The output is shaped like `x`.
---
---Its modules are: the Linear whose rows make the queries, the keys and the values, in that order;
---the output's Linear; with `cross`, the Linear for the keys and values, which the first then lacks;
---with `headNorm`, the norms of queries and of keys; and with `dropout`, an nn.Dropout.
---@class gt.nn.MultiHeadAttention : gt.nn.Composite
---@field width integer
---@field heads integer
---@field keyHeads integer
---@field headSize integer
---@field causal boolean
---@field window integer|false
---@field scale number|false
---@field attentionDropout number
---@field headNorm boolean
---@field contextWidth? integer
---@field rotary? table see gt.nn.rotation
local Attention, parent = torch.class("gt.nn.MultiHeadAttention", "gt.nn.Composite", layers)

local INPUT, OUTPUT, CONTEXT = 1, 2, 3 -- places in `modules`

Attention.outputLayer = OUTPUT -- any dropout aside
local SELF_PARTS, CROSS_PARTS = { "input", "mask", "bias" }, { "input", "context", "mask", "bias" }

Attention.outputLayer = OUTPUT

---@param self gt.nn.MultiHeadAttention
---@param options table
local function configure(self, options)
  if not options.headSize and self.width % self.heads ~= 0 then
    errors.raise("a width of %d does not divide into %d heads", self.width, self.heads)
  end
  self.headSize = options.headSize or self.width // self.heads
  self.keyHeads = options.keyHeads or self.heads
  if self.heads % self.keyHeads ~= 0 then
    errors.raise("%d heads cannot share %d key heads evenly", self.heads, self.keyHeads)
  elseif options.cross and (options.causal or options.window or options.rotary) then
    errors.raise("causal, window and rotary need one sequence, and cross attends to another")
  end
  self.causal, self.window, self.scale = options.causal, options.window, options.scale
  self.attentionDropout, self.headNorm = options.attentionDropout, options.headNorm
  self.contextWidth = options.cross == true and self.width or options.cross or nil
  self.rotary = options.rotary and rotation.settings(options.rotary, self.headSize) or nil
end

---@param width integer
---@param heads integer
---@param options? gt.nn.AttentionOptions
function Attention:__init(width, heads, options)
  parent.__init(self)
  options = fields.options("options", options, rules.attention)
  self.width, self.heads = check.size("width", width), check.size("heads", heads)
  configure(self, options)
  local queries, keysAndValues = self.heads * self.headSize, 2 * self.keyHeads * self.headSize
  local qkvBias = rules.bias(options, "qkvBias")
  self:add(layers.Linear(self.width, queries + (options.cross and 0 or keysAndValues), qkvBias))
  self:add(layers.Linear(queries, self.width, rules.bias(options, "outputBias")))
  if options.cross then
    self:add(layers.Linear(self.contextWidth, keysAndValues, qkvBias))
  end
  for _ = 1, options.headNorm and 2 or 0 do
    self:add(layers.RMSNorm(self.headSize, options.epsilon))
  end
  if options.dropout ~= 0 then
    self:add(nn.Dropout(options.dropout))
  end
end

---Reads a saved layer. One from gtrun 0.1 has a `rotaryBase`, and lacks the options that came later.
---@param file torch.File
---@nodoc
function Attention:read(file)
  for name, value in pairs(file:readObject()) do
    self[name] = value
  end
  if not self.headSize then
    local options = { causal = self.causal, rotary = self.rotaryBase }
    configure(self, fields.options("options", options, rules.attention))
    self.rotaryBase, self._scratch = nil, nil
    self:setCache(self.capacity)
  end
end

---@param capacity? integer nil frees the keys and values
---@param counter? table
---@nodoc
function Attention:setCache(capacity, counter)
  if not self.contextWidth then
    sequence.setCache(self, capacity, counter)
  end
  if not capacity then
    keyCache.free(self)
  end
end

---@param self gt.nn.MultiHeadAttention
---@return integer place that of the queries' norm, which the keys' follows
---@return integer after that of the first module that follows the output's Linear in running order
local function placesOf(self)
  local norms = self.contextWidth and CONTEXT + 1 or CONTEXT
  return norms, self.headNorm and norms + 2 or norms
end

---Views of batch x positions x heads x features.
---@class gt.nn.Heads
---@field query torch.Tensor
---@field key torch.Tensor
---@field value torch.Tensor
---@field packed? torch.Tensor all three, where they lie side by side
---@field rawQuery? torch.Tensor before its norm
---@field rawKey? torch.Tensor

---@param own torch.Tensor shaped like the first Linear's output
---@param self gt.nn.MultiHeadAttention
---@param other? torch.Tensor and like that of the context's
---@return gt.nn.Heads
local function split(own, self, other)
  local heads, keyHeads, size = self.heads, self.keyHeads, self.headSize
  own = own:unfold(3, size, size)
  other = other and other:unfold(3, size, size)
  local first = other and 1 or heads + 1
  return {
    query = own:narrow(3, 1, heads),
    key = (other or own):narrow(3, first, keyHeads),
    value = (other or own):narrow(3, first + keyHeads, keyHeads),
    packed = not (other or self.headNorm) and own or nil,
  }
end

---@param heads torch.Tensor contiguous
---@return torch.Tensor view with all the heads of a position as one row
local function merge(heads)
  return heads:view(heads:size(1), heads:size(2), -1)
end

---Turns queries and keys in place, or their gradients back.
---@param self gt.nn.MultiHeadAttention
---@param heads gt.nn.Heads
---@param positions? torch.Tensor
---@param back boolean
local function turn(self, heads, positions, back)
  if not self.rotary then
    return
  end
  local frequencies, gain = rotation.frequencies(self.rotary, heads.query), self.rotary.gain
  if heads.packed then
    kernels.rotary(heads.packed, self.heads + self.keyHeads, frequencies, positions, gain, back)
  else
    kernels.rotary(heads.query, self.heads, frequencies, positions, gain, back)
    kernels.rotary(heads.key, self.keyHeads, frequencies, positions, gain, back)
  end
end

---Runs one of the modules whose output is then turned in place.
---@param self gt.nn.MultiHeadAttention
---@param place integer
---@param input torch.Tensor
---@return torch.Tensor output a copy, if the module is one that may need its own again
local function runBeforeTurning(self, place, input)
  local output, module = self:forwardChain(place, place, input), self.modules[place]
  if
    self.rotary and (module.modules or not stock.runs(module, "updateOutput", "updateGradInput"))
  then
    return scratch.like(self, "turned" .. place, output):resizeAs(output):copy(output)
  end
  return output
end

---@param self gt.nn.MultiHeadAttention
---@param parts table<string, torch.Tensor>
---@return gt.nn.Heads heads not yet turned
local function project(self, parts)
  local own, other = runBeforeTurning(self, INPUT, parts.input), nil
  if self.contextWidth then
    check.tensor("the context", parts.context)
    sequence.check(parts.context, self.contextWidth)
    other = self:forwardChain(CONTEXT, CONTEXT, parts.context)
  elseif not self.headNorm then
    return scratch.views(self, "split", own, split)
  end
  local heads = split(own, self, other)
  if self.headNorm then
    local norms = placesOf(self)
    heads.rawQuery, heads.query = heads.query, runBeforeTurning(self, norms, heads.query)
    heads.rawKey, heads.key = heads.key, runBeforeTurning(self, norms + 1, heads.key)
  end
  return heads
end

---@param self gt.nn.MultiHeadAttention
---@param parts table<string, torch.Tensor>
---@param heads gt.nn.Heads
---@param mixed torch.Tensor gets the result
local function attend(self, parts, heads, mixed)
  local own, query = self._scratch, heads.query
  local mask = parts.mask or not self.contextWidth and sequence.mask(self, query) or nil
  local positions = self.rotary and sequence.positions(self, query)
  local dropout = self.train ~= false and self.attentionDropout or 0
  if self.past then
    local used = keyCache.append(self, heads, mask, positions)
    if self.past > 0 then
      return keyCache.attend(self, mixed, query, dropout, used)
    end
  else
    turn(self, heads, positions, false)
  end
  local options = { causal = self.causal, window = self.window, scale = self.scale }
  options.dropout, options.mask, options.bias = dropout, mask, parts.bias
  own.saved = attending.forward(mixed, query, heads.key, heads.value, options, own.saved)
  own.heads, own.positions = not self.past and heads or nil, positions
end

---@param input torch.Tensor|table
---@return torch.Tensor output batch x positions x width
function Attention:updateOutput(input)
  lastForward.note(self, input)
  local parts = sequence.unpack(input, self.contextWidth and CROSS_PARTS or SELF_PARTS)
  local x = parts.input
  sequence.check(x, self.width)
  sequence.checkRoom(self, x)
  if parts.bias and self.past then
    errors.raise("a bias cannot go through a cache; call gt.nn.setCache(model, nil) first")
  end
  local heads = project(self, parts)
  local mixed = scratch.like(self, "mixed", heads.query)
  self._scratch.heads = nil
  attend(self, parts, heads, mixed)
  sequence.advance(self, x)
  local output = self:forwardChain(OUTPUT, OUTPUT, scratch.views(self, "merged", mixed, merge))
  self.output = self:forwardChain(select(2, placesOf(self)), #self.modules, output)
  return self.output
end

---@param self gt.nn.MultiHeadAttention
---@param pass gt.nn.Pass
---@param name string
---@param rows torch.Tensor
---@param heads integer
---@return torch.Tensor buffer for the gradient of that many heads at each of the rows' positions
local function gradientFor(self, pass, name, rows, heads)
  local sizes = { rows:size(1), rows:size(2), heads * self.headSize }
  local buffer = scratch.resize(scratch.like(self, name, rows), sizes, rows)
  return self.propagates[pass] and precision.forget(buffer) or buffer
end

---@param pass gt.nn.Pass
---@param input torch.Tensor|table
---@param gradOutput torch.Tensor
---@param factor? number
---@return any gradInput
function Attention:retrace(pass, input, gradOutput, factor)
  sequence.checkUncached(self)
  local own, names = self._scratch, self.contextWidth and CROSS_PARTS or SELF_PARTS
  check.forwarded(own and own.heads)
  local parts, heads, mixed = sequence.unpack(input, names), own.heads, own.mixed
  local norms, after = placesOf(self)
  gradOutput =
    self:retraceChain(after, #self.modules, pass, self.modules[OUTPUT].output, gradOutput, factor)
  local merged = scratch.views(self, "merged", mixed, merge)
  local gradMixed = self:retraceChain(OUTPUT, OUTPUT, pass, merged, gradOutput, factor)

  local gradOther = parts.context
    and gradientFor(self, pass, "gradKv", heads.key, 2 * self.keyHeads)
  local gradOwn =
    gradientFor(self, pass, "gradQkv", mixed, self.heads + (gradOther and 0 or 2 * self.keyHeads))
  local projected = split(gradOwn, self, gradOther)
  local grad = not self.headNorm and projected
    or {
      query = scratch.like(self, "gradQuery", mixed),
      key = scratch.like(self, "gradKey", mixed),
      value = projected.value,
    }
  local gradients = { bias = parts.bias and scratch.like(self, "gradBias", parts.bias) }
  if self.propagates[pass] then
    attending.backward(
      own.saved,
      grad.query,
      grad.key,
      grad.value,
      heads.query,
      heads.key,
      heads.value,
      mixed,
      gradMixed:unfold(3, self.headSize, self.headSize),
      gradients.bias
    )
    turn(self, grad, own.positions, true)
  end
  if self.headNorm then
    local gradQuery = self:retraceChain(norms, norms, pass, heads.rawQuery, grad.query, factor)
    local gradKey = self:retraceChain(norms + 1, norms + 1, pass, heads.rawKey, grad.key, factor)
    if self.propagates[pass] then
      projected.query:copy(gradQuery)
      projected.key:copy(gradKey)
    end
  end
  gradients.context = gradOther
    and self:retraceChain(CONTEXT, CONTEXT, pass, parts.context, gradOther, factor)
  gradients.input = self:retraceChain(INPUT, INPUT, pass, parts.input, gradOwn, factor)
  return sequence.pack(self, input, names, gradients)
end

return Attention
