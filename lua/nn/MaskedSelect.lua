-- Takes `{tensor, mask}`, and gives the vector of the elements where the mask is 1. It waits for
-- the device.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

---@class nn.MaskedSelect : nn.Module
local MaskedSelect, parent = torch.class("nn.MaskedSelect", "nn.Module", nn)

function MaskedSelect:__init()
  parent.__init(self)
  self.gradInput = {}
end

---@param input any
---@return torch.Tensor output
function MaskedSelect:updateOutput(input)
  check.pair("input", input)
  self.output:maskedSelect(input[1], input[2])
  return self.output
end

---@param input any
---@param gradOutput torch.Tensor
---@return any gradInput
function MaskedSelect:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local gradInput = scratch.list(self.gradInput, input)
  gradInput[1]:resizeAs(input[1]):zero():maskedCopy(input[2], gradOutput)
  gradInput[2]:resizeAs(input[2]):zero()
  return gradInput
end

return MaskedSelect
