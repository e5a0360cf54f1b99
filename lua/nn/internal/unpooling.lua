-- Puts values back in the places that a max pooling chose.

local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local nn, torch = require("nn"), require("torch")

local ipairs, unpack = ipairs, table.unpack

local unpooling = {}

---@class nn.Choices one 2-D pooling
---@field choice torch.Tensor each winner's place within its window
---@field height integer of the pooled images
---@field width integer
---@field window any[] as gt.kernels takes it

---@param layer nn.Module
---@param index integer
---@param stage nn.Choices
---@return torch.Tensor places planes x winners, each within its plane
local function placesOf(layer, index, stage)
  local _, kW, dH, dW, padH, padW = unpack(stage.window)
  local choice, width = stage.choice, stage.width
  local rows, columns = choice:size(choice:dim() - 1), choice:size(choice:dim())
  local longs = grid.classBeside(choice, "Long")
  local key = table.concat({ rows, columns, width, dH, dW, padH, padW }, " ")
  local corners = grid.tables(layer, "corners" .. index, key, choice, function()
    local down = torch.LongTensor():range(0, rows - 1):mul(dH):add(-padH):mul(width)
    local along = torch.LongTensor():range(0, columns - 1):mul(dW):add(1 - padW)
    local both = down:view(-1, 1):expand(rows, columns) + along:view(1, -1):expand(rows, columns)
    return grid.upload(both:view(1, -1), choice, longs)
  end)
  local places =
    grid.bring(layer, "places" .. index, choice, choice, longs):view(-1, rows * columns)
  places:add(width - kW, grid.scratch(layer, "rows", places):div(places, kW))
  return places:add(corners:expandAs(places))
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
      local places = placesOf(self, i, stages[i])
      local result = i == 1 and self.output or grid.scratch(self, "between", input)
      grid.resize(result, input, { places:size(1), stages[i].height * stages[i].width })
      values = result:zero():scatter(2, places, values:viewAs(places))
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
      local places = placesOf(self, i, stage)
      local result = i == #stages and self.gradInput or grid.scratch(self, "between", input)
      values = result:gather(values:view(places:size(1), -1), 2, places)
    end
    return self.gradInput:resizeAs(input)
  end

  function class:__tostring__()
    return ("%s associated to %s"):format(torch.type(self), tostring(self.pooling))
  end
end

return unpooling
