-- argcheck.doc: the manual that a package carries in its source. Its texts are kept only between
-- `record` and `stop`.

local errors = require("gtrun.base.errors")

local doc = {}

---@type string[]?
local texts

function doc.record()
  texts = {}
end

---@return boolean
function doc.isRecording()
  return texts ~= nil
end

---@param text string
function doc.doc(text)
  if texts then
    texts[#texts + 1] = text
  end
end

---@return string manual
function doc.stop()
  if not texts then
    errors.raise("argcheck.doc.stop: call record first")
  end
  local manual = table.concat(texts --[[@as string[] ]], "\n")
  texts = nil
  return manual
end

return setmetatable(doc, {
  __call = function(_, text)
    doc.doc(text)
  end,
})
