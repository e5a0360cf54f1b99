-- Max pooling over windows that are not evenly spaced: adaptive and fractional.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local nn, torch = require("nn"), require("torch")

local ipairs, unpack = ipairs, table.unpack

local irregularPooling = {}

---Gives a class its forward and backward. `plan` checks the input, and for each of its last
---dimensions gives the places in the windows, from 0: longs beside it, (planes or 1) x windows x taps.
---@param class table
---@param plan fun(layer: any, input: any): torch.Tensor[]
function irregularPooling.define(class, plan)
  grid.keepsScratch(class, nn.Module)

  function class:updateOutput(input)
    local axes = plan(self, input)
    local size, shape, pixels, taps = input:size():totable(), {}, 1, 1
    for i, places in ipairs(axes) do
      pixels, taps = pixels * size[#size - #axes + i], taps * places:size(3)
      shape[1 + i], shape[1 + #axes + i] = places:size(2), places:size(3)
    end
    shape[1] = input:nElement() // pixels
    local candidates = grid.scratch(self, "candidates", axes[1], shape)
    local function spread(places, i)
      local own = torch.LongStorage(#shape):fill(1)
      own[1], own[1 + i], own[1 + #axes + i] = unpack(places:size():totable())
      return places:view(own):expandAs(candidates)
    end
    local starts = grid.scratch(self, "starts", candidates, { shape[1] })
    candidates:copy(spread(starts:range(0, shape[1] - 1):mul(pixels):add(1):view(-1, 1, 1), 1))
    for i, places in ipairs(axes) do
      local dim = #size - #axes + i
      pixels, size[dim] = pixels // size[dim], places:size(2)
      candidates:add(pixels, spread(places, i))
    end
    local values, best = grid.scratch(self, "values", input), grid.scratch(self, "best", candidates)
    values:index(grid.dense(self, "input", input):view(-1), 1, candidates:view(-1))
    torch.max(self.output, best, values:view(-1, taps), 2)
    grid.scratch(self, "winners", best):gather(candidates:view(-1, taps), 2, best)
    self.indices = self.scratch.winners:resize(torch.LongStorage(size))
    return self.output:resize(self.indices:size())
  end

  function class:updateGradInput(input, gradOutput)
    if not self.gradInput then
      return nil
    end
    local winners = grid.kept(self, "winners"):view(-1)
    grid.checkGradient(gradOutput, input, self.output:size():totable())
    grid.resize(self.gradInput, input, input:size():totable()):zero()
    self.gradInput
      :view(-1)
      :indexAdd(1, winners, grid.dense(self, "gradOutput", gradOutput):view(-1))
    return self.gradInput
  end
end

---Graham's pseudorandom sequence: window i starts at floor(step * (i + u)) - floor(step * u).
---@param layer nn.Module
---@param letter string
---@param side integer
---@param samples torch.Tensor u for each plane, as a column
---@return torch.Tensor places
local function fractionalPlaces(layer, letter, side, samples)
  local taps, planes = layer["poolSize" .. letter], samples:size(1)
  local count = layer["out" .. letter] or math.floor(layer["ratio" .. letter] * side)
  if count < 1 or count + taps - 1 > side then
    errors.raise("cannot fit %d different windows of %d into a side of %d", count, taps, side)
  end
  local doubles, step = grid.classBeside(samples, "Double"), (side - taps) / math.max(count - 1, 1)
  local u = grid.bring(layer, "u", samples, samples, doubles)
  local numbers = grid.bring(layer, "numbers", torch.LongTensor():range(0, count - 1), u)
  local starts = grid.scratch(layer, "firsts", u)
  starts:add(u:expand(planes, count), numbers:view(1, -1):expand(planes, count)):mul(step):floor()
  starts:csub(u:mul(step):floor():expandAs(starts)):select(2, count):fill(side - taps)
  local places =
    grid.scratch(layer, letter, u, { planes, count, taps }, grid.classBeside(u, "Long"))
  local within = grid.bring(layer, "within", torch.LongTensor():range(0, taps - 1), places)
  places:copy(starts:view(planes, count, 1):expandAs(places))
  return places:add(within:view(1, 1, -1):expandAs(places))
end

---Makes a class a fractional max pooling.
---@param class table
---@param letters string[] of the dimensions, in the order of the constructor and of `randomSamples`
---@param order integer[] which of those each of the input's last dimensions is
function irregularPooling.defineFractional(class, letters, order)
  function class:__init(...)
    nn.Module.__init(self)
    local arguments = { ... }
    local byRatio = check.number("the output's size or ratio", arguments[#letters + 1]) < 1
    for i, letter in ipairs(letters) do
      self["poolSize" .. letter] = check.size("poolSize" .. letter, arguments[i], 2)
      local wanted = check.number("the output's size or ratio", arguments[#letters + i])
      if not byRatio then
        self["out" .. letter] = check.size("out" .. letter, wanted)
      elseif wanted > 0 and wanted < 1 then
        self["ratio" .. letter] = wanted
      else
        errors.raise("expected ratio%s between 0 and 1, got %s", letter, wanted)
      end
    end
    self.newRandomPool = true
  end

  ---Keeps the windows from one forward to the next, or with false draws them each time again.
  function class:fixPoolingRegions(fixed)
    self.newRandomPool = fixed == false
    return self
  end

  ---Draws `randomSamples` for such an input, unless they are fixed and fit it. Torch7's name.
  function class.initSampleBuffer_(layer, input)
    local size = grid.measure(layer, input, #letters + 1)
    local shape = { #size > #letters + 1 and size[1] or 1, size[#size - #letters], #letters }
    local samples = layer.randomSamples or input.new()
    if layer.newRandomPool ~= false or samples:nElement() ~= shape[1] * shape[2] * shape[3] then
      layer.randomSamples = grid.resize(samples, input, shape):uniform()
    end
  end

  irregularPooling.define(class, function(layer, input)
    layer:initSampleBuffer_(input)
    local size, samples, axes = input:size():totable(), layer.randomSamples, {}
    for i, which in ipairs(order) do
      local column = samples:view(-1, #letters):narrow(2, which, 1)
      axes[i] = fractionalPlaces(layer, letters[which], size[#size - #letters + i], column)
    end
    return axes
  end)
end

return irregularPooling
