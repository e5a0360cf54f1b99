-- Like `nn.Concat`, but the outputs may differ in size: smaller ones are centred among zeros.

local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

local ipairs = ipairs
local max = math.max

---@class nn.DepthConcat : nn.Concat
local DepthConcat = torch.class("nn.DepthConcat", "nn.Concat", nn)

---@param parts torch.Tensor[]
---@param dim integer
function DepthConcat:join(parts, dim)
  local sizes, even = parts[1]:size():totable(), true
  for i = 2, #parts do
    if not (torch.isTensor(parts[i]) and parts[i]:dim() == #sizes) then
      errors.raise(
        "expected a %d-D output of module %d, got %s",
        #sizes,
        i,
        errors.describe(parts[i])
      )
    end
    for d, size in ipairs(sizes) do
      even = even and (d == dim or size == parts[i]:size(d))
      sizes[d] = d == dim and size + parts[i]:size(d) or max(size, parts[i]:size(d))
    end
  end
  if even then
    scratch.join(self.output, parts, dim)
    return
  end
  local output, first = scratch.resize(self.output, sizes, parts[1]):zero(), 1
  for _, part in ipairs(parts) do
    self:window(output, part, dim, first):copy(part)
    first = first + part:size(dim)
  end
end

---@param whole torch.Tensor
---@param part torch.Tensor
---@param dim integer
---@param first integer
---@return torch.Tensor view of the place of that part in the whole
function DepthConcat:window(whole, part, dim, first)
  for d = 1, whole:dim() do
    whole =
      whole:narrow(d, d == dim and first or (whole:size(d) - part:size(d)) // 2 + 1, part:size(d))
  end
  return whole
end

return DepthConcat
