-- Turns logits into probabilities that add up to 1.

local nn, torch = require("nn"), require("torch")

---    output[i] = exp(input[i]) / sum(exp(input))
---
---The sum runs over the features of a vector or of each row of a matrix, and over the channels at
---each pixel of an image or a batch of images. It takes no dimension, and **a 3-D input is one
---image**, normalised over its first dimension: for batch x positions x classes, use
---`nn.Bottle(nn.SoftMax())`.
---@class nn.SoftMax : nn.Module
local SoftMax = torch.class("nn.SoftMax", "nn.Module", nn)

require("nn.internal.softmax").define(SoftMax, false)

return SoftMax
