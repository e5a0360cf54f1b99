-- Added tokens: texts such as <|im_end|> that are one token wherever they stand.

local parts = require("gt.pretrained.tokenizing.parts")

---As tokenizer.json lists them.
---@class gt.tokenizer.Added
---@field id integer from 0
---@field content string
---@field special boolean it stands for no text, and `decode` can leave it out
---@field normalized boolean it is looked for after the normalizer, and not before
---@field lstrip boolean it takes in the white space before it
---@field rstrip boolean and after it
---@field single_word boolean it does not match inside a word

---@param expression string
---@return fun(text: string, at: integer?): boolean test of the character that starts at a place
local function characterTest(expression)
  local pattern
  return function(text, at)
    local character = at and text:match("^" .. utf8.charpattern, at)
    pattern = pattern or parts.compile("added_tokens", expression)
    return character and utf8.len(character) and pattern:replace(character, "") == "" or false
  end
end

local isSpace, isInWord = characterTest([[\s]]), characterTest("[\\w\\x{200c}\\x{200d}]")

---@param text string
---@param at integer
---@return integer? start of the character before that place
local function before(text, at)
  repeat
    at = at - 1
  until at < 1 or text:byte(at) & 0xc0 ~= 0x80
  return at >= 1 and at or nil
end

---@param token gt.tokenizer.Added
---@param text string
---@param first integer where its content starts
---@param after integer and the place after that
---@param free integer the first place that no earlier token has taken
---@return integer? first of all that it takes; nil if it does not match here
---@return integer? after
local function extent(token, text, first, after, free)
  if token.single_word and (isInWord(text, before(text, first)) or isInWord(text, after)) then
    return nil
  end
  while token.lstrip and first > free and isSpace(text, before(text, first)) do
    first = before(text, first) --[[@as integer]]
  end
  while token.rstrip and isSpace(text, after) do
    after = text:match("^" .. utf8.charpattern .. "()", after)
  end
  return first, after
end

---Appends a text to a list as its added tokens and the texts between them, none of which is empty.
---@alias gt.tokenizer.Cut fun(text: string, into: any[], literal: boolean): any[]

---The token that starts first wins, and the longest of those that start together.
---@param byContent table<string, gt.tokenizer.Added>
---@return gt.tokenizer.Cut cut with `literal`, special tokens stay text
return function(byContent)
  local starts, lengths, hasLength = {}, {}, {}
  for content in pairs(byContent) do
    starts[content:sub(1, 1)] = true
    lengths[#lengths + 1], hasLength[#content] = not hasLength[#content] and #content or nil, true
  end
  table.sort(lengths)
  local start = table.concat(require("pl.tablex").keys(starts))
  local plain = #start == 1 -- as it usually is, and much the faster to look for
  start = plain and start or "[" .. start:gsub("%p", "%%%0") .. "]"

  return function(text, into, literal)
    local free, at = 1, lengths[1] and text:find(start, 1, plain)
    while at do
      local token, length ---@type any, integer
      for i = #lengths, 1, -1 do
        length = lengths[i]
        token = at + length - 1 <= #text and byContent[text:sub(at, at + length - 1)]
        if token then
          break
        end
      end
      local first, after ---@type any, any
      if token and not (literal and token.special) then
        first, after = extent(token, text, at, at + length, free)
      end
      if token and first then
        into[#into + 1] = first > free and text:sub(free, first - 1) or nil
        into[#into + 1], free = token.id + 1, after
      end
      at = text:find(start, after or at + (token and length or 1), plain)
    end
    into[#into + 1] = free <= #text and text:sub(free) or nil
    return into
  end
end
