-- The record of a search that needs no gradient. Points are vectors of doubles, whatever x is.

local errors = require("gtrun.base.errors")
local torch = require("torch")

local huge, type = math.huge, type

---@class optim.Search
---@field start torch.Tensor
---@field best torch.Tensor
---@field lowest number the loss there
---@field losses number[] all so far
---@field score fun(point: torch.Tensor): number evaluates; NaN counts as infinity

---@param op string
---@param objective fun(x: torch.Tensor): number
---@param x torch.Tensor
---@return optim.Search
return function(op, objective, x)
  local start, argument = torch.DoubleTensor(x:nElement()):copy(x), x:clone()
  local search = { start = start, best = start:clone(), lowest = huge, losses = {} }
  function search.score(point)
    local loss = objective(argument:copy(point))
    if type(loss) ~= "number" then
      errors.raise("%s: expected the function to return a loss, got %s", op, errors.describe(loss))
    elseif loss < search.lowest then
      search.lowest = loss
      search.best:copy(point)
    end
    search.losses[#search.losses + 1] = loss
    return loss == loss and loss or huge
  end
  return search
end
