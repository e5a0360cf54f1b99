-- Log-softmax over the first dimension of a 1-D or 3-D input, or the second of a 2-D or 4-D one.

local nn, torch = require("nn"), require("torch")

---@class nn.LogSoftMax : nn.Module
local LogSoftMax = torch.class("nn.LogSoftMax", "nn.Module", nn)

require("nn.internal.softmax").define(LogSoftMax, true)

return LogSoftMax
