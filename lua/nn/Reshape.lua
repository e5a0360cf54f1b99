-- Gives each sample other sizes.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

local concat, ipairs, remove, type = table.concat, ipairs, table.remove, type

---`nn.Reshape(sizes... [, batchMode])`
---The sizes are numbers or a LongStorage. With `batchMode` true the first dimension is kept as the
---batch, and with false it is not. By default it is kept if it is 1, or if the input has more
---elements than the sizes ask for.
---@class nn.Reshape : nn.Module
---@field size torch.Storage
---@field batchsize torch.Storage the same, after the size of the last batch
---@field nelement integer
---@field batchMode? boolean whether inputs are batches; by default their size tells
local Reshape, parent = torch.class("nn.Reshape", "nn.Module", nn)

---@param ... any the sizes of one sample, and then perhaps `batchMode`
function Reshape:__init(...)
  parent.__init(self)
  local sizes = { ... }
  if type(sizes[#sizes]) == "boolean" then
    self.batchMode = remove(sizes)
  end
  sizes = torch.isStorage(sizes[1]) and sizes[1]:totable() or sizes
  self.size, self.batchsize = torch.LongStorage(sizes), torch.LongStorage(#sizes + 1):fill(1)
  self.nelement = 1
  for d, length in ipairs(self.size:totable()) do
    self.batchsize[d + 1], self.nelement = length, self.nelement * length
  end
end

---@param input torch.Tensor
---@return torch.Tensor output
function Reshape:updateOutput(input)
  check.tensor("input", input)
  local batched = self.batchMode
  if batched == nil then
    batched = input:nElement() ~= self.nelement or input:size(1) == 1
  end
  if batched then
    self.batchsize[1] = input:size(1)
  end
  self.output:view(input:contiguous(), batched and self.batchsize or self.size)
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Reshape:updateGradInput(input, gradOutput)
  if self.gradInput then
    check.tensor("gradOutput", gradOutput)
    self.gradInput:viewAs(gradOutput:contiguous(), input)
  end
  return self.gradInput
end

---@return self
function Reshape:clearState()
  self._input, self._gradOutput = nil, nil -- Torch7's scratch, in a loaded model
  return parent.clearState(self)
end

---@return string
function Reshape:__tostring__()
  return torch.type(self) .. "(" .. concat(self.size:totable(), "x") .. ")"
end

return Reshape
