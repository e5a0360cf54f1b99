-- Softmax over the first dimension of a 1-D or 3-D input, or the second of a 2-D or 4-D one.

local nn, torch = require("nn"), require("torch")

---@class nn.SoftMax : nn.Module
local SoftMax = torch.class("nn.SoftMax", "nn.Module", nn)

require("nn.internal.softmax").define(SoftMax, false)

return SoftMax
