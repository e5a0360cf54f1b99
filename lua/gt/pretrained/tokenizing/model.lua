-- A tokenizer's model, which spells a word in tokens: checked, and put in the form that
-- src/modules/tokenizer takes. Files number tokens from 0, and all here from 1.

local bytes = require("gt.pretrained.tokenizing.bytes")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local parts = require("gt.pretrained.tokenizing.parts")

---@class gt.tokenizer.Model
---@field kind "bytes"|"characters"|"WordPiece"|"WordLevel" the first two are BPE
---@field vocabulary table<string, integer> by the text that a token matches
---@field ofByte table<integer, integer> from byte 0, where the model has tokens for bytes
---@field rules integer[] the left, right and joined token of each merge, best first
---@field unknown? integer
---@field fuseUnknown? boolean
---@field wholeWords? boolean
---@field continuation? string
---@field longestWord? integer

local model = {}

local UNSET = {
  fields.kind("null; no other value is implemented", function(value)
    return value == "" or value == 0
  end),
  optional = true,
}
local OFF, VOCABULARY = { fields.flag, false }, { fields.table }

---@param place string
---@param where string|integer such as "on line 3", or the merge's number
---@param merge any two spellings, as a list or with a space between them
---@return string left
---@return string right
function model.splitMerge(place, where, merge)
  local left, right
  if type(merge) == "string" then
    left, right = merge:match("^ *([^ ]+) +([^ ]+) *$")
  elseif type(merge) == "table" and #merge == 2 then
    left, right = merge[1], merge[2]
  end
  if type(left) ~= "string" or type(right) ~= "string" then
    where = math.type(where) and "in merge " .. where or where
    errors.raise("%s: expected two tokens %s, got %s", place, where, fields.show(merge))
  end
  return left, right
end

---@param place string
---@param ids table<string, integer>
---@param spelling string
---@param user string what needs it
---@return integer token
local function need(place, ids, spelling, user)
  local message = "%s: %s needs the token '%s', which the vocabulary lacks"
  return (ids[spelling] or errors.raise(message, place, user, spelling)) + 1
end

---@param place string
---@param ids table<string, integer>
---@param merges any[]
---@return integer[] rules
local function rulesOf(place, ids, merges)
  local rules = {}
  for i, merge in ipairs(merges) do
    local left, right = model.splitMerge(place, i, merge)
    for k, spelling in ipairs({ left, right, left .. right }) do
      rules[3 * i - 3 + k] = ids[spelling] and ids[spelling] + 1
        or need(place, ids, spelling, ("the merge '%s %s'"):format(left, right))
    end
  end
  return rules
end

---@type table<string, gt.tokenizer.Kind>
local KINDS = {
  BPE = {
    {
      vocab = VOCABULARY,
      merges = { fields.table },
      unk_token = { fields.text, optional = true },
      fuse_unk = OFF,
      byte_fallback = OFF,
      ignore_merges = OFF,
      dropout = UNSET,
      continuing_subword_prefix = UNSET,
      end_of_word_suffix = UNSET,
    },
    function(given, place)
      local ids, ofByte = given.vocab, {}
      for byte = 0, given.byte_fallback and 255 or -1 do
        local id = ids[("<0x%02X>"):format(byte)]
        ofByte[byte] = id and id + 1
      end
      return {
        kind = "characters",
        ofByte = ofByte,
        rules = rulesOf(place, ids, given.merges),
        unknown = ids[given.unk_token] and ids[given.unk_token] + 1,
        fuseUnknown = given.fuse_unk,
        wholeWords = given.ignore_merges,
      }
    end,
  },
  WordLevel = {
    { vocab = VOCABULARY, unk_token = { fields.text } },
    function(given, place)
      return { kind = "WordLevel", unknown = need(place, given.vocab, given.unk_token, "unk_token") }
    end,
  },
  WordPiece = {
    {
      vocab = VOCABULARY,
      unk_token = { fields.text, "[UNK]" },
      continuing_subword_prefix = { fields.text, "##" },
      max_input_chars_per_word = { parts.ID, 100 },
    },
    function(given, place)
      return {
        kind = "WordPiece",
        unknown = need(place, given.vocab, given.unk_token, "unk_token"),
        continuation = given.continuing_subword_prefix,
        longestWord = given.max_input_chars_per_word,
      }
    end,
  },
}

---Early files do not say their model's type.
---@param description table
---@return string
local function guessType(description)
  return description.merges and "BPE"
    or type(description.vocab) == "table" and description.vocab[1] and "Unigram"
    or description.continuing_subword_prefix and "WordPiece"
    or "WordLevel"
end

---@param place string
---@param description table gets its `type` if it has none
---@return table<integer, string> spellings by token
function model.spellings(place, description)
  local spellings = {}
  description.type = description.type or guessType(description)
  if not KINDS[description.type] then
    parts.build(place, description, KINDS) -- refuses it by name
  end
  for spelling, id in pairs(fields.one(place, "the vocabulary", fields.table, description.vocab)) do
    if type(spelling) ~= "string" or not parts.ID.accept(id) then
      fields.one(place, ("the id of '%s'"):format(spelling), parts.ID, id)
      errors.raise("%s: expected texts as tokens, got %s", place, fields.show(spelling))
    elseif spellings[id + 1] then
      errors.raise("%s: the vocabulary gives two tokens the id %d", place, id)
    end
    spellings[id + 1] = spelling
  end
  return spellings
end

---@param place string
---@param description table that `spellings` has accepted
---@param byteLevel boolean
---@return gt.tokenizer.Model
function model.build(place, description, byteLevel)
  local built, ids = parts.build(place, description, KINDS), description.vocab
  built.vocabulary, built.rules, built.ofByte = {}, built.rules or {}, built.ofByte or {}
  if byteLevel and description.type ~= "BPE" then
    errors.raise("%s: %s after a ByteLevel pre_tokenizer is not implemented", place, built.kind)
  elseif byteLevel then
    built.kind = "bytes"
    for byte, spelling in pairs(bytes.SPELLINGS) do
      built.ofByte[byte] = ids[spelling] and ids[spelling] + 1
    end
  end
  if not byteLevel or built.wholeWords then -- otherwise no text is ever looked up
    for spelling, id in pairs(ids) do
      built.vocabulary[byteLevel and bytes.of(spelling) or spelling] = id + 1
    end
  end
  return built
end

return model
