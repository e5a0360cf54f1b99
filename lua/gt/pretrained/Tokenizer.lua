-- GPT-2's kind of tokenizer: text is cut into words, whose bytes are joined in pairs. Tokens count
-- from 1, as an embedding's rows do.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local native = require("gtrun.base.native")
local torch = require("torch")
local vocabulary = require("gt.pretrained.vocabulary")

local concat = table.concat

-- GPT-2's words. Unicode's white space is spelt out, since PCRE2's \s differs from it.
local SPACE = [[\t-\r\x{85}\p{Z}]]
local WORD = concat({
  "'(?:[dmst]|ll|re|ve)",
  " ?\\p{L}+",
  " ?\\p{N}+",
  " ?[^" .. SPACE .. "\\p{L}\\p{N}]+",
  "[" .. SPACE .. "]+(?![^" .. SPACE .. "])",
  "[" .. SPACE .. "]+",
}, "|")

local BYTE_OF = {}
for byte, spelling in pairs(vocabulary.SPELLINGS) do
  BYTE_OF[spelling] = string.char(byte)
end

---@class gt.pretrained.Tokenizer
---@field size integer the highest token
---@field endOfText? integer
---@field words gt.pretrained.Vocabulary
---@field package texts table<integer, string> by token
---@field package ofByte integer[] from byte 0; 0 for a byte with no token
---@field package encoder any nil if there are no merges
local Tokenizer = {}
Tokenizer.__index = Tokenizer

---Cuts a text at its added tokens: the first that starts, and the longest of those that start together.
---@param added table<string, integer>
---@param text string
---@return (string|integer)[] parts texts, none of them empty, and tokens
local function cut(added, text)
  local parts, starts, at = {}, {}, 1
  while at <= #text do
    local first, found = #text + 1, ""
    for content in pairs(added) do
      if (starts[content] or 0) < at then
        starts[content] = text:find(content, at, true) or math.huge
      end
      if starts[content] < first or starts[content] == first and #content > #found then
        first, found = starts[content], content
      end
    end
    parts[#parts + 1] = first > at and text:sub(at, first - 1) or nil
    parts[#parts + 1] = added[found] and added[found] + 1
    at = first + #found
  end
  return parts
end

---With no merges there are no words to find.
---@param ofByte integer[]
---@param parts (string|integer)[]
---@return torch.Tensor? tokens
---@return integer? byte one that has no token
local function encodeBytes(ofByte, parts)
  local lookup, count, at = torch.LongTensor(ofByte), 0, 1
  for _, part in ipairs(parts) do
    count = count + (type(part) == "string" and #part or 1)
  end
  local tokens = count > 0 and torch.LongTensor(count) or torch.LongTensor()
  for _, part in ipairs(parts) do
    local range = tokens:narrow(1, at, type(part) == "string" and #part or 1)
    if type(part) == "string" then
      local bytes = torch.ByteTensor(torch.ByteStorage():string(part))
      local least, place = range:index(lookup, 1, bytes:long():add(1)):min(1)
      if least[1] == 0 then
        return nil, bytes[place[1]]
      end
    else
      range:fill(part)
    end
    at = at + range:size(1)
  end
  return tokens
end

---@param text string any bytes; those that are not UTF-8 become a token each
---@return torch.Tensor tokens a LongTensor
function Tokenizer:encode(text)
  local parts = cut(self.words.added, fields.one("encode", "the text", fields.text, text))
  for i, part in ipairs(self.words.prefixSpace and parts or {}) do
    parts[i] = type(part) == "string" and not part:find("^ ") and " " .. part or part
  end
  local tokens, byte
  if self.encoder then
    tokens, byte = self.encoder:encode(parts)
  else
    tokens, byte = encodeBytes(self.ofByte, parts)
  end
  if not tokens then
    errors.raise("encode: the vocabulary has no token for the byte 0x%02x", byte)
  end
  return tokens --[[@as torch.Tensor]]
end

---@param tokens any a vector, a list or one token
---@return string bytes which may start or end inside a character
function Tokenizer:decode(tokens)
  local list = torch.isTensor(tokens) and tokens:dim() <= 1 and tokens:totable() or tokens
  local texts = {}
  for i, token in ipairs(type(list) == "table" and list or { list or false }) do
    texts[i] = self.texts[token]
      or errors.raise("decode: expected tokens from 1 to %d, got %s", self.size, fields.show(token))
  end
  return concat(texts)
end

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

---For showing tokens as they come. The function gives valid UTF-8: it keeps the start of a character
---until the rest arrives, and gives U+FFFD for broken ones. Call it with no token at the end.
---@return fun(token?: integer): string
function Tokenizer:stream()
  local held = ""
  return function(token)
    local ready = ""
    held = held .. (token and self:decode(token) or "")
    while held ~= "" do
      local bad = select(2, utf8.len(held)) or #held + 1
      ready, held = ready .. held:sub(1, bad - 1), held:sub(bad)
      local length, unfinished = brokenCharacter(held, 1)
      if held == "" or token and unfinished then
        break
      end
      ready, held = ready .. "\u{fffd}", held:sub(length + 1)
    end
    return ready
  end
end

---@param words gt.pretrained.Vocabulary
---@return integer[] rules the left, right and joined token of each merge
local function rulesOf(words)
  local rules = {}
  for _, pair in ipairs(words.merges) do
    for _, spelling in ipairs({ pair[1], pair[2], pair[1] .. pair[2] }) do
      if not words.ids[spelling] then
        local message = "%s: the merge '%s' needs the token '%s', which the vocabulary lacks"
        errors.raise(message, words.place, concat(pair, " "), spelling)
      end
      rules[#rules + 1] = words.ids[spelling] + 1
    end
  end
  return rules
end

---@param words gt.pretrained.Vocabulary
---@return gt.pretrained.Tokenizer
return function(words)
  local texts, ofByte, size = {}, {}, 0
  for spelling, id in pairs(words.ids) do
    if texts[id + 1] then
      errors.raise("%s: the vocabulary gives two tokens the id %d", words.place, id)
    end
    texts[id + 1], size = spelling:gsub(utf8.charpattern, BYTE_OF), math.max(size, id + 1)
  end
  for content, id in pairs(words.added) do
    texts[id + 1], size = content, math.max(size, id + 1)
  end
  for byte = 0, 255 do
    ofByte[byte + 1] = (words.ids[vocabulary.SPELLINGS[byte]] or -1) + 1
  end
  local rules, last = rulesOf(words), words.added[vocabulary.END_OF_TEXT]
  return setmetatable({
    size = size,
    endOfText = last and last + 1,
    words = words,
    texts = texts,
    ofByte = ofByte,
    encoder = rules[1] and native("bpe", "libpcre2-dev").new(WORD, ofByte, rules),
  }, Tokenizer)
end
