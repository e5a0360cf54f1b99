-- Max pooling over windows that are not evenly spaced: adaptive and fractional.

local bands = require("nn.internal.bands")
local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local grid = require("nn.internal.grid")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")

local ipairs = ipairs

---Keeps the windows from one `forward` to the next; with false, draws them each time again.
---@alias nn.FixPoolingRegions fun(self: nn.Module, fixed?: boolean): self

local irregularPooling = {}

---Gives a class its forward and backward.
---@param class table
---@param plan fun(layer: any, input: any, backward: boolean?): nn.Bands[], torch.Tensor? checks the
---input, and gives the windows along its last dimensions; going forward, perhaps also each plane's own starts
function irregularPooling.define(class, plan)
  grid.keepsScratch(class, nn.Module)

  function class:updateOutput(input)
    local axes, starts = plan(self, input)
    local windows, size = bands.bring(self, "forward", axes, input), bands.outputSize(input, axes)
    self.indices = grid.scratch(self, "winners", input, size, grid.classBeside(input, "Long"))
    local output = grid.resize(self.output, input, size)
    kernels.window_max(
      output,
      self.indices,
      input,
      windows.bands,
      starts,
      bands.sides(windows, input, #size - #axes + 1)
    )
    return output
  end

  function class:updateGradInput(input, gradOutput)
    if not self.gradInput then
      return nil
    end
    local winners, axes = grid.kept(self, "winners"), plan(self, input, true)
    grid.checkGradient(gradOutput, input, bands.outputSize(input, axes))
    local windows = bands.bring(self, "backward", axes, input)
    grid.resize(self.gradInput, input, grid.size(input))
    kernels.window_max_grad(
      self.gradInput,
      winners,
      gradOutput,
      windows.bands,
      bands.sides(windows, input, input:dim() - #axes + 1)
    )
    return self.gradInput
  end
end

---@param layer nn.Module
---@param letter string
---@param side integer
---@param anywhere? boolean whether to span all that any plane's window may cover
---@return nn.Bands axis
---@return number step between windows
local function fractionalAxis(layer, letter, side, anywhere)
  local taps = layer["poolSize" .. letter]
  local count = layer["out" .. letter] or math.floor(layer["ratio" .. letter] * side)
  if count < 1 or count + taps - 1 > side then
    errors.raise("cannot fit %d different windows of %d into a side of %d", count, taps, side)
  end
  local step = (side - taps) / math.max(count - 1, 1)
  local axis = bands.axis(("fractional %d"):format(taps), side, count, function(i)
    if not anywhere or i == count - 1 then
      return side - taps, taps
    end
    -- The start is floor(step * i) or one more, but rounding may move it if that is nearly whole.
    local first = math.max(math.floor(step * i - 1e-6), 0)
    return first, math.min(math.floor(step * i + 1e-6) + 1 + taps, side) - first
  end)
  return axis, step
end

---What places each window, with a column for each band of the kernels' table.
---@param axes nn.Bands[]
---@param steps number[]
---@param order integer[] the column of the samples for each axis
---@param like torch.Tensor
---@return table<string, torch.Tensor> rows
local function describeWindows(axes, steps, order, like)
  local columns = #axes < 3 and { { 1, 0, 0, 0 } } or {} -- an image has a first axis of one band
  for i, axis in ipairs(axes) do
    local last = axis.of(axis.count - 1)
    for window = 0, axis.count - 1 do
      -- The last window ends with the side, where any number that is too large puts it.
      local number = window < axis.count - 1 and window or 2 * axis.side
      columns[#columns + 1] = { order[i], number, steps[i], last }
    end
  end
  local rows = grid.upload(torch.DoubleTensor(columns):t(), like, grid.classBeside(like, "Double"))
  local samples = grid.upload(rows[1], like, grid.classBeside(like, "Long"))
  return {
    sample = samples,
    number = rows[{ { 2 } }],
    step = rows[{ { 3 } }],
    last = rows[{ { 4 } }],
  }
end

---Graham's pseudorandom sequence: window i starts at floor(step * (i + u)) - floor(step * u).
---@param layer nn.Module
---@param samples torch.Tensor u for each plane and axis
---@param windows table<string, torch.Tensor>
---@return torch.Tensor starts planes x bands
local function placeWindows(layer, samples, windows)
  local drawn = grid.bring(layer, "drawn", samples, windows.step)
  local u = grid.scratch(layer, "u", drawn):index(drawn, 2, windows.sample)
  local step, firsts = windows.step:expandAs(u), grid.scratch(layer, "firsts", u)
  firsts:add(u, windows.number:expandAs(u)):cmul(step):floor()
  firsts:csub(u:cmul(step):floor()):cmin(windows.last:expandAs(u)):cmax(0)
  return grid.bring(layer, "starts", firsts, firsts, grid.classBeside(u, "Int"))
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

  irregularPooling.define(class, function(layer, input, backward)
    local size, axes, steps = grid.measure(layer, input, #letters + 1), {}, {}
    for i, which in ipairs(order) do
      axes[i], steps[i] =
        fractionalAxis(layer, letters[which], size[#size - #letters + i], backward)
    end
    if backward then
      return axes
    end
    layer:initSampleBuffer_(input)
    local windows = grid.tables(layer, "windows", bands.key(axes), input, function()
      return describeWindows(axes, steps, order, input)
    end)
    return axes, placeWindows(layer, layer.randomSamples:view(-1, #letters), windows)
  end)
end

return irregularPooling
