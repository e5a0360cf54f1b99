-- A transformer's two layers with an activation between them, and perhaps an nn.Dropout after.
-- With the tanh form of GELU, the products apply the activation and its gradient themselves.

local check = require("nn.internal.check")
local fields = require("gtrun.base.fields")
local fusing = require("gt.nn.fusing")
local kernels = require("gtrun.base.kernels")
local layers, nn, torch = require("gt.nn"), require("nn"), require("torch")
local rules = require("gt.nn.options")

local GELU, Linear = require("gt.nn.activations"), require("gt.nn.Linear")

---@class gt.nn.FeedForwardOptions
---@field activation? nn.Module is cloned; gt.nn.GELU("tanh") by default, or SiLU if gated
---@field gated? boolean the first layer is twice as wide, and a gt.nn.Gated joins its halves
---@field bias? boolean true by default
---@field dropout? number on the output

---@class gt.nn.FeedForward : gt.nn.Composite
local FeedForward, parent = torch.class("gt.nn.FeedForward", "gt.nn.Composite", layers)

FeedForward.fuses, FeedForward.outputLayer = FeedForward, 3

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

---@param modules nn.Module[]
---@return boolean
local function isFused(modules)
  return #modules >= 3
    and modules[2].approximation == "tanh"
    and fusing.runsAs(modules[1], Linear)
    and fusing.runsAs(modules[2], GELU)
    and fusing.runsAs(modules[3], Linear)
end

---@param input torch.Tensor
---@param residual? torch.Tensor
---@return torch.Tensor output
function FeedForward:forwardAdding(input, residual)
  local modules, first = self.modules, 1
  if isFused(modules) then
    local up, activated = modules[1], modules[2].output
    check.tensor("input", input)
    kernels.dense_gelu(activated, up.output, input, up.weight, up.bias)
    first, input = 3, activated
  end
  self.output = fusing.forwardChain(modules, first, input, residual)
  return self.output
end

---@param input torch.Tensor
---@return torch.Tensor output
function FeedForward:updateOutput(input)
  return FeedForward.forwardAdding(self, input)
end

---@param pass gt.nn.Pass
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param factor? number
---@return torch.Tensor gradInput
function FeedForward:retrace(pass, input, gradOutput, factor)
  local modules = self.modules
  if not (fusing.PROPAGATES[pass] and isFused(modules)) then
    return fusing.retraceChain(modules, 1, pass, input, gradOutput, factor)
  end
  local up, gelu, down = modules[1], modules[2], modules[3]
  check.tensor("gradOutput", gradOutput)
  check.forwarded(gelu.output:dim() > 0)
  gradOutput = fusing.retraceChain(modules, 4, pass, down.output, gradOutput, factor)
  kernels.dense_grad_input(gelu.gradInput, gelu.output, gradOutput, down.weight, up.output)
  if pass == "backward" then
    down:accGradParameters(gelu.output, gradOutput, factor)
  end
  return fusing.retrace(up, pass, input, gelu.gradInput, factor)
end

return FeedForward
