-- A transformer's two layers with an activation between them, and perhaps an nn.Dropout after.

local check = require("nn.internal.check")
local fields = require("gtrun.base.fields")
local lastForward = require("gt.nn.lastForward")
local layers, nn, torch = require("gt.nn"), require("nn"), require("torch")
local rules = require("gt.nn.options")

---@class gt.nn.FeedForwardOptions
---@field activation? nn.Module is cloned; gt.nn.GELU("tanh") by default, or SiLU if gated
---@field gated? boolean the first layer is twice as wide, and a gt.nn.Gated joins its halves
---@field bias? boolean true by default
---@field dropout? number on the output

---@class gt.nn.FeedForward : nn.Sequential
local FeedForward, parent = torch.class("gt.nn.FeedForward", "nn.Sequential", layers)

FeedForward.hidesLayers = true

FeedForward.outputLayer = 3
FeedForward.__tostring__ = require("gt.nn.Composite").__tostring__

---@param width integer
---@param hidden? integer 4 * width by default
---@param options? gt.nn.FeedForwardOptions
function FeedForward:__init(width, hidden, options)
  parent.__init(self)
  options = fields.options("options", options, rules.feedForward)
  width = check.size("width", width)
  hidden = check.size("hidden", hidden or (4 * width))
  local gated = options.gated
  local activation = options.activation or gated and layers.SiLU() or layers.GELU("tanh")
  self:add(layers.Linear(width, gated and 2 * hidden or hidden, options.bias))
  self:add(gated and layers.Gated(activation:clone()) or activation:clone())
  self:add(layers.Linear(hidden, width, options.bias))
  if options.dropout ~= 0 then
    self:add(nn.Dropout(options.dropout))
  end
end

---@param input torch.Tensor
---@return torch.Tensor output
function FeedForward:updateOutput(input)
  lastForward.note(self, input)
  return parent.updateOutput(self, input)
end

---@param input torch.Tensor that of the last forward
---@param gradOutput torch.Tensor
---@return torch.Tensor gradInput
function FeedForward:updateGradInput(input, gradOutput)
  lastForward.check(self, input)
  return parent.updateGradInput(self, input, gradOutput)
end

---@param input torch.Tensor that of the last forward
---@param gradOutput torch.Tensor
---@param scale? number
---@return torch.Tensor gradInput
function FeedForward:backward(input, gradOutput, scale)
  lastForward.check(self, input)
  return parent.backward(self, input, gradOutput, scale)
end

return FeedForward
