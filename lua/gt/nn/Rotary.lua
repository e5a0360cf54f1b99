-- Rotary positions (Su et al., 2021): turns pairs of each head's features by angles that grow with
-- the position. Feature i pairs with i + headSize / 2, as in GPT-NeoX and Llama.

local check = require("nn.internal.check")
local fields = require("gtrun.base.fields")
local kernels = require("gtrun.base.kernels")
local layers, torch = require("gt.nn"), require("torch")
local sequence = require("gt.nn.sequence")

---@class gt.nn.Rotary : nn.Module
---@field headSize integer
---@field base number
local Rotary, parent = torch.class("gt.nn.Rotary", "nn.Module", layers)

Rotary.setCache = sequence.setCache

---@param headSize integer
---@param base? number 10000 by default
function Rotary:__init(headSize, base)
  parent.__init(self)
  self.headSize, self.base =
    check.size("headSize", headSize, 2),
    fields.one("options", "base", fields.positive, base or 10000)
end

---@param self gt.nn.Rotary
---@param result torch.Tensor
---@param source torch.Tensor
---@param back boolean
---@return torch.Tensor result
local function turn(self, result, source, back)
  result:mul(source, 1) -- a copy that refuses another type
  kernels.rotary(result, self.headSize, source:size(3), self.past or 0, self.base, back)
  return result
end

---@param input torch.Tensor batch x positions x features
---@return torch.Tensor output
function Rotary:updateOutput(input)
  sequence.check(input)
  sequence.checkRoom(self, input)
  turn(self, self.output, input, false)
  sequence.advance(self, input)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Rotary:updateGradInput(input, gradOutput)
  check.sameSize("gradOutput", gradOutput, input)
  sequence.checkUncached(self)
  return self.gradInput and turn(self, self.gradInput, gradOutput, true)
end

return Rotary
