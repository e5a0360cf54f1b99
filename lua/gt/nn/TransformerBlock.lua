-- x + attention(norm(x)), and then the same with a feed-forward layer. Its modules are those four.

local check = require("nn.internal.check")
local fields = require("gtrun.base.fields")
local layers, torch = require("gt.nn"), require("torch")
local rules = require("gt.nn.options")
local scratch = require("nn.internal.scratch")

---@class gt.nn.BlockOptions : gt.nn.AttentionOptions, gt.nn.FeedForwardOptions
---@field hidden? integer 4 * width by default
---@field norm? "layer"|"rms"
---@field epsilon? number of the norms

---@class gt.nn.TransformerBlock : gt.nn.Composite
---@field middle? torch.Tensor the first of the two sums
local Block, parent = torch.class("gt.nn.TransformerBlock", "gt.nn.Composite", layers)

---@param width integer
---@param options gt.nn.BlockOptions with none left out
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
  local attention = fields.pick("options", options, rules.attention)
  local feedForward = fields.pick("options", options, rules.feedForward)
  self:add(Block.newNorm(width, options)):add(layers.MultiHeadAttention(width, heads, attention))
  self
    :add(Block.newNorm(width, options))
    :add(layers.FeedForward(width, options.hidden or nil, feedForward))
end

---@param input torch.Tensor batch x positions x width
---@return torch.Tensor output
function Block:updateOutput(input)
  local attended = self:forwardChain(1, 2, input)
  self.middle = scratch.like(self, "middle", input):add(attended, input)
  self.output =
    scratch.like(self, "output", input):add(self:forwardChain(3, 4, self.middle), self.middle)
  return self.output
end

---@param pass gt.nn.Pass
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param factor? number
---@return torch.Tensor gradInput
function Block:retrace(pass, input, gradOutput, factor)
  check.forwarded(self.middle)
  local gradMiddle = scratch.like(self, "gradMiddle", self.middle)
  local gradInput = scratch.like(self, "gradInput", self.middle)
  local branch = self:retraceChain(3, 4, pass, self.middle, gradOutput, factor)
  if self.propagates[pass] then
    gradMiddle:add(branch, gradOutput)
  end
  branch = self:retraceChain(1, 2, pass, input, gradMiddle, factor)
  return self.propagates[pass] and gradInput:add(branch, gradMiddle) or gradInput
end

---@return self
function Block:clearState()
  self.middle = nil
  return parent.clearState(self)
end

return Block
