-- Definitions of the layers over sequences, images and volumes, one output element at a time.

local harness = require("spec.nn.harness")

local formulas = {}

-- The element of nested tables at the given indices; nil outside them.
function formulas.at(x, index, ...)
  if not index or not x then
    return x
  end
  return formulas.at(x[index], ...)
end

-- Calls visit with each combination of indices up to the given sizes, and sums what it returns.
function formulas.sum(size, visit)
  return harness.tabulate(size, visit):sum()
end

-- Where the tap-th place of the window at `position` falls, along the dimension called `letter`.
function formulas.place(layer, letter, position, tap)
  return (position - 1) * layer["d" .. letter]
    + (tap - 1) * (layer["dilation" .. letter] or 1)
    + 1
    - (layer["pad" .. letter] or 0)
end

-- A case for harness.layer: the input's and the output's sizes, and an element of the output from
-- the input (as tables), the layer and its indices.
function formulas.layer(name, layer, inputSize, outputSize, element)
  harness.layer(name, {
    layer = layer,
    input = torch.isTensor(inputSize) and inputSize or harness.values(table.unpack(inputSize)),
    reference = function(x, fresh)
      return harness.tabulate(outputSize, function(...)
        return element(x, fresh, ...)
      end)
    end,
  })
end

return formulas
