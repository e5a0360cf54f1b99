-- tokenizer_config.json and its smaller kin. Most of their settings are put into the table of
-- tokenizer.json, as the transformers class that they name would put them.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local json = require("gtrun.base.json")
local parts = require("gt.pretrained.tokenizing.parts")
local tablex = require("pl.tablex")

local settings = {}

---@class gt.tokenizer.Settings
---@field named table<string, string> special tokens by role, such as `eos_token`
---@field templates table<string, string> for chats, by name
---@field model_max_length? integer
---@field padding_side "left"|"right"
---@field truncation_side "left"|"right"
---@field split_special_tokens boolean
---@field clean_up_tokenization_spaces boolean
---@field model_input_names? string[]

local END_OF_TEXT = "<|endoftext|>"

---The special tokens of each class of transformers, where the files name no others.
local CLASSES = {
  Bert = { unk = "[UNK]", sep = "[SEP]", pad = "[PAD]", cls = "[CLS]", mask = "[MASK]" },
  GPT2 = { unk = END_OF_TEXT, bos = END_OF_TEXT, eos = END_OF_TEXT },
  Llama = { unk = "<unk>", bos = "<s>", eos = "</s>" },
  Qwen2 = { unk = END_OF_TEXT, eos = END_OF_TEXT, pad = END_OF_TEXT },
  Roberta = {
    unk = "<unk>",
    bos = "<s>",
    eos = "</s>",
    sep = "</s>",
    cls = "<s>",
    pad = "<pad>",
    mask = "<mask>",
  },
}
local CLASS_OF = {
  bert = "Bert",
  DistilBert = "Bert",
  Electra = "Bert",
  gpt2 = "GPT2",
  qwen2 = "Qwen2",
  qwen3 = "Qwen2",
  roberta = "Roberta",
  Bart = "Roberta",
}
local QWEN_WORD = [[(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|]]
  .. [[ ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+]]

local MAYBE, OFF = { fields.flag, optional = true }, { fields.flag, false }
local SIDE = { fields.oneOf("left", "right"), optional = true }
local RULES = {
  tokenizer_class = { fields.text, optional = true },
  add_bos_token = MAYBE,
  add_eos_token = MAYBE,
  add_prefix_space = MAYBE,
  do_lower_case = MAYBE,
  strip_accents = MAYBE,
  tokenize_chinese_chars = MAYBE,
  legacy = OFF,
  split_special_tokens = OFF,
  clean_up_tokenization_spaces = OFF,
  padding_side = SIDE,
  truncation_side = SIDE,
  model_max_length = { fields.positive, optional = true },
  model_input_names = { fields.list(fields.text), optional = true },
  added_tokens_decoder = { fields.table, optional = true },
  do_basic_tokenize = { fields.oneOf(true), true },
  never_split = { fields.list(fields.text, 0), optional = true },
  fix_mistral_regex = { fields.oneOf(false), false },
}

local TOKEN = {
  id = { parts.ID, optional = true },
  content = {
    fields.kind("a string that is not empty", function(content)
      return type(content) == "string" and content ~= ""
    end),
  },
  special = MAYBE,
  normalized = MAYBE,
  lstrip = OFF,
  rstrip = OFF,
  single_word = OFF,
}

---@param given table
---@param description table
---@param others table
---@return string? class nil if the files ask for none that changes tokenizer.json
local function classOf(given, description, others)
  local declared = given.tokenizer_class or others.model.tokenizer_class
  local name = declared and tostring(declared):gsub("Fast$", ""):gsub("Tokenizer$", "")
    or others.model.model_type
  local class = CLASSES[name] and name or CLASS_OF[name]
  local generic = not declared or name == "PreTrained" or name == "TokenizersBackend"
  if not others.complete and (not class and not generic or class == "Llama") then
    local message = "%s: the tokenizer_class '%s' is not implemented without a tokenizer.json"
    errors.raise(message, others.place, declared)
  end
  if class or declared and others.complete then
    return class
  end
  return description.model.type == "WordPiece" and "Bert" or not others.complete and "GPT2" or nil
end

---@param place string
---@param description table
---@param others table
---@param class? string
---@return table<string, string> named
local function gatherTokens(place, description, others, class)
  local ids, config, byContent, list = description.model.vocab, others.config, {}, {}
  local function add(from, entry, id, special)
    local token = fields.pick(from, type(entry) == "table" and entry or { content = entry }, TOKEN)
    local known = byContent[token.content]
    if known and not id then
      known.special = true
      return token.content
    end
    token.id = id and fields.one(from, "the id of " .. token.content, parts.ID, id)
      or ids[token.content]
    token.special = special or token.special or false
    token.normalized = token.normalized or token.normalized == nil and not token.special
    byContent[token.content], list[#list + 1] = tablex.update(known or {}, token), nil
    list[#list + 1] = not known and byContent[token.content] or nil
    return token.content
  end

  local listed = description.added_tokens or {}
  for _, entry in ipairs(fields.one(place, "added_tokens", fields.list(fields.table), listed)) do
    add(place .. ": added_tokens", entry, entry.id or "none")
  end
  for id, entry in pairs(config.added_tokens_decoder or {}) do
    add(others.place, entry, math.tointeger(tonumber(id)) or id)
  end
  if not config.added_tokens_decoder then -- which took the place of these two files
    config = tablex.union(config, others.specialTokens)
    for content, id in pairs(others.addedTokens) do
      if not byContent[content] then
        add(others.place, content, id)
      end
    end
  end

  local named = {}
  for role, content in pairs(CLASSES[class] or {}) do
    if config[role .. "_token"] == nil and (ids[content] or byContent[content]) then
      named[role .. "_token"] = add(others.place, content, nil, true)
    end
  end
  local roles = { "bos", "eos", "unk", "sep", "pad", "cls", "mask" } -- the order in which ids go
  for _, key in ipairs(json.keys(config, tablex.imap("..", roles, "_token"))) do
    local value = config[key]
    if key:find("_token$") and type(value) ~= "boolean" and value ~= "" then
      named[key] = add(others.place .. ": " .. key, value, nil, true)
    end
  end
  for _, key in ipairs({ "additional_special_tokens", "extra_special_tokens" }) do
    local extra = fields.one(others.place, key, fields.table, config[key] or {})
    for _, role in ipairs(json.isObject(extra) and json.keys(extra) or tablex.range(1, #extra)) do
      local content = add(others.place .. ": " .. key, extra[role], nil, true)
      named[role] = type(role) == "string" and content or nil
    end
  end

  local highest, taken = -1, {}
  for _, id in pairs(ids) do
    highest = math.max(highest, id)
  end
  for _, token in ipairs(list) do
    highest = math.max(highest, token.id or -1)
  end
  for _, token in ipairs(list) do
    token.id = token.id or highest + 1
    if taken[token.id] then
      local message = "%s: the added tokens '%s' and '%s' both have the id %d"
      errors.raise(message, others.place, taken[token.id], token.content, token.id)
    end
    highest, taken[token.id] = math.max(highest, token.id), token.content
  end
  table.sort(list, function(a, b)
    return a.id < b.id
  end)
  description.added_tokens = list
  return named
end

---A post-processor for files that have none.
---@param description table
---@param given table
---@param named table<string, string>
---@param class? string
---@return table? processor
local function makeProcessor(description, given, named, class)
  local ids = {}
  for _, token in ipairs(description.added_tokens) do
    ids[token.content] = token.id
  end
  if (class == "Bert" or class == "Roberta") and named.cls_token and named.sep_token then
    return {
      type = class .. "Processing",
      cls = { named.cls_token, ids[named.cls_token] },
      sep = { named.sep_token, ids[named.sep_token] },
      add_prefix_space = class == "Roberta" or nil,
      trim_offsets = class == "Roberta" or nil,
    }
  end
  local open = given.add_bos_token and named.bos_token
  local close = given.add_eos_token and named.eos_token
  local pair, specials = {}, {}
  local function addSpecial(content, segment)
    if content then
      pair[#pair + 1] = { SpecialToken = { id = content, type_id = segment } }
      specials[content] = { id = content, ids = { ids[content] }, tokens = { content } }
    end
  end
  for segment, letter in ipairs({ "A", "B" }) do
    addSpecial(open, segment - 1)
    pair[#pair + 1] = { Sequence = { id = letter, type_id = segment - 1 } }
    addSpecial(close, segment - 1)
  end
  local single = table.move(pair, 1, #pair // 2, 1, {})
  return next(specials)
    and { type = "TemplateProcessing", single = single, pair = pair, special_tokens = specials }
end

---SentencePiece's spaces, which Llama's class sets from the config whatever tokenizer.json says.
---@param description table
---@param given table
local function markSpaces(description, given)
  local prefixed = given.add_prefix_space ~= false
  local scheme = not prefixed and "never" or given.legacy and "always" or "first"
  description.normalizer = nil
  description.pre_tokenizer =
    { type = "Metaspace", replacement = "▁", prepend_scheme = scheme, split = false }
  description.decoder = {
    type = "Sequence",
    decoders = {
      { type = "Replace", pattern = { String = "▁" }, content = " " },
      { type = "ByteFallback" },
      { type = "Fuse" },
      prefixed and { type = "Strip", content = " ", start = 1, stop = 0 } or nil,
    },
  }
end

local OF_BERT = {
  do_lower_case = "lowercase",
  strip_accents = "strip_accents",
  tokenize_chinese_chars = "handle_chinese_chars",
}

---@param place string
---@param description table
---@param given table
---@param class? string
---@param others table
local function changeText(place, description, given, class, others)
  local splitters = parts.flatten(place, description.pre_tokenizer, "pretokenizers")
  local last = splitters[#splitters] or {}
  if last.type == "ByteLevel" then
    description.decoder = description.decoder or { type = "ByteLevel" }
    if given.add_prefix_space ~= nil and (class or not given.tokenizer_class) then
      last.add_prefix_space = given.add_prefix_space
    end
    if class == "Qwen2" and not others.complete then
      local words =
        { type = "Split", pattern = { Regex = QWEN_WORD }, behavior = "Isolated", invert = false }
      description.normalizer, last.use_regex = { type = "NFC" }, false
      description.pre_tokenizer = { type = "Sequence", pretokenizers = { words, last } }
    end
  elseif class == "Llama" then
    markSpaces(description, given)
  end
  local normalizers = parts.flatten(place, description.normalizer, "normalizers")
  for _, part in ipairs(class == "Bert" and normalizers or {}) do
    for setting, field in pairs(part.type == "BertNormalizer" and OF_BERT or {}) do
      if given[setting] ~= nil then
        part[field] = given[setting]
      end
    end
  end
  if others.sentences.do_lower_case == true then
    table.insert(normalizers, 1, { type = "Lowercase" })
    description.normalizer = { type = "Sequence", normalizers = normalizers }
  end
end

---@param others table
---@return table<string, string> templates by name
local function templatesOf(others)
  local given, templates = others.template or others.config.chat_template or {}, {}
  if type(given) == "string" then
    return { default = given }
  end
  for _, entry in
    ipairs(fields.one(others.place, "chat_template", fields.list(fields.table), given))
  do
    entry = fields.pick(others.place, entry, { name = { fields.text }, template = { fields.text } })
    templates[entry.name] = entry.template
  end
  return templates
end

---@param part any `padding` or `truncation` of tokenizer.json
---@return "left"|"right"
local function sideOf(part)
  return type(part) == "table" and part.direction == "Left" and "left" or "right"
end

---@param place string starts a message about the description
---@param description table as in tokenizer.json; is changed
---@param others table the other files, parsed; see files.interpret
---@return gt.tokenizer.Settings
function settings.apply(place, description, others)
  local given = fields.pick(others.place, others.config, RULES)
  local class = classOf(given, description, others)
  changeText(place, description, given, class, others)
  given.named = gatherTokens(place, description, others, class)
  if not others.complete then
    description.post_processor = makeProcessor(description, given, given.named, class)
    description.model.unk_token = class == "Bert" and given.named.unk_token
      or description.model.unk_token
  end
  local padding = type(description.padding) == "table" and description.padding or {}
  given.named.pad_token = given.named.pad_token or padding.pad_token
  given.padding_side = given.padding_side
    or class == "Llama" and "left"
    or sideOf(description.padding)
  given.truncation_side = given.truncation_side or sideOf(description.truncation)
  -- A tokenizer with no limit saves 1e30, which is no integer.
  local limit = others.sentences.max_seq_length or given.model_max_length or others.config.max_len
  given.model_max_length = math.tointeger(limit)
  given.model_input_names = given.model_input_names
    or class == "Bert" and { "input_ids", "token_type_ids", "attention_mask" }
    or nil
  given.templates = templatesOf(others)
  return given
end

return settings
