-- argcheck.doc: the manual that a package carries in its source. Its texts are kept only between
-- `record` and `stop`.

local errors = require("gt.errors")

local doc = {}

---@type string[]?
local texts

function doc.record()
  texts = {}
end

---@param text string
function doc.doc(text)
  if texts then
    texts[#texts + 1] = text
  end
end

---@return string manual
function doc.stop()
  local recorded = texts or errors.raise("argcheck.doc.stop: call record first")
  texts = nil
  return table.concat(recorded, "\n")
end

return setmetatable(doc, {
  __call = function(_, text)
    doc.doc(text)
  end,
})
