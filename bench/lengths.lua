-- Times a transformer block's forward and backward pass on 24 lengths that it has not met, and then
-- on the same ones again. Run it with an empty cache to include all compiling. The first length also
-- pays for starting the libraries and for the kernels that all lengths share.

require("cunn")
local gt = require("gt")

local COUNT = 24

local block = gt.nn.TransformerBlock(256, 4, { causal = true }):cudaBFloat16()

for _, name in ipairs({ "new_lengths", "seen_lengths" }) do
  local timer, first, total = torch.Timer(), 0, 0
  for i = 1, COUNT do
    local x = torch.CudaBFloat16Tensor(32, 70 + 7 * i, 256):normal()
    block:backward(x, block:forward(x):clone())
    cutorch.synchronize()
    total = timer:time().real
    first = i == 1 and total or first
  end
  local line = '{"layer": "%s", "mean_ms": %.1f, "first_ms": %.1f, "others_ms": %.1f}'
  print(line:format(name, 1e3 * total / COUNT, 1e3 * first, 1e3 * (total - first) / (COUNT - 1)))
end
