-- Turns logits into log-probabilities, for `nn.ClassNLLCriterion`.

local nn, torch = require("nn"), require("torch")

---    output[i] = input[i] - log(sum(exp(input)))
---
---The sum runs over the features of a vector or of each row of a matrix, and over the channels at
---each pixel of an image or a batch of images. It takes no dimension.
---@class nn.LogSoftMax : nn.Module
local LogSoftMax = torch.class("nn.LogSoftMax", "nn.Module", nn)

require("nn.internal.softmax").define(LogSoftMax, true)

return LogSoftMax
