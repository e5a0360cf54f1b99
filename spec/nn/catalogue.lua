-- Runs a table of layers through the harness, and through what a model goes through in its life.
-- A row is {layer, input, reference [, note]}, and reference(input, layer) works on double tensors.

local assert = require("luassert")
local busted = require("busted")
local cutorch = require("cutorch")
local harness = require("spec.nn.harness")
local support = require("spec.support")

local function clones(value)
  return harness.map(value, torch.DoubleTensor.clone)
end

local function withGaps(tensor)
  local sizes = tensor:size():totable()
  sizes[#sizes + 1] = 2
  return torch.zeros(torch.LongStorage(sizes)):select(#sizes, 2):copy(tensor)
end

local function onLastDevice(action)
  return cutorch.withDevice(support.deviceCount, action)
end

-- Gives the output, gradInput and the parameters' gradients, with the output as gradOutput.
local function results(layer, input, arrange)
  layer:zeroGradParameters()
  input = harness.map(input, arrange)
  local output = harness.map(layer:forward(input), arrange)
  local gradInput = layer:backward(input, harness.map(output, arrange))
  return { output, gradInput, select(2, layer:parameters()) or {} }
end

local function lifecycle(name, original, input)
  busted.describe(name, function()
    local layer, expected
    busted.before_each(function()
      layer = original:clone()
      expected = clones(results(layer, input, torch.DoubleTensor.clone))
    end)

    busted.it("takes strided tensors after being cleared, saved and loaded", function()
      local loaded = torch.deserialize(torch.serialize(layer:clearState()))
      assert.is_nil(loaded._scratch)
      harness.allClose(expected, results(loaded, input, withGaps), 1e-10)
    end)

    busted.it("runs in half where its input is, whatever the current device", function()
      local moved = onLastDevice(function()
        return layer:clearState():cudaHalf()
      end)
      local function place(tensor)
        return onLastDevice(function()
          return torch.CudaHalfTensor(tensor:size()):copy(tensor)
        end)
      end
      harness.allClose(expected, results(moved, input, place), 2e-2)
    end)
  end)
end

return function(cases)
  for _, case in ipairs(cases) do
    local layer, input, reference, note = table.unpack(case)
    local name = torch.type(layer) .. (note and " " .. note or "")
    harness.layer(name, {
      layer = layer,
      input = input,
      reference = function(_, fresh)
        return reference(clones(input), fresh)
      end,
    })
    lifecycle(name, layer, input)
  end
end
