-- Each kind of tokenizer against transformers. fixtures/make_tokenizers.py wrote the expectations.

local json = require("gtrun.base.json")
local pretrained = require("gt").pretrained
local refuses = require("spec.support.refuses")
local tablex = require("pl.tablex")
local tiny = require("spec.pretrained.tiny")

if not pcall(require, "gtrun.native.tokenizer") then
  return pending("tokenizers, which need PCRE2 and utf8proc")
end

local fixture = json.decode(require("pl.utils").readfile(tiny.FIXTURES .. "/tokenizers.json"))
local TEXTS = fixture.texts

local function load(files)
  local folder <close> = tiny.folder(files)
  return pretrained.tokenizer(folder.name)
end

local function idsOf(tokens)
  return tokens:dim() > 0 and (tokens - 1):totable() or {}
end

local function checkTexts(tokenizer, expected)
  for i, text in ipairs(TEXTS) do
    local tokens = tokenizer:encode(text)
    assert.same(expected.ids[i], idsOf(tokens), text)
    assert.equal(expected.decoded[i], tokenizer:decode(tokens))
    assert.equal(expected.plain[i], tokenizer:decode(tokens, { special = false }))
  end
end

for name, expected in pairs(fixture.kinds) do
  describe("a tokenizer: " .. name, function()
    local tokenizer = load(expected.files)

    it("encodes and decodes as transformers does, also token by token", function()
      checkTexts(tokenizer, expected)
      local next = tokenizer:stream()
      local pieces = tablex.imap(next, tokenizer:encode(TEXTS[2]):totable())
      assert.equal(expected.decoded[2], table.concat(pieces) .. next())
    end)

    it("cuts and pads a batch of pairs", function()
      local texts = { { TEXTS[1], TEXTS[3] }, { "the cat", TEXTS[1] }, { "a", "mat" } }
      local batch = tokenizer:batch(texts, { maxLength = 15 })
      assert.same(expected.pairs.input_ids, idsOf(batch.tokens))
      assert.same(expected.pairs.attention_mask, batch.mask:totable())
      assert.same(expected.pairs.token_type_ids, idsOf(batch.types))
    end)

    it("is the same after it has been saved", function()
      local folder <close> = tiny.folder({})
      local model = require("gt").nn.GPT({ vocabulary = 2, width = 2, heads = 1, depth = 1 })
      pretrained.save(folder.name, model, tokenizer)
      checkTexts(pretrained.tokenizer(folder.name), expected)
    end)
  end)
end

describe("a tokenizer", function()
  local wordPiece = load(fixture.kinds.WordPiece.files)

  it("works in a loader's workers", function()
    local loader <close> = require("gt").data.loader({
      size = 1,
      batchSize = 1,
      sample = function()
        return wordPiece:encode(TEXTS[1])
      end,
    })
    assert.same(fixture.kinds.WordPiece.ids[1], idsOf(select(2, loader:next())[1]))
  end)

  it("can leave special tokens off, take them as text, and pad on either side", function()
    local the, cat = wordPiece:token("the"), wordPiece:token("cat")
    assert.same({ the, 5 }, wordPiece:encode("the[MASK]", { special = false }):totable())
    assert.is_false(wordPiece:encode("[MASK]", { literal = true }):eq(5):any())
    local batch = wordPiece:batch({ "cat", "" }, { side = "left", multiple = 4 })
    assert.same({ { 1, 3, cat, 4 }, { 1, 1, 3, 4 } }, batch.tokens:totable())
    assert.is_nil(batch.types)
  end)

  it("keeps the space between a prompt and what follows", function()
    local pieces = load(fixture.kinds["Llama's class"].files)
    local tokens = pieces:encode("a", { special = false })
    local textOf = pieces:stream({ after = tokens })
    assert.equal(" a", table.concat(tablex.imap(textOf, tokens:totable())))
  end)

  it("names what is wrong with its input", function()
    local encode, batch = wordPiece.encode, wordPiece.batch
    refuses("text 2: the text is not UTF-8 at byte 4 (0xe9)", batch, wordPiece, { "a", "caf\xe9" })
    refuses("expected text 1 to be a string, or a list of 2", batch, wordPiece, { 7 })
    refuses("a maxLength of 1 has no room", encode, wordPiece, "a", { maxLength = 1 })
    refuses("unknown option 'max_length'", encode, wordPiece, "a", { max_length = 9 })
  end)

  it("refuses by name what it does not implement", function()
    local function changed(file, key, value)
      local files = tablex.deepcopy(fixture.kinds.WordPiece.files)
      files[file][key] = value
      return load(files)
    end
    for message, change in pairs({
      ["normalizer: the type 'Precompiled' is not"] = { "normalizer", { type = "Precompiled" } },
      ["the type 'Unigram' is not"] = { "model", { vocab = { { "a", 0 } } } },
      ["expected dropout to be null"] = { "model", { vocab = {}, merges = {}, dropout = 0.1 } },
      ["decoder WordPiece: unknown option 'new'"] = { "decoder", { type = "WordPiece", new = 1 } },
      ["cannot compile '('"] = {
        "pre_tokenizer",
        { type = "Split", pattern = { Regex = "(" }, behavior = "Removed" },
      },
    }) do
      refuses(message, changed, "tokenizer.json", table.unpack(change))
    end
    refuses("do_basic_tokenize", changed, "tokenizer_config.json", "do_basic_tokenize", false)
    refuses("never_split", changed, "tokenizer_config.json", "never_split", { "a" })
  end)
end)
