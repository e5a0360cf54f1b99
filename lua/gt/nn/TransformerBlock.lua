-- Attention and a feed-forward layer, each with a norm and a residual connection.

local check = require("nn.internal.check")
local fields = require("gtrun.base.fields")
local lastForward = require("gt.nn.lastForward")
local liveness = require("nn.internal.liveness")
local layers, torch = require("gt.nn"), require("torch")
local rules = require("gt.nn.options")
local scratch = require("nn.internal.scratch")
local sequence = require("gt.nn.sequence")

---@class gt.nn.BlockOptions : gt.nn.AttentionOptions, gt.nn.FeedForwardOptions
---@field hidden? integer features inside the feed-forward layer; 4 * width by default
---@field norm? "layer"|"rms" "layer" by default
---@field epsilon? number of the norms; 1e-5 by default
---@field postNorm? boolean normalise after each addition, as BERT does, and not before each branch
---@field cross? boolean|integer also attend to a context, between the two; a number is its width
---@field feedForwardBias? boolean overrides `bias` for the feed-forward layer

---Each of its branches makes `x + branch(norm(x))`, or with `postNorm` `norm(x + branch(x))`. Its
---modules are a norm and a branch in turn: self-attention; with `cross`, attention to the context;
---and the feed-forward layer.
---
---The input is `x`, batch x positions x width, or a table `{x, mask, bias}` for the self-attention;
---with `cross` it is `{x, context, mask, contextMask, bias}`. The entries may also go by those names,
---and `x` by `input`. The output is shaped like `x`.
---@class gt.nn.TransformerBlock : gt.nn.Composite
---@field postNorm? boolean
---@field cross? boolean|integer
local Block, parent = torch.class("gt.nn.TransformerBlock", "gt.nn.Composite", layers)

local SELF_PARTS = { "input", "mask", "bias" }
local CROSS_PARTS = { "input", "context", "mask", "contextMask", "bias" }

-- By the place of a branch's norm, the names in the scratch of its sum and of its gradient's.
local SUMS = { [1] = "sum1", [3] = "sum2", [5] = "sum3" }
local GRADIENTS = { [1] = "gradInput", [3] = "gradMiddle", [5] = "gradLast" }

---Makes the kind of norm that the options ask for.
---@param width integer
---@param options table a block's, with none left out
---@return nn.Module
function Block.newNorm(width, options)
  local norm = layers[options.norm == "rms" and "RMSNorm" or "LayerNorm"](width, options.epsilon)
  return options.bias and norm or norm:noBias()
end

---@param width integer
---@param heads integer
---@param options? gt.nn.BlockOptions
function Block:__init(width, heads, options)
  parent.__init(self)
  options = fields.options("options", options, rules.block)
  width = check.size("width", width)
  self.postNorm, self.cross = options.postNorm, options.cross
  local own = fields.pick("options", options, rules.attention)
  own.cross = false
  self:add(Block.newNorm(width, options)):add(layers.MultiHeadAttention(width, heads, own))
  if options.cross then
    local other = fields.pick("options", options, rules.attention)
    other.causal, other.window, other.rotary = false, false, false
    self:add(Block.newNorm(width, options)):add(layers.MultiHeadAttention(width, heads, other))
  end
  local feedForward = fields.pick("options", options, rules.feedForward)
  feedForward.bias = rules.bias(options, "feedForwardBias")
  self:add(Block.newNorm(width, options))
  self:add(layers.FeedForward(width, options.hidden or nil, feedForward))
end

---@param self gt.nn.TransformerBlock
---@param place integer of the branch's norm
---@param x torch.Tensor
---@param parts table<string, torch.Tensor>
---@return torch.Tensor|table input the branch's
local function branchInput(self, place, x, parts)
  if place == 1 and (parts.mask or parts.bias) then
    return { input = x, mask = parts.mask, bias = parts.bias }
  elseif place == 3 and self.cross then
    return { input = x, context = parts.context, mask = parts.contextMask }
  end
  return x
end

---@param input torch.Tensor|table
---@return torch.Tensor output
function Block:updateOutput(input)
  lastForward.note(self, input)
  local parts = sequence.unpack(input, self.cross and CROSS_PARTS or SELF_PARTS)
  local x = parts.input
  for norm = 1, self.cross and 5 or 3, 2 do
    local fed = self.postNorm and x or self:forwardChain(norm, norm, x)
    local branch = self:forwardChain(norm + 1, norm + 1, branchInput(self, norm, fed, parts))
    x = scratch.like(self, SUMS[norm], x):add(branch, x)
    liveness.dropOutput(self.modules[norm + 1], branch)
    x = self.postNorm and self:forwardChain(norm, norm, x) or x
  end
  self.output = x
  return x
end

---@param pass gt.nn.Pass
---@param input torch.Tensor|table
---@param gradOutput torch.Tensor
---@param factor? number
---@return any gradInput
function Block:retrace(pass, input, gradOutput, factor)
  local own, modules, names = self._scratch, self.modules, self.cross and CROSS_PARTS or SELF_PARTS
  check.forwarded(own and own[SUMS[3]])
  local parts, gradients = sequence.unpack(input, names), {}
  for norm = self.cross and 5 or 3, 1, -2 do
    local x = norm == 1 and parts.input
      or self.postNorm and modules[norm - 2].output
      or own[SUMS[norm - 2]]
    if self.postNorm then
      gradOutput = self:retraceChain(norm, norm, pass, own[SUMS[norm]], gradOutput, factor)
    end
    local fed = branchInput(self, norm, self.postNorm and x or modules[norm].output, parts)
    local branch = self:retraceChain(norm + 1, norm + 1, pass, fed, gradOutput, factor)
    if type(branch) == "table" then
      gradients.context = branch.context or gradients.context
      gradients.bias, branch = branch.bias, branch.input
    end
    if not self.postNorm then
      branch = self:retraceChain(norm, norm, pass, x, branch, factor)
    end
    local total = scratch.like(self, GRADIENTS[norm], x)
    gradOutput = self.propagates[pass] and total:add(branch, gradOutput) or total
  end
  gradients.input = gradOutput
  return sequence.pack(self, input, names, gradients)
end

return Block
