-- Makes whole characters of bytes that arrive a few at a time.

---How many bytes at a position could start a character, and whether more of them may yet come.
---@param bytes string in which no whole character starts at that position
---@param at integer
---@return integer length at least 1
---@return boolean unfinished
local function brokenCharacter(bytes, at)
  for length = math.min(3, #bytes - at + 1), 1, -1 do
    local start = bytes:sub(at, at + length - 1)
    for _, rest in ipairs({ "\x80", "\x80\x80", "\xa0\x80", "\x80\x80\x80", "\x90\x80\x80" }) do
      if utf8.len(start .. rest) == 1 then
        return length, at + length > #bytes
      end
    end
  end
  return 1, false
end

---The function gives valid UTF-8: it keeps the start of a character until the rest arrives, and
---gives U+FFFD for broken ones. Call it with nothing at the end.
---@return fun(bytes?: string): string
return function()
  local held = ""
  return function(bytes)
    local ready = ""
    held = held .. (bytes or "")
    while held ~= "" do
      local bad = select(2, utf8.len(held)) or #held + 1
      ready, held = ready .. held:sub(1, bad - 1), held:sub(bad)
      local length, unfinished = brokenCharacter(held, 1)
      if held == "" or bytes and unfinished then
        break
      end
      ready, held = ready .. "\u{fffd}", held:sub(length + 1)
    end
    return ready
  end
end
