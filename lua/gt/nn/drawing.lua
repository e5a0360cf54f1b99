-- Lets a model build its layers without the first weights that it would only replace.

local drawing = { off = false }

---Until the result is closed, new weights are zeros.
---@return table guard
function drawing.suspend()
  local before = drawing.off
  drawing.off = true
  return setmetatable({}, {
    __close = function()
      drawing.off = before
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
  return drawing.off
end

return drawing
