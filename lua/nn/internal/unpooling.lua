-- Puts values back in the places that a max pooling chose.

local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

local ipairs, unpack = ipairs, table.unpack

local MODE, SUM = 9, 3 -- a window's setting, and its value for adding up

local unpooling = {}

---@class nn.Choices one 2-D pooling
---@field choice torch.Tensor each winner's place within its window
---@field height integer of the pooled images
---@field width integer
---@field window any[] as gt.kernels takes it, with whether to round up

---Unpooling is the gradient of the pooling, which keeps images in the layout that they have.
---@param result torch.Tensor
---@param values torch.Tensor one for each window
---@param stage nn.Choices
---@return torch.Tensor result
local function spread(result, values, stage)
  local size = grid.size(stage.choice)
  size[#size - 1], size[#size] = stage.height, stage.width
  grid.resize(result, values, size)
  values = values:viewAs(stage.choice)
  kernels.pool_grad(result, result, values, stage.choice, unpack(stage.window))
  return result
end

---Gives a class its constructor and its methods.
---@param class table
---@param poolingName string
---@param letters string[] of the pooled dimensions, in the input's order
---@param stagesOf fun(pooling: nn.Module): nn.Choices[]? in the order of pooling; nil before forward
function unpooling.define(class, poolingName, letters, stagesOf)
  local SIDES = { T = "itime", H = "iheight", W = "iwidth" }
  grid.keepsScratch(class, nn.Module)
  class.partnerField = "pooling" -- for nn.internal.tied

  function class:__init(pooling)
    nn.Module.__init(self)
    if not torch.isTypeOf(pooling, poolingName) then
      errors.raise("expected a %s, got %s", poolingName, errors.describe(pooling))
    end
    for _, letter in ipairs(letters) do
      local axis = grid.axis(pooling, letter)
      if axis.stride < axis.kernel or axis.dilation > 1 then
        errors.raise("expected windows with no overlap and no dilation, got %s", tostring(pooling))
      end
    end
    self.pooling = pooling
  end

  ---@return nn.Choices[] stages
  ---@return integer[] size of the output
  local function prepare(layer, input)
    local size, pooling = grid.measure(layer, input, #letters + 1), layer.pooling
    local stages = stagesOf(pooling)
    if not stages then
      errors.raise("the pooling layer has not run forward")
    elseif not input:isSameSizeAs(pooling.output) then
      errors.raise("expected %s, got %s", errors.describe(pooling.output), errors.describe(input))
    end
    for i, letter in ipairs(letters) do
      size[#size - #letters + i] = pooling[SIDES[letter]]
    end
    return assert(stages), size
  end

  function class:updateOutput(input)
    local stages, size = prepare(self, input)
    local values = grid.dense(self, "input", input)
    for i = #stages, 1, -1 do
      values =
        spread(i == 1 and self.output or grid.scratch(self, "between", input), values, stages[i])
    end
    return self.output:resize(torch.LongStorage(size))
  end

  function class:updateGradInput(input, gradOutput)
    if not self.gradInput then
      return nil
    end
    local stages, size = prepare(self, input)
    grid.checkGradient(gradOutput, input, size)
    local values = grid.dense(self, "gradOutput", gradOutput)
    for i, stage in ipairs(stages) do
      local ones = grid.scratch(self, "ones", input, grid.size(stage.choice)):fill(1)
      local chosen = spread(grid.scratch(self, "chosen", input), ones, stage)
      kernels.shrink_grad(chosen, values:viewAs(chosen), chosen, 0)
      local window = { unpack(stage.window) }
      window[MODE] = SUM
      values = i == #stages and self.gradInput or grid.scratch(self, "between", input)
      kernels.pool(values, nil, chosen, unpack(window))
    end
    return self.gradInput:resizeAs(input)
  end

  function class:__tostring__()
    return ("%s associated to %s"):format(torch.type(self), tostring(self.pooling))
  end
end

return unpooling
