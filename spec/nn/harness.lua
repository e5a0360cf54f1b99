-- Holds a layer, on every floating target, against a reference in plain Lua and against numerical
-- gradients.

local assert = require("luassert")
local busted = require("busted")
local core = require("gtrun.core")
local optnet = require("optnet")
local precision = require("gtrun.base.precision")
local shareBuffers = require("gt").shareBuffers
local support = require("spec.support")

local harness = {}

local phase = 0

-- Doubles within (-2, 2) that bfloat16 holds exactly. None is 0, and neighbours are far apart.
function harness.values(...)
  return torch.DoubleTensor(...):zero():apply(function()
    phase = (phase + 97) % 251
    return (2 * phase - 251) / 128
  end)
end

function harness.map(value, convert)
  if torch.isTensor(value) then
    return convert(value)
  end
  local result = {}
  for i, part in ipairs(value) do
    result[i] = harness.map(part, convert)
  end
  return result
end

local function leaves(value)
  local list = {}
  harness.map(value or {}, function(tensor)
    list[#list + 1] = tensor
  end)
  return list
end

-- A tensor whose element at (i, j, ...) is formula(i, j, ...).
function harness.tabulate(size, formula)
  local index = {}
  local function level(d)
    if d > #size then
      return formula(table.unpack(index))
    end
    local row = {}
    for i = 1, size[d] do
      index[d] = i
      row[i] = level(d + 1)
    end
    return row
  end
  return torch.DoubleTensor(level(1))
end

function harness.allClose(expected, actual, tolerance)
  expected, actual = leaves(expected), leaves(actual)
  assert.equal(#expected, #actual)
  for i, tensor in ipairs(expected) do
    assert.all_close(tensor, actual[i], tolerance)
  end
end

-- Central differences of loss() with respect to each element of a contiguous tensor.
function harness.slopes(tensor, loss)
  local flat, slopes, step = tensor:view(-1), tensor:clone(), 2 ^ -17
  for i = 1, flat:size(1) do
    local value = flat[i]
    flat[i] = value + step
    local above = loss()
    flat[i] = value - step
    slopes:view(-1)[i] = (above - loss()) / (2 * step)
    flat[i] = value
  end
  return slopes
end

-- The elements of all the storages that saving a value would write.
local function elementsIn(value, seen)
  seen = seen or {}
  value = torch.isTensor(value) and value:storage() or value
  if not (torch.isStorage(value) or type(value) == "table") or seen[value] then
    return 0
  end
  seen[value] = true
  local total = torch.isStorage(value) and value:size() or 0
  for _, part in next, type(value) == "table" and value or {} do
    total = total + elementsIn(part, seen)
  end
  return total
end

local function prepare(case)
  local layer = case.layer
  local parameters = layer:parameters() or {}
  for _, parameter in ipairs(parameters) do
    parameter:copy(harness.values(parameter:size()))
  end
  local fresh = layer:clone()
  local function forward()
    return layer:forward(harness.map(case.input, torch.DoubleTensor.clone))
  end
  local gradOutput = harness.map(forward(), function(tensor)
    return harness.values(tensor:size())
  end)
  local function slopes(tensor)
    return harness.slopes(tensor, function()
      local total, weights = 0, leaves(gradOutput)
      for i, output in ipairs(leaves(forward())) do
        total = total + output:dot(weights[i])
      end
      return total
    end)
  end
  return {
    layer = fresh,
    output = case.reference(harness.map(case.input, torch.totable), fresh),
    gradOutput = gradOutput,
    gradInput = not case.ids and harness.map(case.input, slopes),
    gradParameters = harness.map(parameters, slopes),
  }
end

-- Gradients far below half's range, as a criterion gives them, keep their digits through the layer.
local function checkScaled(layer, case, expected, target)
  local exponent = 28
  local input = harness.map(case.input, target.tensor)
  layer:zeroGradParameters()
  layer:forward(input)
  local gradOutput = harness.map(expected.gradOutput, function(tensor)
    return precision.declare(target.tensor(tensor), exponent)
  end)
  local gradInput = layer:backward(input, gradOutput, 2 ^ exponent)
  if expected.gradInput then
    local restored = harness.map(gradInput, function(tensor)
      return tensor:double():mul(2 ^ exponent)
    end)
    harness.allClose(expected.gradInput, restored, target.tolerance)
  end
  local gradients = select(2, layer:parameters()) or {}
  harness.allClose(expected.gradParameters, gradients, 2 * target.tolerance)
end

-- Copies a value that is shaped like this one, and its gradient.
local function copier(value)
  if torch.isTensor(value) then
    return nn.MulConstant(1)
  end
  local parts = nn.ParallelTable()
  for _, part in ipairs(value) do
    parts:add(copier(part))
  end
  return parts
end

-- In the middle of a model, the layer loses all that each pass wrote, and must make it again.
local function checkTakenBack(case, expected, class)
  local function convert(tensor)
    return torch.getmetatable(class).new():resizeAs(tensor):copy(tensor)
  end
  local layer, input = expected.layer:clone(), harness.map(case.input, convert)
  local model = nn.Sequential():add(copier(input)):add(layer):add(copier(expected.gradOutput))
  shareBuffers(model:type(class)):forward(input)
  for _ = 1, 2 do
    model:zeroGradParameters()
    local gradInput = model:backward(input, harness.map(expected.gradOutput, convert))
    harness.allClose(expected.gradInput or case.input * 0, gradInput, 1e-7)
    harness.allClose(expected.gradParameters, select(2, model:parameters()), 2e-7)
    harness.allClose(expected.output, model:forward(input), 1e-10)
  end
  optnet.optimizeMemory(model)
  model:forward(input)
  harness.allClose(expected.output, model:forward(input), 1e-10)
end

-- A case has a double layer, input, and reference(the input as tables, layer) -> output.
-- `ids` says that the input has no gradient. The parameters are flattened behind an odd number of
-- others, so that they are misaligned.
function harness.layer(name, case)
  local expected
  busted.describe(name, function()
    busted.it("is left with no activation by clearState", function()
      expected = expected or prepare(case)
      local layer = expected.layer:clone()
      local input = harness.map(case.input, torch.DoubleTensor.clone)
      layer(input, harness.map(expected.gradOutput, torch.DoubleTensor.clone))
      assert.is_true(elementsIn(layer:clearState()) <= elementsIn(expected.layer))
    end)

    -- A GPU would compile kernels for each layer's new neighbours.
    for _, kind in ipairs({ "Double", not support.onGpu and "CudaDouble" or nil }) do
      busted.it("works where buffers are shared, in a " .. kind .. "Tensor", function()
        expected = expected or prepare(case)
        local usual = core.large(2) -- so that even these small tensors are worth taking
        local ok, problem = pcall(checkTakenBack, case, expected, "torch." .. kind .. "Tensor")
        core.large(usual)
        assert(ok, problem)
      end)
    end

    for _, target in ipairs(support.targets()) do
      busted.it("matches its reference and numerical gradients on " .. target.name, function()
        expected = expected or prepare(case)
        local tolerance = math.max(target.tolerance, 1e-7)
        local layer = expected.layer:clone():type(target.type)
        nn.Sequential():add(nn.Linear(2, 1):type(target.type)):add(layer):getParameters()
        layer:zeroGradParameters()
        for _, scale in ipairs({ 1, -0.5 }) do
          local input = harness.map(case.input, target.tensor)
          harness.allClose(expected.output, layer:forward(input), target.tolerance)
          local gradOutput = harness.map(expected.gradOutput, target.tensor)
          local gradInput = layer:backward(input, gradOutput, scale)
          if expected.gradInput then
            harness.allClose(expected.gradInput, gradInput, tolerance)
          end
        end
        local halves = harness.map(expected.gradParameters, function(slopes)
          return slopes / 2
        end)
        harness.allClose(halves, select(2, layer:parameters()) or {}, 2 * tolerance)
        if target.kind == "Half" then
          checkScaled(layer, case, expected, target)
        end
      end)
    end
  end)
end

return harness
