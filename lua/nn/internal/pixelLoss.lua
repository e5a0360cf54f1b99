-- Applies a criterion over samples x classes to each pixel of a batch of images or volumes.

local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local precision = require("gtrun.base.precision")
local torch = require("torch")

local pixelLoss = {}

---Gives a class its forward and backward.
---@param class table
---@param parent table the criterion over rows
---@param dims integer of the input
function pixelLoss.define(class, parent, dims)
  ---@return torch.Tensor rows
  local function rowsOf(criterion, input, target)
    if not (torch.isTensor(input) and input:dim() == dims) then
      errors.raise("expected a %d-D batch, got %s", dims, errors.describe(input))
    elseif not (torch.isTensor(target) and target:isSameSizeAs(input:select(2, 1))) then
      local scores, got = errors.describe(input), errors.describe(target)
      errors.raise("expected a label for each pixel of %s, got %s", scores, got)
    end
    local planes = grid.dense(criterion, "input", input):view(input:size(1), input:size(2), -1)
    return grid.dense(criterion, "rows", planes:transpose(2, 3)):view(-1, input:size(2))
  end

  function class:updateOutput(input, target)
    return (parent.updateOutput(self, rowsOf(self, input, target), target))
  end

  function class:updateGradInput(input, target, scale)
    local gradient = parent.updateGradInput(self, rowsOf(self, input, target), target, scale)
    local planes = gradient:view(input:size(1), -1, input:size(2)):transpose(2, 3)
    planes = grid.store(grid.scratch(self, "rows", planes), planes)
    return grid.store(self.gradInput, planes, input:size():totable())
  end
  precision.takesScale[class.updateGradInput] = true

  function class:type(name, cache)
    self.scratch = nil
    return parent.type(self, name, cache)
  end
end

return pixelLoss
