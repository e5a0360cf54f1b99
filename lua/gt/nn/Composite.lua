-- The base of gt.nn's containers, which say once, in `retrace`, how gradients go through them.

local enter = require("nn.internal.depth")
local layers, torch = require("gt.nn"), require("torch")

---@class gt.nn.Composite : nn.Container
---@field retrace fun(self: any, pass: gt.nn.Pass, input: any, gradOutput: any, factor: number?): any
local Composite = torch.class("gt.nn.Composite", "nn.Container", layers)

---@param input any
---@param gradOutput any
---@return any gradInput
function Composite:updateGradInput(input, gradOutput)
  self.gradInput = self:retrace("updateGradInput", input, gradOutput)
  return self.gradInput
end

---@param input any
---@param gradOutput any
---@param scale? number
---@return any gradInput
function Composite:backward(input, gradOutput, scale)
  local _ <close> = enter()
  self.gradInput = self:retrace("backward", input, gradOutput, scale or 1)
  return self.gradInput
end

---@param input any
---@param gradOutput any
---@param scale? number
function Composite:accGradParameters(input, gradOutput, scale)
  self:checkUnshared("accGradParameters")
  self:retrace("accGradParameters", input, gradOutput, scale or 1)
end

---@param input any
---@param gradOutput any
---@param rate number
function Composite:accUpdateGradParameters(input, gradOutput, rate)
  self:checkUnshared("accUpdateGradParameters")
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
