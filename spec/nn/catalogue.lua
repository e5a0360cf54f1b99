-- Runs a table of layers through the harness. A row is {layer, input, reference [, note]}, and
-- reference(input, layer) works on double tensors.

local harness = require("spec.nn.harness")

return function(cases)
  for _, case in ipairs(cases) do
    local layer, input, reference, note = table.unpack(case)
    harness.layer(torch.type(layer) .. (note and " " .. note or ""), {
      layer = layer,
      input = input,
      reference = function(_, fresh)
        return reference(harness.map(input, torch.DoubleTensor.clone), fresh)
      end,
    })
  end
end
