-- Between padded sequences and packed ones, which hold only the steps that each sample has.

local errors = require("gtrun.base.errors")
local torch = require("torch")

local ipairs, tostring, type = ipairs, tostring, type

local packing = {}

---From each sample's length to each step's batch size, or the other way.
---@param counts any
---@param what string
---@return integer[] transposed
---@return integer total
local function transpose(counts, what)
  if type(counts) ~= "table" or #counts == 0 then
    errors.raise("expected a list of %s, got %s", what, errors.describe(counts))
  end
  local transposed, total = {}, 0
  for i, count in ipairs(counts) do
    if
      type(count) ~= "number"
      or count < 1
      or count % 1 ~= 0
      or count > (counts[i - 1] or count)
    then
      errors.raise(
        "expected %s that are positive whole numbers and never grow, got %s at position %d",
        what,
        tostring(count),
        i
      )
    end
    for j = 1, count do
      transposed[j] = i
    end
    total = total + count
  end
  return transposed, total
end

---@param input torch.Tensor
---@param lengths integer[]
---@param batchFirst? boolean
---@return cudnn.PackedSequence
function packing.pack(input, lengths, batchFirst)
  if not torch.isTensor(input) or input:dim() ~= 3 then
    errors.raise("expected a 3-D tensor of padded sequences, got %s", errors.describe(input))
  end
  local padded = batchFirst and input:transpose(1, 2) or input
  local batchSizes, rows = transpose(lengths, "lengths")
  if #lengths ~= padded:size(2) or #batchSizes > padded:size(1) then
    errors.raise(
      "expected %d lengths of at most %d, got %d of at most %d",
      padded:size(2),
      padded:size(1),
      #lengths,
      #batchSizes
    )
  end
  local data, first = input.new(rows, input:size(3)), 1
  for step, batch in ipairs(batchSizes) do
    data:narrow(1, first, batch):copy(padded[step]:narrow(1, 1, batch))
    first = first + batch
  end
  return { data, batchSizes }
end

---@param sequence cudnn.PackedSequence
---@param batchFirst? boolean
---@return torch.Tensor padded
---@return integer[] lengths
function packing.pad(sequence, batchFirst)
  if type(sequence) ~= "table" then
    errors.raise("expected a packed sequence, got %s", errors.describe(sequence))
  end
  local data, batchSizes = sequence[1], sequence[2]
  local lengths, rows = transpose(batchSizes, "batch sizes")
  if not torch.isTensor(data) or data:dim() ~= 2 or data:size(1) ~= rows then
    errors.raise("expected a matrix of %d packed rows, got %s", rows, errors.describe(data))
  end
  local padded, first = data.new(#batchSizes, #lengths, data:size(2)):zero(), 1
  for step, batch in ipairs(batchSizes) do
    padded[step]:narrow(1, 1, batch):copy(data:narrow(1, first, batch))
    first = first + batch
  end
  return batchFirst and padded:transpose(1, 2) or padded, lengths
end

return packing
