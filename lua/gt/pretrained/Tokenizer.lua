-- A model's tokenizer.
--
-- A text is cut at its added tokens, normalised, cut into words, and spelt by the model; then special
-- tokens go around it. The parts that do so are in tokenizing/.

local addedTokens = require("gt.pretrained.tokenizing.added")
local decoder = require("gt.pretrained.tokenizing.decoder")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local files = require("gt.pretrained.tokenizing.files")
local framesOf = require("gt.pretrained.tokenizing.frames")
local model = require("gt.pretrained.tokenizing.model")
local normalizerOf = require("gt.pretrained.tokenizing.normalizer")
local parts = require("gt.pretrained.tokenizing.parts")
local stagesOf = require("gt.pretrained.tokenizing.stages")
local torch = require("torch")

---Turns texts into tokens and back. Tokens count from 1, as an embedding's rows do: each is
---Python's id plus 1. A tokenizer can be saved with `torch.save`, and sent to a loader's workers.
---@class gt.pretrained.Tokenizer
---@field size integer the highest token
---@field endOfText? integer the token that ends a text
---@field startOfText? integer the token that starts one
---@field padding integer the token that fills up short rows; `endOfText` or 1 if the files name none
---@field maxLength? integer the most tokens that the model is meant for, if the files say
---@field files gt.tokenizer.Files what it was made from
---@field package settings gt.tokenizer.Settings
---@field package spellings table<integer, string>
---@field package added table<integer, gt.tokenizer.Added> by token
---@field package [string] any
local Tokenizer = torch.class("gt.pretrained.Tokenizer", nil, require("gt.pretrained"))

---With no merges there are no words to find, and so no need of PCRE2.
---@param ofByte table<integer, integer> for all bytes
---@return table encoder like the native one
local function byteEncoder(ofByte)
  local lookup = torch.LongTensor(table.move(ofByte, 0, 255, 1, {}))
  return {
    encode = function(_, pieces)
      for i, piece in ipairs(pieces) do
        local bytes = type(piece) == "string"
          and torch.ByteTensor(torch.ByteStorage():string(piece))
        pieces[i] = bytes and lookup:index(1, bytes:long():add(1)) or torch.LongTensor({ piece })
      end
      return pieces[2] and torch.cat(pieces, 1) or pieces[1] or torch.LongTensor()
    end,
  }
end

---@param self gt.pretrained.Tokenizer
---@param place string
---@param description table
local function buildEncoder(self, place, description)
  local splitter = description.pre_tokenizer or {}
  local onlyBytes = splitter.type == "ByteLevel"
    and not splitter.add_prefix_space
    and next(description.model.merges or { 1 }) == nil
  local spelling = onlyBytes and model.build(place .. ": model", description.model, true)
  if spelling and not spelling.wholeWords and require("pl.tablex").size(spelling.ofByte) == 256 then
    self.encoder, self.takesAnyBytes = byteEncoder(spelling.ofByte), not self.normalize
    return
  end
  local stages, byteLevel = stagesOf(place .. ": pre_tokenizer", description.pre_tokenizer)
  spelling = model.build(place .. ": model", description.model, byteLevel)
  self.encoder = parts.native().encoder(stages, spelling)
  self.takesAnyBytes = byteLevel and not self.normalize
end

---Made by `gt.pretrained.tokenizer`.
---@private
---@param saved gt.tokenizer.Files
function Tokenizer:__init(saved)
  local description, settings, spellings, place = files.interpret(saved)
  self.files, self.settings, self.spellings, self.added = saved, settings, spellings, {}
  self.normalize = normalizerOf(place .. ": normalizer", description.normalizer)
  self.frames = framesOf(place .. ": post_processor", description.post_processor)
  self.join = decoder.build(place .. ": decoder", description.decoder)
  self.tidies = settings.clean_up_tokenization_spaces and description.model.type ~= "BPE"
  buildEncoder(self, place, description)

  local raw, normalized = {}, {}
  for _, token in ipairs(description.added_tokens) do
    local content = token.content
    if token.normalized and self.normalize then
      content = self.normalize(content)
    end
    (token.normalized and normalized or raw)[content] = content ~= "" and token or nil
    self.added[token.id + 1], spellings[token.id + 1] = token, content
  end
  self.cutRaw, self.cutNormalized = addedTokens(raw), addedTokens(normalized)

  self.size = 0
  for token, spelling in pairs(spellings) do
    self.size = math.max(self.size, token)
    self.endOfText = spelling == settings.named.eos_token and token or self.endOfText
    self.startOfText = spelling == settings.named.bos_token and token or self.startOfText
    self.padding = spelling == settings.named.pad_token and token or self.padding
  end
  self.endOfText = self.endOfText or self:token("<|endoftext|>")
  self.padding, self.maxLength = self.padding or self.endOfText or 1, settings.model_max_length
  self:checkFrame()
