-- A tokenizer's normalizer: what is done to a text before it is cut into words.

local fields = require("gtrun.base.fields")
local parts = require("gt.pretrained.tokenizing.parts")

---@alias gt.tokenizer.Step fun(text: string): string

local CONTROL = [[(?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\x{fffd}]] .. "]"
local CHINESE = [[[\x{3400}-\x{4dbf}\x{4e00}-\x{9fff}\x{f900}-\x{faff}\x{20000}-\x{2a6df}]]
  .. [[\x{2a700}-\x{2b81f}\x{2b920}-\x{2ceaf}\x{2f800}-\x{2fa1f}]]
  .. "]"

---@param expression string
---@param with string
---@param around? boolean keep each match, and put `with` on both sides
---@return gt.tokenizer.Step
local function replacing(expression, with, around)
  local pattern = parts.compile("normalizer", expression)
  return function(text)
    return pattern:replace(text, with, around)
  end
end

---@param form string
---@return gt.tokenizer.Step
local function normalizing(form)
  local normalize = parts.native().normalize
  return function(text)
    return normalize(text, form)
  end
end

---Each kind gives its steps; false stands for one that is switched off.
---@type table<string, gt.tokenizer.Kind>
local KINDS = {
  BertNormalizer = {
    {
      clean_text = { fields.flag, true },
      handle_chinese_chars = { fields.flag, true },
      strip_accents = { fields.flag, optional = true },
      lowercase = { fields.flag, true },
    },
    function(given)
      local strips = given.strip_accents or given.strip_accents == nil and given.lowercase
      return given.clean_text and replacing(CONTROL, ""),
        given.clean_text and replacing([[(?! )\s]], " "),
        given.handle_chinese_chars and replacing(CHINESE, " ", true),
        strips and normalizing("NFD"),
        strips and replacing([[\p{Mn}]], ""),
        given.lowercase and parts.native().lower
    end,
  },
  Lowercase = {
    {},
    function()
      return parts.native().lower
    end,
  },
  Prepend = {
    { prepend = { fields.text } },
    function(given)
      return function(text)
        return text ~= "" and given.prepend .. text or text
      end
    end,
  },
  Replace = {
    { pattern = { fields.table }, content = { fields.text } },
    function(given, place)
      local pattern = parts.pattern(place, given.pattern)
      return function(text)
        return pattern:replace(text, given.content)
      end
    end,
  },
  Strip = {
    { strip_left = { fields.flag, true }, strip_right = { fields.flag, true } },
    function(given)
      return given.strip_left and replacing([[\A\s+]], ""),
        given.strip_right and replacing([[(?<!\s)\s++\z]], "")
    end,
  },
  StripAccents = {
    {},
    function()
      return replacing([[\p{M}]], "")
    end,
  },
}
for _, form in ipairs({ "NFC", "NFD", "NFKC", "NFKD" }) do
  KINDS[form] = {
    {},
    function()
      return normalizing(form)
    end,
  }
end

---@param place string
---@param description? table
---@return gt.tokenizer.Step? normalize nil if texts stay as they are
return function(place, description)
  local steps = {}
  for _, part in ipairs(parts.flatten(place, description, "normalizers")) do
    for _, step in ipairs({ parts.build(place, part, KINDS) }) do
      steps[#steps + 1] = step or nil
    end
  end
  return steps[1]
    and function(text)
      for _, step in ipairs(steps) do
        text = step(text)
      end
      return text
    end
end
