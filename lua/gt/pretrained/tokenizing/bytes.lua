-- The alphabet of byte-level vocabularies, which spell each byte as a printable character: one that
-- is printable in Latin-1 as itself, and the others as the characters from 256 on.

local bytes = {}

---@type table<integer, string> by byte, from 0
bytes.SPELLINGS = {}

local BYTE_OF, substitute = {}, 256
for byte = 0, 255 do
  local printable = byte > 32 and byte < 127 or byte > 160 and byte ~= 173
  local spelling = utf8.char(printable and byte or substitute)
  bytes.SPELLINGS[byte], BYTE_OF[spelling] = spelling, string.char(byte)
  substitute = substitute + (printable and 0 or 1)
end

---@param spelling string
---@return string bytes that it stands for
function bytes.of(spelling)
  return (spelling:gsub(utf8.charpattern, BYTE_OF))
end

return bytes
