-- `nn.SpatialDropout` for N x C x T x H x W volumes: it zeroes whole channels.

local nn, torch = require("nn"), require("torch")

---@class nn.VolumetricDropout : nn.SpatialDropout
local VolumetricDropout = torch.class("nn.VolumetricDropout", "nn.SpatialDropout", nn)
require("nn.internal.passFor")(VolumetricDropout, "nn.Module")

VolumetricDropout.planeDims = 3

return VolumetricDropout
