-- Rotary positions (Su et al., 2021): turns pairs of each head's features by angles that grow with
-- the position. Feature i pairs with i + headSize / 2, as in GPT-NeoX and Llama.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local layers, torch = require("gt.nn"), require("torch")
local rotation = require("gt.nn.rotation")
local sequence = require("gt.nn.sequence")

---Turns each head of a batch x positions x features input by its position.
---@class gt.nn.Rotary : nn.Module
---@field headSize integer
---@field settings table see gt.nn.rotation
local Rotary, parent = torch.class("gt.nn.Rotary", "nn.Module", layers)

---@nodoc
Rotary.setCache = sequence.setCache

---@param headSize integer
---@param options? number|gt.nn.RotaryOptions a number is the base, 10000 by default
function Rotary:__init(headSize, options)
  parent.__init(self)
  self.headSize = check.size("headSize", headSize, 2)
  self.settings = rotation.settings(options or true, self.headSize)
end

---Reads a saved layer. One from gtrun 0.1 has only a `base` as its settings.
---@param file torch.File
---@nodoc
function Rotary:read(file)
  for name, value in pairs(file:readObject()) do
    self[name] = value
  end
  if not self.settings then
    self.settings, self.base = rotation.settings(self.base, self.headSize), nil
    self:setCache(self.capacity)
  end
end

---@param self gt.nn.Rotary
---@param result torch.Tensor
---@param source torch.Tensor
---@param back boolean
---@return torch.Tensor result
local function turn(self, result, source, back)
  result:mul(source, 1) -- a copy that refuses another type
  local size, settings = self.headSize, self.settings
  kernels.rotary(
    result:unfold(3, size, size),
    source:size(3) // size,
    rotation.frequencies(settings, result),
    self._scratch and self._scratch.turnedAt,
    settings.gain,
    back
  )
  return result
end

---@param input torch.Tensor batch x positions x features
---@return torch.Tensor output
function Rotary:updateOutput(input)
  sequence.check(input)
  sequence.checkRoom(self, input)
  if input:size(3) % self.headSize ~= 0 then
    errors.raise(
      "expected whole heads of %d features, got %s",
      self.headSize,
      errors.describe(input)
    )
  end
  self._scratch = self._scratch or {}
  self._scratch.turnedAt = sequence.positions(self, input)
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
