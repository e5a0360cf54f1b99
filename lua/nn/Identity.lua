-- Returns its input, whatever that is.

local nn, torch = require("nn"), require("torch")

---@class nn.Identity : nn.Module
local Identity = torch.class("nn.Identity", "nn.Module", nn)

---@param input any
---@return any output
function Identity:updateOutput(input)
  self.output = input
  return input
end

---@param gradOutput any
---@return any gradInput
function Identity:updateGradInput(_, gradOutput)
  self.gradInput = gradOutput
  return gradOutput
end

return Identity
