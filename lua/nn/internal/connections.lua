-- What the convolutions with a table of connections share. They run as a full convolution in which
-- the missing connections are zero.

local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local lowering = require("nn.internal.lowering")
local nn, torch = require("nn"), require("torch")
local window = require("nn.internal.window")

local connections = {}

---Gives a class its constructor and its methods.
---@param class table
---@param transposed boolean
function connections.define(class, transposed)
  ---@return torch.Tensor places of the connections among all pairs of planes
  local function places(layer)
    local weight = layer.weight
    local links =
      grid.bring(layer, "links", layer.connTable, weight, grid.classBeside(weight, "Long"))
    local major, minor =
      links:select(2, transposed and 1 or 2), links:select(2, transposed and 2 or 1)
    return minor:add(transposed and layer.nOutputPlane or layer.nInputPlane, major:add(-1))
  end

  lowering.define(class, {
    transposed = transposed,
    describe = function(layer)
      local inputs, outputs, kH, kW = layer.nInputPlane, layer.nOutputPlane, layer.kH, layer.kW
      local all = grid.scratch(layer, "weight", layer.weight, { inputs * outputs, kH, kW }):zero()
      all:indexAdd(1, places(layer), layer.weight)
      all = transposed and all:view(inputs, outputs, kH, kW) or all:view(outputs, inputs, kH, kW)
      return lowering.overImages(layer, all, layer.bias, 1)
    end,
    fold = function(layer, gradient)
      layer.gradWeight:add(gradient:view(-1, layer.kH, layer.kW):index(1, places(layer)))
    end,
  })

  function class:__init(links, kW, kH, dW, dH)
    nn.Module.__init(self)
    if not (torch.isTensor(links) and links:dim() == 2 and links:size(2) == 2) then
      errors.raise("expected an n x 2 table of connections, got %s", errors.describe(links))
    elseif links:min() < 1 then
      errors.raise("expected planes that count from 1, got %s", links:min())
    end
    window.set(self, kW, kH, dW or 1, dH or 1, 0, 0)
    self.connTable = links
    self.nInputPlane = math.floor(links:select(2, 1):max())
    self.nOutputPlane = math.floor(links:select(2, 2):max())
    grid.addParameters(self, { links:size(1), self.kH, self.kW }, { self.nOutputPlane })
  end

  ---By default each output plane's bound follows the count of its own connections.
  function class:reset(deviation)
    grid.draw(self, deviation, self.kW * self.kH)
    if not deviation then
      local targets = self.connTable:select(2, 2):long()
      local counts = torch.DoubleTensor(self.nOutputPlane):zero()
      counts:indexAdd(1, targets, torch.DoubleTensor(targets:size(1)):fill(1))
      local factors = counts:cmax(1):rsqrt()
      factors = grid.resize(self.weight.new(), self.weight, { self.nOutputPlane }):copy(factors)
      self.weight:cmul(factors:index(1, targets):view(-1, 1, 1):expandAs(self.weight))
      if self.bias then
        self.bias:cmul(factors)
      end
    end
  end

  local convert = class.type

  ---The connections keep their class, since 16 bits cannot count many planes.
  function class:type(name, cache)
    cache = cache or {}
    cache[self.connTable] = self.connTable
    return convert(self, name, cache)
  end
end

return connections
