-- Gives a padding mask to the attention layers inside any module.

local lastForward = require("gt.nn.lastForward")
local layers, torch = require("gt.nn"), require("torch")
local sequence = require("gt.nn.sequence")

---Runs a module on the `x` of `{x, mask}`, while every self-attention layer inside it ignores the
---positions at which the batch x positions `mask` is 0. A third entry gives batch x positions
---`positions`, from 1, to rotary and learnt positions. The entries may also go by the names `input`,
---`mask` and `positions`, and `x` may come alone. The output is the module's.
---@class gt.nn.Masked : gt.nn.Composite
local Masked, parent = torch.class("gt.nn.Masked", "gt.nn.Composite", layers)

local PARTS = { "input", "mask", "positions" }

Masked.delegatesBackward = true

---@param module nn.Module
function Masked:__init(module)
  parent.__init(self)
  self:checkChange(module)
  self:add(module)
end

---@param input torch.Tensor|table
---@return any output
function Masked:updateOutput(input)
  lastForward.note(self, input)
  local parts = sequence.unpack(input, PARTS)
  local _ <close> = sequence.enter(parts)
  self.output = self:forwardChain(1, #self.modules, parts.input)
  return self.output
end

---@param pass gt.nn.Pass
---@param input torch.Tensor|table
---@param gradOutput any
---@param factor? number
---@return any gradInput with zeros for the mask
function Masked:retrace(pass, input, gradOutput, factor)
  local parts = sequence.unpack(input, PARTS)
  local _ <close> = sequence.enter(parts) -- for a module that runs its forward again
  local gradient = self:retraceChain(1, #self.modules, pass, parts.input, gradOutput, factor)
  return sequence.pack(self, input, PARTS, { input = gradient })
end

return Masked
