-- The cunn package. Every nn layer already runs on Cuda tensors, so it only loads cutorch, which
-- raises where no GPU is usable, and nn.

require("cutorch")
return require("nn")
