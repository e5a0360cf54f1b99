-- A tokenizer's pre-tokenizer, as the stages through which src/modules/tokenizer cuts a text into
-- words.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local parts = require("gt.pretrained.tokenizing.parts")

---A stage either cuts at a pattern, or marks spaces.
---@class gt.tokenizer.Stage
---@field action string what becomes of matches; or which pieces get a mark in front
---@field pattern? any
---@field invert? boolean
---@field space? string the mark

local GPT2_WORD = [['(?:[dmst]|ll|re|ve)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+]]
local PUNCTUATION = "[!-/:-@\\[-`{-~\\p{P}]"
local BEHAVIOR =
  fields.oneOf("Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous")

---@param expression string
---@param action string
---@param literal? boolean
---@return gt.tokenizer.Stage
local function cutting(expression, action, literal)
  return { pattern = parts.compile("pre_tokenizer", expression, literal), action = action }
end

---Each kind gives its stages; false stands for one that is switched off.
---@type table<string, gt.tokenizer.Kind>
local KINDS = {
  BertPreTokenizer = {
    {},
    function()
      return cutting([[\s+]], "Removed"), cutting(PUNCTUATION, "Isolated")
    end,
  },
  ByteLevel = {
    parts.BYTE_LEVEL,
    function(given)
      return given.add_prefix_space and { action = "always", space = " " },
        given.use_regex and cutting(GPT2_WORD, "Isolated")
    end,
  },
  CharDelimiterSplit = {
    { delimiter = { fields.text } },
    function(given)
      return cutting(given.delimiter, "Removed", true)
    end,
  },
  Digits = {
    { individual_digits = { fields.flag, false } },
    function(given)
      return cutting([[\p{N}]], given.individual_digits and "Isolated" or "Contiguous")
    end,
  },
  Metaspace = {
    parts.METASPACE,
    function(given)
      local action = given.add_prefix_space and given.prepend_scheme or "never"
      return { action = action, space = given.replacement },
        given.split and cutting(given.replacement, "MergedWithNext", true)
    end,
  },
  Punctuation = {
    { behavior = { BEHAVIOR, "Isolated" } },
    function(given)
      return cutting(PUNCTUATION, given.behavior)
    end,
  },
  Split = {
    { pattern = { fields.table }, behavior = { BEHAVIOR }, invert = { fields.flag, false } },
    function(given, place)
      local pattern = parts.pattern(place, given.pattern)
      return { pattern = pattern, action = given.behavior, invert = given.invert }
    end,
  },
  Whitespace = {
    {},
    function()
      return cutting([[\s+]], "Removed"), cutting([[[\w\x{200c}\x{200d}]+]], "Isolated")
    end,
  },
  WhitespaceSplit = {
    {},
    function()
      return cutting([[\s+]], "Removed")
    end,
  },
}

---@param place string
---@param description? table
---@return gt.tokenizer.Stage[] stages
---@return boolean byteLevel the vocabulary spells bytes, and not characters
return function(place, description)
  local stages, byteLevel = {}, false
  for _, part in ipairs(parts.flatten(place, description, "pretokenizers")) do
    if byteLevel then
      errors.raise("%s: a %s after ByteLevel is not implemented", place, fields.show(part.type))
    end
    for _, stage in ipairs({ parts.build(place, part, KINDS) }) do
      stages[#stages + 1] = stage or nil
    end
    byteLevel = part.type == "ByteLevel"
  end
  return stages, byteLevel
end
