local support = require("spec.support")

-- Batch statistics magnify any difference in rounding, and only a GPU has the time for many samples.
require("spec.nn.curves")(
  "resnet50",
  support.onGpu and { batch = 32, side = 64, narrow = 8 } or { batch = 4, side = 32, narrow = 16 },
  support.onGpu and 0.05 or 1e-3
)
