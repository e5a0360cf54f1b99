-- Lets a model build its layers without the first weights that it would only replace.

local drawing = { off = false, frozen = false }

---Until the result is closed, new weights are zeros.
---@param frozen? boolean new layers are frozen too, so their gradients never take memory together
---@return table guard
function drawing.suspend(frozen)
  local before, wasFrozen = drawing.off, drawing.frozen
  drawing.off, drawing.frozen = true, frozen or wasFrozen
  return setmetatable({}, {
    __close = function()
      drawing.off, drawing.frozen = before, wasFrozen
    end,
  })
end

---@param layer nn.Module
---@return boolean skipped
function drawing.skips(layer)
  if drawing.off then
    for _, parameter in ipairs(layer:parameters() or {}) do
      parameter:zero()
    end
  end
  if drawing.frozen then
    require("nn.internal.freezing").layer(layer)
  end
  return drawing.off
end

return drawing
