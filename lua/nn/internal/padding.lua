-- What the layers that pad images share.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local torch = require("torch")

local padding = {}

---@param layer nn.Module
---@param left integer
---@param right? integer
---@param top? integer
---@param bottom? integer
function padding.set(layer, left, right, top, bottom)
  layer.pad_l = check.number("the padding", left)
  layer.pad_r = check.number("the padding", right or left)
  layer.pad_t = check.number("the padding", top or left)
  layer.pad_b = check.number("the padding", bottom or left)
end

local MODES = { zeros = 0, mirror = 1, ["repeat"] = 2 }

---Gives a class its passes and its text.
---@param class table
---@param kind "zeros"|"mirror"|"repeat"
function padding.define(class, kind)
  local function settings(layer)
    return MODES[kind], layer.pad_t, layer.pad_b, layer.pad_l, layer.pad_r
  end

  function class:updateOutput(input)
    check.image(input)
    kernels.pad(self.output, input, settings(self))
    return self.output
  end

  function class:updateGradInput(input, gradOutput)
    if self.gradInput then
      check.tensor("gradOutput", gradOutput)
      kernels.pad_grad(self.gradInput, input, gradOutput, settings(self))
    end
    return self.gradInput
  end

  function class:__tostring__()
    local format = "%s(l=%d, r=%d, t=%d, b=%d)"
    return format:format(torch.type(self), self.pad_l, self.pad_r, self.pad_t, self.pad_b)
  end
end

return padding
