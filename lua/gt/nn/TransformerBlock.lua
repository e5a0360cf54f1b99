-- x + attention(norm(x)), and then the same with a feed-forward layer. Its modules are those four.

local check = require("nn.internal.check")
local fields = require("gtrun.base.fields")
local fusing = require("gt.nn.fusing")
local layers, torch = require("gt.nn"), require("torch")
local rules = require("gt.nn.options")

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
  local modules = self.modules
  local middle = fusing.forward(modules[2], modules[1]:updateOutput(input), input)
  self.middle = middle
  self.output = fusing.forward(modules[4], modules[3]:updateOutput(middle), middle)
  return self.output
end

---@param pass gt.nn.Pass
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param factor? number
---@return torch.Tensor gradInput
function Block:retrace(pass, input, gradOutput, factor)
  check.forwarded(self.middle)
  for i = 3, 1, -2 do
    local norm, branch = self.modules[i], self.modules[i + 1]
    local inner = fusing.retrace(branch, pass, norm.output, gradOutput, factor)
    gradOutput =
      fusing.retrace(norm, pass, i == 1 and input or self.middle, inner, factor, gradOutput)
  end
  return gradOutput
end

---@return self
function Block:clearState()
  self.middle = nil
  return parent.clearState(self)
end

return Block
