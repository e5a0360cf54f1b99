-- Connection tables for `nn.SpatialConvolutionMap`, with a row { input, output } for each link.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")

---@class nn.tables
local tables = {}
nn.tables = tables

---@param sources torch.Tensor longs, outputs x the inputs of each
---@return torch.Tensor
local function linking(sources)
  local links = torch.Tensor(sources:nElement(), 2)
  links:select(2, 1):copy(sources)
  links
    :select(2, 2)
    :copy(torch.LongTensor():range(1, sources:size(1)):view(-1, 1):expandAs(sources))
  return links
end

---Connects every input channel to every output channel.
---@param inputs integer
---@param outputs integer
---@return torch.Tensor links
function tables.full(inputs, outputs)
  local all = torch.LongTensor():range(1, check.size("the number of inputs", inputs))
  return linking(all:repeatTensor(check.size("the number of outputs", outputs), 1))
end

---Connects each channel to itself.
---@param planes integer
---@return torch.Tensor links
function tables.oneToOne(planes)
  return linking(
    torch.LongTensor():range(1, check.size("the number of planes", planes)):view(-1, 1)
  )
end

---Connects each output channel to `fanIn` inputs at random. It deals the inputs out like cards, and
---shuffles whenever too few are left for another output.
---@param inputs integer
---@param outputs integer
---@param fanIn integer the inputs of each output
---@return torch.Tensor links
function tables.random(inputs, outputs, fanIn)
  inputs, fanIn = check.size("the number of inputs", inputs), check.size("the fan-in", fanIn)
  if fanIn > inputs then
    errors.raise("expected a fan-in of at most the %d inputs, got %d", inputs, fanIn)
  end
  outputs = check.size("the number of outputs", outputs)
  local hands = inputs // fanIn
  local dealt = torch.LongTensor(outputs // hands + 1, hands * fanIn)
  for round = 1, dealt:size(1) do
    dealt[round]:copy(torch.LongTensor():randperm(inputs):narrow(1, 1, hands * fanIn))
  end
  return linking(dealt:view(-1, fanIn):narrow(1, 1, outputs))
end

return tables
