-- Local response normalisation: x / (k + alpha * the mean of the squares around x) ^ beta.

local check = require("nn.internal.check")
local grid = require("nn.internal.grid")
local kernels = require("gtrun.base.kernels")
local nn = require("nn")

local MEAN = 1

local response = {}

---@param layer nn.Module
---@param size integer
---@param alpha? number
---@param beta? number
function response.set(layer, size, alpha, beta)
  layer.size = check.size("the size", size)
  layer.alpha, layer.beta = check.number("alpha", alpha or 1e-4), check.number("beta", beta or 0.75)
end

---Gives a class its forward and backward.
---@param class table
---@param across boolean whether the window lies across the planes, or is a square within each
function response.define(class, across)
  grid.keepsScratch(class, nn.Module, "scale", "paddedRatio", "accumRatio")

  ---An even window reaches one further ahead than behind; its mirror image gives the gradient.
  local function around(layer, values, mirrored)
    local dims, size = values:dim(), layer.size
    local height, width = values:size(dims - 1), values:size(dims)
    local kW, first = across and 1 or size, size % 2 == 0 and not mirrored and 2 or 1
    if across then
      height, width = values:size(dims - 2), height * width
    end
    local means, planes = grid.scratch(layer, "means", values), values:view(-1, 1, height, width)
    kernels.pool(means, nil, planes, size, kW, 1, 1, size // 2, kW // 2, 1, 1, MEAN, false)
    return means:narrow(3, first, height):narrow(4, across and 1 or first, width)
  end

  function class:updateOutput(input)
    local size = grid.measure(self, input, 3)
    local x = grid.wide(self, "input", input)
    local base, work = grid.scratch(self, "base", x, size), grid.scratch(self, "work", x)
    base:copy(around(self, work:cmul(x, x), false)):mul(self.alpha):add(self.K or self.k)
    return grid.store(self.output, work:pow(base, -self.beta):cmul(x))
  end

  function class:updateGradInput(input, gradOutput)
    if not self.gradInput then
      return nil
    end
    local base = grid.kept(self, "base")
    grid.checkGradient(gradOutput, input, base:size():totable())
    local x, dy = grid.wide(self, "input", input), grid.wide(self, "gradOutput", gradOutput)
    local direct = grid.scratch(self, "direct", x):pow(base, -self.beta):cmul(dy)
    local shares = around(self, grid.scratch(self, "work", x):cmul(direct, x):cdiv(base), true)
    return grid.store(self.gradInput, direct:addcmul(-2 * self.alpha * self.beta, x, shares))
  end
end

return response