end

---transformers 5 lets tokenizer.json's post-processor win over the config, and so does gtrun.
---@private
function Tokenizer:checkFrame()
  local frame, saved = self.frames[1], self.files
  for name, slot in pairs({ add_bos_token = frame[1], add_eos_token = frame[#frame] }) do
    if self.settings[name] == (slot.token == nil) then
      local message = "%s: %s/tokenizer_config.json has %s = %s, but the post_processor of "
        .. "tokenizer.json says otherwise, and is followed"
      errors.warnOnce(
        saved.folder .. name,
        message,
        saved.op,
        saved.folder,
        name,
        self.settings[name]
      )
    end
  end
end

---@private
---@param file torch.File
function Tokenizer:write(file)
  file:writeObject({ self.files, self.endOfText, self.startOfText, self.padding, self.maxLength })
end

---@private
---@param file torch.File
function Tokenizer:read(file)
  local saved = file:readObject()
  self:__init(saved[1])
  self.endOfText, self.startOfText, self.padding, self.maxLength = table.unpack(saved, 2, 5)
end

---The token that the vocabulary spells just so, such as "[MASK]" or "<|im_end|>".
---@param spelling string
---@return integer? token nil if there is none
function Tokenizer:token(spelling)
  fields.one("token", "the spelling", fields.text, spelling)
  self.tokens = self.tokens or {}
  for token, known in pairs(next(self.tokens) and {} or self.spellings) do
    self.tokens[known] = token
  end
  return self.tokens[spelling]
end

---@param self gt.pretrained.Tokenizer
---@param op string
---@param text string
---@param literal boolean
---@return torch.Tensor tokens with none put around them
local function tokenize(self, op, text, literal)
  local valid, badByte = utf8.len(self.takesAnyBytes and "" or text)
  if not valid then
    errors.raise("%s: the text is not UTF-8 at byte %d (0x%02x)", op, badByte, text:byte(badByte))
  end
  local pieces = {}
  for _, piece in ipairs(self.cutRaw(text, {}, literal)) do
    if type(piece) == "string" then
      self.cutNormalized(self.normalize and self.normalize(piece) or piece, pieces, literal)
    else
      pieces[#pieces + 1] = piece
    end
  end
  local tokens, dropped = self.encoder:encode(pieces)
  if dropped then
    local message = "%s: the vocabulary has no token for the byte 0x%02x, nor one for the unknown, "
      .. "so such bytes are left out"
    errors.warnOnce("no token in " .. self.files.folder, message, op, dropped)
  end
  return tokens
end

---How many tokens of each text stay. The longer of a pair gives way first, down to half of the room.
---@param first integer
---@param second integer
---@param room integer
---@return integer[] lengths
local function share(first, second, room)
  local shorter = math.min(first, second, room // 2)
  local longer = math.min(math.max(first, second), room - shorter)
  return first > second and { longer, shorter } or { shorter, longer }
end

---@param self gt.pretrained.Tokenizer
---@param op string
---@param texts string[] one or two
---@param options table
---@return torch.Tensor[] runs of tokens, none of them empty
---@return integer[] types of the runs
local function assemble(self, op, texts, options)
  local frame, bodies, room = self.frames[#texts], {}, options.maxLength or math.maxinteger
  local literal = options.literal or options.literal == nil and self.settings.split_special_tokens
  for i, text in ipairs(texts) do
    bodies[i] = tokenize(self, op, text, literal)
  end
  room = options.special and room - (#frame - #texts) or room
  if room < 0 then
    errors.raise("%s: a maxLength of %d has no room for the special tokens", op, options.maxLength)
  end
  local lengths = share(bodies[1]:nElement(), bodies[2] and bodies[2]:nElement() or 0, room)
  local runs, types, fromLeft = {}, {}, self.settings.truncation_side == "left"
  for _, slot in ipairs(frame) do
    local body, length = bodies[slot.text], lengths[slot.text]
    local run = slot.token and options.special and torch.LongTensor({ slot.token })
      or body
        and length > 0
        and body:narrow(1, fromLeft and body:size(1) - length + 1 or 1, length)
    if run then
      runs[#runs + 1], types[#runs + 1] = run, slot.type
    end
  end
  return runs, types
end

---@class gt.tokenizer.Options
---@field special? boolean put the model's special tokens around the text; true by default
---@field literal? boolean the spelling of a special token in the text is plain text; false by default
---@field maxLength? integer cut the text so that the result has at most this many tokens

local OPTIONS = {
  special = { fields.flag, true },
  literal = { fields.flag, optional = true },
  maxLength = { fields.whole(1), optional = true },
}
local ENCODE = require("pl.tablex").union(OPTIONS, { pair = { fields.text, optional = true } })
local BATCH = require("pl.tablex").union(OPTIONS, {
  side = { fields.oneOf("left", "right"), optional = true },
  multiple = { fields.whole(1), 1 },
})

---The tokens of a text. A byte-level tokenizer with no normalizer takes any bytes; the others need
---UTF-8. Nothing is cut off unless `maxLength` is given.
---@param text string
---@param options? gt.tokenizer.Options also `pair`, a second text that follows the first
---@return torch.Tensor tokens a LongTensor
function Tokenizer:encode(text, options)
  options = fields.options("encode", options, ENCODE)
  local texts = { fields.one("encode", "the text", fields.text, text), options.pair }
  local runs = assemble(self, "encode", texts, options)
  return runs[2] and torch.cat(runs, 1) or runs[1] or torch.LongTensor()
end

local TEXT_OR_PAIR = fields.either(fields.text, fields.list(fields.text, 2))

---Several texts as one padded batch, which a model's `forward` takes as it is. Each field is a
---LongTensor of texts x positions: `tokens`; `mask`, which is 1 at a token and 0 at padding; and, if
---there are pairs, `types`, the segment that each token belongs to, from 1.
---
---Besides the options of `encode`, `side` ("left" or "right") says where the padding goes, by default
---as the tokenizer's files do, and `multiple` rounds the length up.
---@param texts (string|string[])[] each a text, or a list of two
---@param options? gt.tokenizer.Options
---@return { tokens: torch.Tensor, mask: torch.Tensor, types: torch.Tensor? } batch
function Tokenizer:batch(texts, options)
  options = fields.options("batch", options, BATCH)
  if type(texts) ~= "table" or texts[1] == nil then
    errors.raise("batch: expected a list of one or more texts, got %s", fields.show(texts))
  end
  local rows, longest, paired = {}, 1, false
  for i = 1, #texts do
    local text = fields.one("batch", "text " .. i, TEXT_OR_PAIR, texts[i])
    local op = "batch: text " .. i
    local runs, types = assemble(self, op, type(text) == "table" and text or { text }, options)
    local length = 0
    for _, run in ipairs(runs) do
      length = length + run:size(1)
    end
    rows[i] = { runs = runs, types = types, length = length }
    longest, paired = math.max(longest, length), paired or type(text) == "table"
  end
  local width = longest + -longest % options.multiple
  local batch = {
    tokens = torch.LongTensor(#rows, width):fill(self.padding),
    mask = torch.LongTensor(#rows, width):zero(),
    types = paired and torch.LongTensor(#rows, width):fill(1) or nil,
  }
  for i, row in ipairs(rows) do
    local at = (options.side or self.settings.padding_side) == "left" and width - row.length or 0
    for k, run in ipairs(row.runs) do
      local range = { i, { at + 1, at + run:size(1) } }
      batch.tokens[range], batch.mask[range], at = run, 1, at + run:size(1)
      if paired then
        batch.types[range] = row.types[k]
      end
    end
  end
  return batch
end

---@param self gt.pretrained.Tokenizer
---@param tokens any
---@param special boolean
---@return integer[] tokens those that have a text to show
local function shown(self, tokens, special)
  local list, kept = torch.isTensor(tokens) and tokens:dim() <= 1 and tokens:totable() or tokens, {}
  for _, token in ipairs(type(list) == "table" and list or { list or false }) do
    if not (type(token) == "number" and token >= 1 and token % 1 == 0) then
      errors.raise("decode: expected tokens from 1 to %d, got %s", self.size, fields.show(token))
    end
    local hidden = not special and self.added[token] and self.added[token].special
    kept[#kept + 1] = self.spellings[token] and not hidden and token or nil
  end
  return kept
end

---@param self gt.pretrained.Tokenizer
---@param tokens integer[]
---@return string
local function join(self, tokens)
  local spellings, verbatim = {}, {}
  for i, token in ipairs(tokens) do
    spellings[i], verbatim[i] = self.spellings[token], self.added[token] ~= nil
  end
  return self.join(spellings, verbatim)
end

local DECODE = { special = { fields.flag, true } }

---The text of some tokens. One past `size`, as a model with a padded vocabulary may give, has none.
---@param tokens torch.Tensor|integer[]|integer a vector, a list or one token
---@param options? { special: boolean? } `special = false` leaves special tokens out
---@return string bytes which may start or end inside a character
function Tokenizer:decode(tokens, options)
  local text = join(self, shown(self, tokens, fields.options("decode", options, DECODE).special))
  return self.tidies and decoder.tidy(text) or text
end

---For showing tokens as they come. The function takes each next token and gives valid UTF-8: it
---holds back half a character, and gives U+FFFD for a broken one. Call it with no token at the end.
---@param options? { special: boolean?, after: (torch.Tensor|integer[])? } `after` is the prompt that
---the tokens continue, without which some tokenizers drop the first space
---@return fun(token?: integer): string
function Tokenizer:stream(options)
  local anything = fields.kind("tokens", function(value)
    return type(value) == "table" or torch.isTensor(value)
  end)
  options =
    fields.options("stream", options, { special = DECODE.special, after = { anything, {} } })
  local characters = require("gt.pretrained.tokenizing.characters")()
  local previous = table.remove(shown(self, options.after, true))
  return function(given)
    local token = given and shown(self, given, options.special)[1]
    if not token then
      return characters(given and "")
    end
    -- A token's text depends on whether it comes first, so it is what it adds to the one before.
    local text = previous and join(self, { previous, token }):sub(#join(self, { previous }) + 1)
    previous = token
    return characters(text or join(self, { token }))
  end
end

---@class gt.tokenizer.Message
---@field role string such as "system", "user" or "assistant"
---@field content string

---@class gt.tokenizer.ChatOptions
---@field prompt? boolean end with the start of the assistant's turn; by default, unless it spoke last
---@field tools? table[] JSON schemas of the functions that the model may call
---@field template? string in the place of the model's own
---@field variables? table<string, any> more of them for the template, such as `enable_thinking`

---A conversation as the text that the model was trained on, by its own Jinja template. That text
---has all its special tokens, so give it to `encode` with `special = false`, or use `encodeChat`.
---@param messages gt.tokenizer.Message[]
---@param options? gt.tokenizer.ChatOptions
---@return string text
function Tokenizer:chat(messages, options)
  return require("gt.pretrained.tokenizing.chat").render(self, "chat", messages, options)
end

---The tokens of `chat`'s text.
---@param messages gt.tokenizer.Message[]
---@param options? gt.tokenizer.ChatOptions
---@return torch.Tensor tokens a LongTensor
function Tokenizer:encodeChat(messages, options)
  return require("gt.pretrained.tokenizing.chat").encode(self, "encodeChat", messages, options)
end

---A conversation as a sample for training a model to give the assistant's replies.
---@param messages gt.tokenizer.Message[] with at least one of the assistant
---@param options? gt.tokenizer.ChatOptions
---@return torch.Tensor tokens a LongTensor
---@return torch.Tensor targets the token after each, where that is part of a reply; elsewhere -100
function Tokenizer:chatSample(messages, options)
  return require("gt.pretrained.tokenizing.chat").sample(self, "chatSample", messages, options)
end

for name in ("token encode batch decode stream chat encodeChat chatSample"):gmatch("%S+") do
  Tokenizer[name] = fields.strict(name, Tokenizer[name])
end

return Tokenizer
