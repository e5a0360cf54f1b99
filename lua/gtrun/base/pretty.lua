-- Tables as readable text, for the launcher's `print` and the prompt.

local ipairs, next, rawget, tostring, type = ipairs, next, rawget, tostring, type
local find, format, gsub, rep = string.find, string.format, string.gsub, string.rep
local concat, sort, numberType = table.concat, table.sort, math.type
local metatableOf = debug.getmetatable

local M = { depth = 6 } -- how many levels are shown

---@param value any
---@return string
local function plain(value)
  return numberType(value) == "float" and format("%.14g", value) or tostring(value)
end

---Numbers first, in order, then the other keys by their text.
---@param a any
---@param b any
---@return boolean
local function keyOrder(a, b)
  local aNumber, bNumber = type(a) == "number", type(b) == "number"
  if aNumber and bNumber then
    return a < b
  elseif aNumber or bNumber then
    return aNumber
  end
  return tostring(a) < tostring(b)
end

---@param value any
---@return string? name
local function className(value)
  local meta = metatableOf(value)
  return meta and rawget(meta, "__typename")
end

---@param value table
---@return string? text nil unless the table says how it is to be shown
local function ownText(value)
  local meta = metatableOf(value)
  local text = meta and rawget(meta, "__tostring") and tostring(value)
  return text and (text ~= className(value) or meta.__tostring__) and text or nil
end

---Inside a table, a tensor shows its type and size, not its elements.
---@param value any anything but a table
---@return string
local function summary(value)
  if type(value) == "string" then
    return '"' .. value .. '"'
  end
  local name = gsub(className(value) or "", "^torch%.", "")
  if find(name, "Tensor$") then
    local sizes = value:dim() > 0 and "size: " .. concat(value:size():totable(), "x")
    return name .. " - " .. (sizes or "empty")
  elseif find(name, "Storage$") then
    return name .. " - size: " .. #value
  end
  return plain(value)
end

---@param value any
---@param depth integer of nesting, from 0
---@param open table<table, boolean> the tables that enclose this value
---@return string
local function render(value, depth, open)
  if type(value) ~= "table" then
    return summary(value)
  end
  local indent = rep("  ", depth)
  local text = ownText(value)
  if text then
    return (gsub(text, "\n", "\n" .. indent))
  end
  local head = className(value) and className(value) .. " " or ""
  if next(value) == nil then
    return head .. "{}"
  elseif open[value] then
    return head .. "<cycle>"
  elseif depth >= M.depth then
    return head .. "{...}"
  end
  local keys, lines = {}, { head .. "{" }
  for key in next, value do
    keys[#keys + 1] = key
  end
  sort(keys, keyOrder)
  open[value] = true
  for _, key in ipairs(keys) do
    local item = render(rawget(value, key), depth + 1, open)
    lines[#lines + 1] = format("%s  %s : %s", indent, plain(key), item)
  end
  open[value] = nil
  lines[#lines + 1] = indent .. "}"
  return concat(lines, "\n")
end

---@param value table
---@return string text one line for each field, sorted by key
function M.text(value)
  return render(value, 0, {})
end

return M
