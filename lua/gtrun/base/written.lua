-- Numbers and text as they go into files, whatever the locale of a script or of an embedding host
-- and whatever bytes a name holds.

local concat, format, gsub, sub = table.concat, string.format, string.gsub, string.sub
local length, select, type = utf8.len, select, type

local written = {}

---`string.format` with a point as the decimal mark.
---@param pattern string
---@param ... any
---@return string
function written.format(pattern, ...)
  local half = format("%.1f", 0.5)
  if half == "0.5" then
    return format(pattern, ...)
  end
  local mark, values, count = gsub(sub(half, 2, -2), "%p", "%%%0"), { ... }, 0
  return (
    gsub(pattern, "%%[-+ #%d.]*.", function(conversion)
      if conversion == "%%" then
        return "%"
      end
      count = count + 1
      local text = format(conversion, values[count])
      return type(values[count]) == "number" and gsub(text, mark, ".") or text
    end)
  )
end

---Text that XML, JSON and dot accept, once quoted. A terminal's colour codes are dropped, and other
---control characters and bytes that are not UTF-8 become U+FFFD.
---@param text string
---@return string
function written.text(text)
  text = gsub(gsub(text, "\27%[[%d;]*m", ""), "[\0-\8\11\12\14-\31]", "\u{FFFD}")
  local parts, at = {}, 1
  repeat
    local bad = select(2, length(text, at))
    parts[#parts + 1], at = sub(text, at, bad and bad - 1), bad and bad + 1
  until not at
  return (gsub(concat(parts, "\u{FFFD}"), "\239\191[\190\191]", "\u{FFFD}")) -- U+FFFE and U+FFFF
end

return written
