local pretrained = require("gt").pretrained
local refuses = require("spec.support.refuses")
local tablex = require("pl.tablex")
local tiny = require("spec.pretrained.tiny")

local function load(files)
  local folder <close> = tiny.folder(files)
  return pretrained.tokenizer(folder.name)
end

describe("the byte tokenizer", function()
  local bytes = pretrained.byteTokenizer()

  it("gives a token for each byte, and one for the end of a text", function()
    assert.same({ 1, 98, 257, 256 }, bytes:encode("\0a<|endoftext|>\xff"):totable())
    assert.same({ 257, 257 }, { bytes.size, bytes.endOfText })
    assert.equal("\0a<|endoftext|>\xff", bytes:decode({ 1, 98, 257, 256 }))
    assert.equal("", bytes:decode(bytes:encode("")))
    assert.equal("a", bytes:decode({ 320, 98 })) -- from a model with a padded vocabulary
    refuses("expected tokens from 1 to 257, got 0", bytes.decode, bytes, { 0 })
    refuses("expected the text to be a string, got nil", bytes.encode, bytes)
  end)

  it("streams whole characters, and marks broken ones as Unicode recommends", function()
    local next, pieces = bytes:stream(), {}
    for i, token in ipairs(bytes:encode("é\xf0\x9fa\xed\xa0\xe2\x82"):totable()) do
      pieces[i] = next(token)
    end
    assert.same({ "", "é", "", "", "\u{fffd}a", "", "\u{fffd}\u{fffd}", "", "" }, pieces)
    assert.equal("\u{fffd}", next())
  end)
end)

if not pcall(require, "gtrun.native.tokenizer") then
  return pending("merges, which need PCRE2 and utf8proc")
end

describe("a BPE tokenizer", function()
  -- Ġ spells a space, Ċ a line feed, Ã© an é and Âł a no-break space.
  local MERGES = {
    "b c",
    "a b",
    "a a",
    "aa aa",
    "Ġ a",
    "Ġ Ġ",
    "Ã ©",
    "a Ã©",
    "' s",
    "a '",
    "1 2",
    "a 1",
    "# #",
    "Ċ Ċ",
    "Â ł",
    "Âł !",
  }
  local ids, count = tiny.byteIds(), 257
  for _, merge in ipairs(MERGES) do
    ids[merge:gsub(" ", "")], count = count, count + 1
  end

  local function parts(merges)
    return { ["vocab.json"] = ids, ["merges.txt"] = merges or table.concat(MERGES, "\n") }
  end

  local function whole(changes)
    local contents =
      { model = { vocab = ids, merges = MERGES }, pre_tokenizer = { type = "ByteLevel" } }
    return { ["tokenizer.json"] = tablex.update(contents, changes or {}) }
  end

  local function pieces(tokenizer, text)
    local tokens = tokenizer:encode(text)
    assert.equal("torch.LongTensor", tokens:type())
    return table.concat(
      tablex.imap(function(token)
        return tokenizer:decode(token)
      end, tokens:totable()),
      "|"
    )
  end

  it("joins by rank, leftmost first, and only inside GPT-2's words", function()
    local tokenizer = load(parts())
    for text, expected in pairs({
      abc = "a|bc",
      aaaaaaa = "aaaa|aa|a",
      ["a's a12"] = "a|'s| a|12",
      ["aé"] = "aé",
      ["b   a  "] = "b|  | a|  ",
      ["\n\na\n\n"] = "\n|\n|a|\n\n",
      ["\u{a0}!##"] = "\u{a0}|!|##",
      ["a\xffaa\xc3"] = "a|\xff|aa|\xc3",
      ["a<|endoftext|>a"] = "a|<|endoftext|>|a",
      [""] = "",
    }) do
      assert.equal(expected, pieces(tokenizer, text))
    end
  end)

  it("gives back any bytes, and takes a word of a megabyte", function()
    local tokenizer = load(parts())
    torch.manualSeed(1)
    local noise = torch.ByteTensor(20000):random(0, 255):storage():string()
    assert.is_true(noise == tokenizer:decode(tokenizer:encode(noise)))
    assert.equal(250000, tokenizer:encode(("a"):rep(1e6)):size(1))
    assert.equal(500000, tokenizer:encode((" "):rep(1e6)):size(1))
  end)

  it("reads each form of the files", function()
    local pairwise = tablex.imap(require("pl.utils").split, MERGES)
    for _, files in ipairs({
      parts("\u{feff}#version: 0.2\r\n" .. table.concat(MERGES, " \r\n") .. "\r\n\r\n"),
      whole(),
      whole({ model = { vocab = ids, merges = pairwise } }),
    }) do
      assert.equal("a|bc|##| a", pieces(load(files), "abc## a"))
    end
  end)

  it("takes the first and longest added token, and a space before each text", function()
    local tokenizer = load(whole({
      added_tokens = { { id = 300, content = "<a" }, { id = 301, content = "<a>" } },
      pre_tokenizer = { type = "ByteLevel", add_prefix_space = true },
    }))
    assert.equal(" a|<a>|<a| a", pieces(tokenizer, "a<a><a a"))
    assert.equal(302, tokenizer.size)
  end)

  it("warns of merges that are cut short", function()
    local warning = require("spec.lua.scratch").capture(function()
      load(parts("b c"))
    end)
    assert.matches("merges.txt may be cut short: no merge makes 15 of", warning, 1, true)
  end)

  it("refuses files that it would misread", function()
    refuses("has no tokenizer.json", load, {})
    refuses("merges.txt: expected two tokens on line 2, got 'a b c'", load, parts("a b\na b c"))
    refuses("the merge 'x y' needs the token 'xy'", load, parts("x y"))
    refuses(
      "the id of 'a' to be a whole number",
      load,
      whole({ model = { vocab = { a = -1 }, merges = {} } })
    )
    refuses(
      "two tokens the id 0",
      load,
      whole({ model = { vocab = { a = 0, b = 0 }, merges = {} } })
    )
  end)

  it("leaves out a byte that has no token, as transformers does, and says so", function()
    local few = load(whole({ model = { vocab = { a = 0, aa = 1 }, merges = { "a a" } } }))
    local warning = require("spec.lua.scratch").capture(function()
      assert.same({ 2 }, few:encode("aba"):totable())
    end)
    assert.matches("no token for the byte 0x62", warning)
  end)

  it("follows tokenizer_config.json, and writes one", function()
    local files = parts()
    files["tokenizer_config.json"] = {
      add_prefix_space = true,
      add_bos_token = true,
      added_tokens_decoder = { ["300"] = { content = "<b>", special = true } },
    }
    local tokenizer, folder <close> = load(files), tiny.folder({})
    assert.equal("<|endoftext|>| a|<b>", pieces(tokenizer, "a<b>"))
    local model = require("gt").nn.GPT({ vocabulary = 2, width = 2, heads = 1, depth = 1 })
    pretrained.save(folder.name, model, tokenizer)
    local config = require("pl.utils").readfile(folder.name .. "/tokenizer_config.json")
    assert.matches('"add_prefix_space": true', config)
    assert.equal("<|endoftext|>| a|<b>", pieces(pretrained.tokenizer(folder.name), "a<b>"))
  end)
end)
