-- A tokenizer's files. However it was saved, they come down to the table of a tokenizer.json, which
-- says all that is done to a text, and that of a tokenizer_config.json, which names special tokens.

local bytes = require("gt.pretrained.tokenizing.bytes")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local json = require("gtrun.base.json")
local model = require("gt.pretrained.tokenizing.model")
local parts = require("gt.pretrained.tokenizing.parts")
local settings = require("gt.pretrained.tokenizing.settings")
local source = require("gt.pretrained.source")
local tablex = require("pl.tablex")
local text = require("gt.pretrained.text")

local files = {}

---Only texts, so that it is quickly sent to another thread.
---@class gt.tokenizer.Files
---@field op string
---@field folder string for messages
---@field contents table<string, string> by name

local VOCABULARIES = { "tokenizer.json", "vocab.json", "vocab.txt" }
local OPTIONAL = {
  "tokenizer_config.json",
  "special_tokens_map.json",
  "added_tokens.json",
  "chat_template.jinja",
  "config.json",
  "sentence_bert_config.json",
}

---@param from gt.pretrained.Source
---@return gt.tokenizer.Files
function files.read(from)
  local path, main = source.first(from, table.unpack(VOCABULARIES))
  local contents = { [main] = text.read(from.op, path) }
  if main == "vocab.json" then
    contents["merges.txt"] = text.read(from.op, source.need(from, "merges.txt"))
  end
  for _, name in ipairs(OPTIONAL) do
    local optional = source.optional(from, name)
    contents[name] = optional and text.read(from.op, optional)
  end
  return { op = from.op, folder = path:sub(1, -#main - 2), contents = contents }
end

---@return gt.tokenizer.Files files of a token for each byte, and one for the end of a text
function files.ofBytes()
  local ids = { ["<|endoftext|>"] = 256 }
  for byte, spelling in pairs(bytes.SPELLINGS) do
    ids[spelling] = byte
  end
  local contents = { ["vocab.json"] = json.encode(ids), ["merges.txt"] = "" }
  return { op = "pretrained.byteTokenizer", folder = "", contents = contents }
end

---@param contents string
---@return fun(): string lines
local function linesOf(contents)
  return (contents:gsub("\r\n?", "\n"):gsub("[^\n]$", "%0\n")):gmatch("(.-)\n")
end

---@param place string
---@param ids table<string, integer>
---@param contents string of merges.txt
---@return table description
local function fromMerges(place, ids, contents)
  local merges, number = {}, 0
  for line in linesOf(contents) do
    number = number + 1
    if line:find("%S") and not (#merges == 0 and line:find("^%s*#version")) then
      merges[#merges + 1] =
        { model.splitMerge(place, "on line " .. number, (line:gsub("%s", " "))) }
    end
  end
  local unmade = -#merges
  for spelling in pairs(ids) do
    spelling = tostring(spelling)
    unmade = unmade + (utf8.len(spelling) ~= 1 and not spelling:find("^<.+>$") and 1 or 0)
  end
  if unmade > #merges // 100 then -- a few may be special tokens of another form
    local message = "%s may be cut short: no merge makes %d of the vocabulary's tokens"
    errors.warnOnce(place, message, place, unmade)
  end
  return {
    model = { type = "BPE", vocab = ids, merges = merges },
    pre_tokenizer = { type = "ByteLevel" },
  }
end

---@param contents string of vocab.txt, with a token on each line
---@return table description
local function fromWordList(contents)
  local ids, count = {}, 0
  for line in linesOf(contents) do
    line = line:match("^(.-)[ \t]*$")
    ids[line], count = line ~= "" and count or nil, count + 1
  end
  return {
    model = {
      type = "WordPiece",
      vocab = ids,
      unk_token = "[UNK]",
      continuing_subword_prefix = "##",
      max_input_chars_per_word = 100,
    },
    normalizer = {
      type = "BertNormalizer",
      clean_text = true,
      handle_chinese_chars = true,
      lowercase = true,
    },
    pre_tokenizer = { type = "BertPreTokenizer" },
    decoder = { type = "WordPiece", prefix = "##", cleanup = true },
  }
end

---@param saved gt.tokenizer.Files
---@return table description as in tokenizer.json, with the settings of the other files applied
---@return gt.tokenizer.Settings settings the rest of those
---@return table<integer, string> spellings of the model's tokens
---@return string place starts a message about the description
function files.interpret(saved)
  local contents = saved.contents
  local function placeOf(name)
    return ("%s: %s/%s"):format(saved.op, saved.folder, name)
  end
  local function parse(name)
    return contents[name] and text.parseJson(saved.op, saved.folder .. "/" .. name, contents[name])
  end
  local main = contents["vocab.json"] and "merges.txt"
    or contents["vocab.txt"] and "vocab.txt"
    or "tokenizer.json"
  local place = placeOf(main)
  local description = parse("tokenizer.json")
    or main == "vocab.txt" and fromWordList(contents[main])
    or fromMerges(place, parse("vocab.json"), contents[main])
  fields.one(place, "model", fields.table, description.model)
  local spellings = model.spellings(place .. ": model", description.model)
  local others = {
    place = placeOf("tokenizer_config.json"),
    complete = main == "tokenizer.json",
    config = parse("tokenizer_config.json") or {},
    specialTokens = parse("special_tokens_map.json") or {},
    addedTokens = parse("added_tokens.json") or {},
    model = parse("config.json") or {},
    sentences = parse("sentence_bert_config.json") or {},
    template = contents["chat_template.jinja"],
  }
  return description, settings.apply(place, description, others), spellings, place
end

---Python's reader insists on fields for which ours has defaults.
---@param description table
---@return boolean? prefixSpace if a ByteLevel pre-tokenizer says
local function complete(description)
  local prefixSpace
  for key, list in pairs({ pre_tokenizer = "pretokenizers", decoder = "decoders" }) do
    for _, part in ipairs(parts.flatten("", description[key], list)) do
      if part.type == "ByteLevel" then
        part.add_prefix_space, part.trim_offsets = part.add_prefix_space or false, true
        prefixSpace = prefixSpace or key == "pre_tokenizer" and part.add_prefix_space
      end
    end
  end
  for _, part in ipairs(parts.flatten("", description.post_processor, "processors")) do
    part.special_tokens = part.special_tokens and json.object(part.special_tokens)
  end
  description.version, description.truncation, description.padding = "1.0", nil, nil
  return prefixSpace
end

---Writes the two files, under the class with which transformers takes tokenizer.json as it stands.
---@param op string
---@param folder string
---@param saved gt.tokenizer.Files
function files.write(op, folder, saved)
  local description, given = files.interpret(saved)
  local config = tablex.union(given.named, {
    tokenizer_class = "PreTrainedTokenizerFast",
    add_prefix_space = complete(description),
    model_max_length = given.model_max_length,
    padding_side = given.padding_side,
    truncation_side = given.truncation_side,
    split_special_tokens = given.split_special_tokens,
    clean_up_tokenization_spaces = given.clean_up_tokenization_spaces,
    model_input_names = given.model_input_names,
    added_tokens_decoder = json.object({}),
  })
  for _, token in ipairs(description.added_tokens) do
    config.added_tokens_decoder[tostring(token.id)] = tablex.difference(token, { id = true })
  end
  for name, template in pairs(given.templates) do
    config.chat_template = config.chat_template or {}
    table.insert(config.chat_template, { name = name, template = template })
  end
  local default, path = given.templates.default, folder .. "/chat_template.jinja"
  if default and #config.chat_template == 1 then
    config.chat_template = nil
    text.write(op, path, default)
  else
    os.remove(path) -- an earlier tokenizer's would be read in the place of this one's
  end
  text.write(op, folder .. "/tokenizer.json", json.encode(description))
  text.writeJson(op, folder .. "/tokenizer_config.json", config)
end

return files
