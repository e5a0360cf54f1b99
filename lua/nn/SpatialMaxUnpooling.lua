-- Undoes an `nn.SpatialMaxPooling`: puts each value where that found its maximum, among zeros.

local nn, torch = require("nn"), require("torch")
local unpooling = require("nn.internal.unpooling")
local window = require("nn.internal.window")

---`nn.SpatialMaxUnpooling(pooling)`
---The input is shaped like that layer's last output, and the output like its last input. Its
---windows must not overlap.
---@class nn.SpatialMaxUnpooling : nn.Module
---@field pooling nn.SpatialMaxPooling
local SpatialMaxUnpooling = torch.class("nn.SpatialMaxUnpooling", "nn.Module", nn)

unpooling.define(SpatialMaxUnpooling, "nn.SpatialMaxPooling", { "H", "W" }, function(pooling)
  local choice = pooling.indices
  -- In a file from Torch7 the indices are of another kind.
  if choice and (choice:type():find("Byte") or choice:type():find("Int")) then
    local height, width = pooling.iheight, pooling.iwidth
    return {
      {
        choice = choice,
        height = height,
        width = width,
        window = { window.of(pooling, 0, pooling.ceil_mode) },
      },
    }
  end
end)

return SpatialMaxUnpooling
