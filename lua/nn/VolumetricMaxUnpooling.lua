-- `nn.SpatialMaxUnpooling` for an `nn.VolumetricMaxPooling`.

local nn, torch = require("nn"), require("torch")
local unpooling = require("nn.internal.unpooling")
local volumePooling = require("nn.internal.volumePooling")
local window = require("nn.internal.window")

---`nn.VolumetricMaxUnpooling(pooling)`
---@class nn.VolumetricMaxUnpooling : nn.Module
---@field pooling nn.VolumetricMaxPooling
local VolumetricMaxUnpooling = torch.class("nn.VolumetricMaxUnpooling", "nn.Module", nn)

unpooling.define(
  VolumetricMaxUnpooling,
  "nn.VolumetricMaxPooling",
  { "T", "H", "W" },
  function(pooling)
    local kept = pooling.scratch
    return kept
      and {
        {
          choice = kept.inFrame,
          height = pooling.iheight,
          width = pooling.iwidth,
          window = { window.of(pooling, 0, pooling.ceil_mode) },
        },
        {
          choice = kept.inTime,
          height = pooling.itime,
          width = kept.inTime:size(4),
          window = { volumePooling.alongTime(pooling, 0) },
        },
      }
  end
)

return VolumetricMaxUnpooling
