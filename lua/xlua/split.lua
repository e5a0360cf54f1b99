-- string.split as Torch7 scripts know it.

local error, type = error, type
local find, sub = string.find, string.sub

---Cuts a string at each match of a pattern. An empty first or last piece is dropped.
---@param text string
---@param pattern? string white space by default; an empty match cuts between characters
---@return string[] pieces
return function(text, pattern)
  if type(text) ~= "string" then
    error("split: expected a string, got " .. type(text), 2)
  end
  pattern = pattern or "%s+"
  local pieces, start = {}, 1
  while start <= #text do
    local first, last = find(text, pattern, start)
    if first == start and last < first then
      first, last = find(text, pattern, start + 1)
    end
    if not first then
      pieces[#pieces + 1] = sub(text, start)
      break
    end
    if first > 1 then
      pieces[#pieces + 1] = sub(text, start, first - 1)
    end
    start = last + 1
  end
  return pieces
end
