-- gt.shareBuffers: saves memory in training.
--
-- The containers do the work: see nn/internal/liveness.lua.

local check = require("nn.internal.check")
local fields = require("gtrun.base.fields")

---Lets any model reuse the memory of each layer's `gradInput` as soon as `backward` has used it.
---Afterwards only the model's own `gradInput` may be read; reading another is an error that says so.
---Layers that run a script's code keep theirs. It lasts through `clone`, `type`, saving and `clearState`.
---@param model nn.Module
---@param on? boolean false undoes it, from the next backward on
---@return nn.Module model
local function shareBuffers(model, on)
  check.model("shareBuffers", model)
  model:apply(function(module)
    module.sharesBuffers = on ~= false and module.modules and true or nil
  end)
  return model
end

return fields.strict("shareBuffers", shareBuffers)
