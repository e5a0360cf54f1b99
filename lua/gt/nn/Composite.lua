-- The base of gt.nn's containers, which say once, in `retrace`, how gradients go through them.

local errors = require("gtrun.base.errors")
local liveness = require("nn.internal.liveness")
local lastForward = require("gt.nn.lastForward")
local layers, torch = require("gt.nn"), require("torch")

---@alias gt.nn.Pass "updateGradInput"|"backward"|"accGradParameters"|"accUpdateGradParameters"

---@class gt.nn.Composite : nn.Container
---@field protected retrace fun(self: any, pass: gt.nn.Pass, input: any, gradOutput: any, by: number?): any
local Composite, parent = torch.class("gt.nn.Composite", "nn.Container", layers)

Composite.hidesLayers = true

---@type table<gt.nn.Pass, boolean> the passes that work out gradInput; the others find it in place
Composite.propagates = { updateGradInput = true, backward = true }

---A second argument is usually a mask, which would be passed over.
---@param input any
---@param surplus nil
---@return any output
---@nodoc
function Composite:forward(input, surplus)
  if surplus ~= nil then
    errors.raise(
      "forward takes one input, and also got %s; give a mask or targets in a table with the input",
      errors.describe(surplus)
    )
  end
  return parent.forward(self, input)
end

---Runs some of the modules one after another, as an nn.Sequential of them would.
---@param first integer
---@param last integer
---@param input any
---@return any output that of the last
function Composite:forwardChain(first, last, input)
  for i = first, last do
    input = self.modules[i]:updateOutput(input)
  end
  return input
end

---Takes a gradient back through the modules that `forwardChain` ran.
---@param first integer
---@param last integer
---@param pass gt.nn.Pass
---@param input any that of the first
---@param gradOutput any that of the last
---@param factor? number the pass's scale or rate
---@return any gradInput that of the first
function Composite:retraceChain(first, last, pass, input, gradOutput, factor)
  local modules = self.modules
  if pass == "backward" then
    return liveness.chain(modules, first, last, input, gradOutput, factor or 1)
  end
  for i = last, first, -1 do
    local module = modules[i]
    local result =
      module[pass](module, i == first and input or modules[i - 1].output, gradOutput, factor)
    gradOutput = self.propagates[pass] and result or module.gradInput
  end
  return gradOutput
end

---@param input any
---@param gradOutput any
---@return any gradInput
function Composite:updateGradInput(input, gradOutput)
  lastForward.check(self, input)
  self.gradInput = self:retrace("updateGradInput", input, gradOutput)
  return self.gradInput
end

---@param input any
---@param gradOutput any
---@param scale? number
---@return any gradInput
function Composite:backward(input, gradOutput, scale)
  lastForward.check(self, input)
  local _ <close> = liveness.enter(self, gradOutput)
  self.gradInput = self:retrace("backward", input, gradOutput, scale or 1)
  return self.gradInput
end

---@param input any
---@param gradOutput any
---@param scale? number
function Composite:accGradParameters(input, gradOutput, scale)
  lastForward.check(self, input)
  self:retrace("accGradParameters", input, gradOutput, scale or 1)
end

---@param input any
---@param gradOutput any
---@param rate number
function Composite:accUpdateGradParameters(input, gradOutput, rate)
  lastForward.check(self, input)
  self:retrace("accUpdateGradParameters", input, gradOutput, rate)
end

---@return string
function Composite:__tostring__()
  local lines = { torch.type(self) .. " {" }
  for i, module in ipairs(self.modules) do
    lines[i + 1] = "(" .. i .. "): " .. tostring(module):gsub("\n", "\n  ")
  end
  return table.concat(lines, "\n  ") .. "\n}"
end

return Composite
