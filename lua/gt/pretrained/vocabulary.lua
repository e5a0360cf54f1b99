-- The files of a byte-level BPE tokenizer: tokenizer.json, or vocab.json with merges.txt. They spell
-- each byte as a printable character, and number the tokens from 0.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local source = require("gt.pretrained.source")
local text = require("gt.pretrained.text")

local vocabulary = {}

---@class gt.pretrained.Vocabulary
---@field place string starts a message
---@field ids table<string, integer> by spelling, counted from 0
---@field merges string[][] pairs of spellings, best first
---@field added table<string, integer> ids of texts that are tokens as they stand
---@field prefixSpace boolean whether a space is put before a text that starts without one

vocabulary.END_OF_TEXT = "<|endoftext|>"

---The spelling of each byte, from 0. A byte that is not printable in Latin-1 takes the next
---character from 256 on.
---@type table<integer, string>
vocabulary.SPELLINGS = {}
local substitute = 256
for byte = 0, 255 do
  local printable = byte > 32 and byte < 127 or byte > 160 and byte ~= 173
  vocabulary.SPELLINGS[byte] = utf8.char(printable and byte or substitute)
  substitute = substitute + (printable and 0 or 1)
end

local ID = fields.kind("a whole number from 0 to 2^24", function(id)
  return math.type(id) == "integer" and id >= 0 and id <= 1 << 24
end)
local ABSENT = {
  fields.kind("null, as in GPT-2", function(value)
    return value == ""
  end),
  optional = true,
}
local OFF, ON = { fields.oneOf(false), false }, { fields.oneOf(true), true }
local PAIR = fields.list(fields.text, 2)

---@param place string
---@param ids any
---@return table<string, integer> ids
local function checkIds(place, ids)
  for spelling, id in pairs(fields.one(place, "the vocabulary", fields.table, ids)) do
    if type(spelling) ~= "string" or spelling == "" or not ID.accept(id) then
      fields.one(place, ("the id of '%s'"):format(spelling), ID, id)
      errors.raise("%s: expected texts as tokens, got %s", place, fields.show(spelling))
    end
  end
  return ids
end

---@param place string
---@param where string
---@param merge any two spellings, as a list or with a space between them
---@return string[] pair
local function checkMerge(place, where, merge)
  local pair = type(merge) == "string" and { merge:match("^%s*(%S+)%s+(%S+)%s*$") } or merge
  return PAIR.accept(pair)
    or errors.raise("%s: expected two tokens %s, got %s", place, where, fields.show(merge))
end

---@param processor table
---@return boolean
local function addsTokens(processor)
  if type(processor.single) == "table" then -- a template, of which one part is the text
    return #processor.single > 1
  end
  return (processor.type or "ByteLevel") ~= "ByteLevel"
end

---@param op string
---@param path string
---@return gt.pretrained.Vocabulary
local function readWhole(op, path)
  local place, whole = op .. ": " .. path, text.readJson(op, path)
  local parts = fields.pick(place, whole, {
    model = { fields.table },
    pre_tokenizer = { fields.table },
    post_processor = { fields.table, {} },
    added_tokens = { fields.list(fields.table), {} },
    normalizer = ABSENT,
  })
  local splitter = fields.pick(place .. ": pre_tokenizer", parts.pre_tokenizer, {
    type = { fields.oneOf("ByteLevel") },
    add_prefix_space = { fields.flag, false },
    use_regex = ON,
  })
  if addsTokens(parts.post_processor) then
    errors.raise("%s: its post_processor adds tokens to each text, which GPT-2's does not", place)
  end
  local model = fields.pick(place .. ": model", parts.model, {
    type = { fields.oneOf("BPE"), "BPE" },
    merges = { fields.table },
    continuing_subword_prefix = ABSENT,
    end_of_word_suffix = ABSENT,
    ignore_merges = OFF,
  })
  local merges, added = {}, {}
  for i, merge in ipairs(model.merges) do
    merges[i] = checkMerge(place, "in merge " .. i, merge)
  end
  local rules =
    { id = { ID }, content = { fields.text }, lstrip = OFF, rstrip = OFF, single_word = OFF }
  for _, entry in ipairs(parts.added_tokens) do
    local token = fields.pick(place .. ": added_tokens", entry, rules)
    added[token.content] = token.id
  end
  return {
    place = place,
    ids = checkIds(place, parts.model.vocab),
    merges = merges,
    added = checkIds(place, added),
    prefixSpace = splitter.add_prefix_space,
  }
end

---@param from gt.pretrained.Source
---@param path string of vocab.json
---@return gt.pretrained.Vocabulary
local function readParts(from, path)
  local op, mergesPath = from.op, source.need(from, "merges.txt")
  local ids, merges, number = checkIds(op .. ": " .. path, text.readJson(op, path)), {}, 0
  local place = op .. ": " .. mergesPath
  for line in (text.read(op, mergesPath):gsub("\r\n?", "\n") .. "\n"):gmatch("(.-)\n") do
    number = number + 1
    if line:find("%S") and not (#merges == 0 and line:find("^%s*#version")) then
      merges[#merges + 1] = checkMerge(place, "on line " .. number, line)
    end
  end
  local more = from:present("added_tokens.json") or from:fetch("added_tokens.json", true)
  local added = more and checkIds(op .. ": " .. more, text.readJson(op, more)) or {}
  added[vocabulary.END_OF_TEXT] = added[vocabulary.END_OF_TEXT] or ids[vocabulary.END_OF_TEXT]
  local unmade = -#merges
  for spelling in pairs(ids) do
    unmade = unmade + (utf8.len(spelling) ~= 1 and not added[spelling] and 1 or 0)
  end
  if unmade > #merges // 100 then -- a few may be special tokens
    local message = "%s may be cut short: no merge makes %d of the vocabulary's tokens"
    errors.warnOnce(mergesPath, message, place, unmade)
  end
  return { place = place, ids = ids, merges = merges, added = added, prefixSpace = false }
end

---@param from gt.pretrained.Source
---@return gt.pretrained.Vocabulary
function vocabulary.read(from)
  local path, whole = source.either(from, "tokenizer.json", "vocab.json")
  return whole and readWhole(from.op, path) or readParts(from, path)
end

---@return gt.pretrained.Vocabulary vocabulary a token for each byte, and one for the end of a text
function vocabulary.ofBytes()
  local ids = { [vocabulary.END_OF_TEXT] = 256 }
  for byte = 0, 255 do
    ids[vocabulary.SPELLINGS[byte]] = byte
  end
  local added = { [vocabulary.END_OF_TEXT] = 256 }
  return { place = "", ids = ids, merges = {}, added = added, prefixSpace = false }
end

---@param op string
---@param path string of a tokenizer.json
---@param words gt.pretrained.Vocabulary
function vocabulary.write(op, path, words)
  local added, merges = {}, {}
  for content, id in pairs(words.added) do
    local token = { id = id, content = content, special = content == vocabulary.END_OF_TEXT }
    token.single_word, token.lstrip, token.rstrip, token.normalized = false, false, false, false
    added[#added + 1] = token
  end
  table.sort(added, function(a, b)
    return a.id < b.id
  end)
  for i, pair in ipairs(words.merges) do
    merges[i] = table.concat(pair, " ")
  end
  local byteLevel =
    { type = "ByteLevel", add_prefix_space = words.prefixSpace, trim_offsets = true }
  text.writeJson(op, path, {
    version = "1.0",
    added_tokens = added,
    pre_tokenizer = byteLevel,
    decoder = byteLevel,
    model = { type = "BPE", vocab = words.ids, merges = merges },
  })
end

return vocabulary
