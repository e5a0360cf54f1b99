-- A tokenizer's decoder, which makes text of its tokens' spellings. It works on bytes, so the
-- text may start or end inside a character.

local bytes = require("gt.pretrained.tokenizing.bytes")
local fields = require("gtrun.base.fields")
local parts = require("gt.pretrained.tokenizing.parts")

---Changes one spelling, which is at that position of the list. An added token is `verbatim`.
---@alias gt.tokenizer.Respell fun(spelling: string, position: integer, verbatim: boolean?): string

local decoder = {}

---@param text string
---@return string pattern that matches just that
local function escape(text)
  return (text:gsub("%p", "%%%0"))
end

local CLITICS = { " ([.?!,])", " (') ", " (n't)", " ('[ms])", " ('[vr]e)" }

---Takes away the spaces that WordPiece puts before punctuation and English contractions.
---@param text string
---@return string
function decoder.tidy(text)
  for _, pattern in ipairs(CLITICS) do
    text = text:gsub(pattern, "%1")
  end
  return text
end

local FUSE = {} -- the step that joins all spellings into one

---@type table<string, gt.tokenizer.Kind>
local KINDS = {
  ByteFallback = {
    {},
    function()
      return function(spelling)
        local code = spelling:match("^<0x(%x%x)>$")
        return code and string.char(tonumber(code, 16) --[[@as integer]]) or spelling
      end
    end,
  },
  ByteLevel = {
    parts.BYTE_LEVEL,
    function()
      return function(spelling, _, verbatim)
        return verbatim and spelling or bytes.of(spelling)
      end,
        FUSE
    end,
  },
  Fuse = {
    {},
    function()
      return FUSE
    end,
  },
  Metaspace = {
    parts.METASPACE,
    function(given)
      local mark = escape(given.replacement)
      local prefixed = given.add_prefix_space and given.prepend_scheme ~= "never"
      return function(spelling, position)
        return (spelling:gsub(mark, position == 1 and prefixed and "" or " "))
      end
    end,
  },
  Replace = {
    { pattern = { fields.table }, content = { fields.text } },
    function(given, place)
      local pattern = parts.pattern(place, given.pattern)
      return function(spelling)
        return utf8.len(spelling) and pattern:replace(spelling, given.content) or spelling
      end
    end,
  },
  Strip = {
    { content = { fields.text }, start = { fields.whole(0), 0 }, stop = { fields.whole(0), 0 } },
    function(given)
      local content = given.content
      return function(spelling)
        for _ = 1, math.min(given.start, #spelling) do
          spelling = spelling:sub(1, #content) == content and spelling:sub(#content + 1) or spelling
        end
        for _ = 1, math.min(given.stop, #spelling) do
          spelling = spelling:sub(-#content) == content and spelling:sub(1, -#content - 1)
            or spelling
        end
        return spelling
      end
    end,
  },
  WordPiece = {
    { prefix = { fields.text, "##" }, cleanup = { fields.flag, true } },
    function(given)
      local continues = "^" .. escape(given.prefix) .. "(.*)"
      return function(spelling, position)
        spelling = position > 1 and (spelling:match(continues) or (" " .. spelling)) or spelling
        return given.cleanup and decoder.tidy(spelling) or spelling
      end
    end,
  },
}

---@param place string
---@param description? table without one, spellings are joined by spaces
---@return fun(spellings: string[], verbatim: table<integer, boolean>): string decode overwrites the list
function decoder.build(place, description)
  local steps = {}
  for _, part in ipairs(parts.flatten(place, description, "decoders")) do
    for _, step in ipairs({ parts.build(place, part, KINDS) }) do
      steps[#steps + 1] = step
    end
  end
  return function(spellings, verbatim)
    for _, step in ipairs(steps) do
      if step == FUSE then
        spellings, verbatim = { table.concat(spellings) }, {}
      else
        for i, spelling in ipairs(spellings) do
          spellings[i] = step(spelling, i, verbatim[i])
        end
      end
    end
    return table.concat(spellings, description and "" or " ")
  end
end

return decoder
