-- A tokenizer's post-processor: the special tokens that go around one text, or around a pair.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local parts = require("gt.pretrained.tokenizing.parts")

---Either a `token`, or the tokens of the first or second `text`; with their segment's `type`, from 1.
---@alias gt.tokenizer.Slot { token: integer?, text: integer?, type: integer }

local FIRST, SECOND = { text = 1, type = 1 }, { text = 2, type = 2 }

local SPELT_ID = {
  expected = "a token and its id",
  accept = function(pair)
    return type(pair) == "table" and parts.ID.accept(pair[2]) and pair[2] + 1 or nil
  end,
}

---@param place string
---@param template table[]
---@param specials table<string, table>
---@return gt.tokenizer.Slot[]
local function fromTemplate(place, template, specials)
  local frame = {}
  for _, item in ipairs(template) do
    local given = fields.options(place, item.Sequence or item.SpecialToken, {
      id = { item.Sequence and fields.oneOf("A", "B") or fields.text },
      type_id = { parts.ID, 0 },
    })
    if item.Sequence then
      frame[#frame + 1] = { text = given.id == "A" and 1 or 2, type = given.type_id + 1 }
    else
      local special = fields.one(place, "the token " .. given.id, fields.table, specials[given.id])
      for _, id in ipairs(fields.one(place, "its ids", fields.list(parts.ID), special.ids)) do
        frame[#frame + 1] = { token = id + 1, type = given.type_id + 1 }
      end
    end
  end
  return frame
end

---Each kind gives the frames for one text and for two, or nothing if it adds no token.
---@type table<string, gt.tokenizer.Kind>
local KINDS = {
  BertProcessing = {
    { cls = { SPELT_ID }, sep = { SPELT_ID } },
    function(given)
      local open, close = { token = given.cls, type = 1 }, { token = given.sep, type = 1 }
      return { open, FIRST, close }, { open, FIRST, close, SECOND, { token = given.sep, type = 2 } }
    end,
  },
  ByteLevel = { parts.BYTE_LEVEL, function() end },
  RobertaProcessing = {
    {
      cls = { SPELT_ID },
      sep = { SPELT_ID },
      add_prefix_space = parts.ABOUT_OFFSETS,
      trim_offsets = parts.ABOUT_OFFSETS,
    },
    function(given)
      local open, close = { token = given.cls, type = 1 }, { token = given.sep, type = 1 }
      return { open, FIRST, close }, { open, FIRST, close, close, { text = 2, type = 1 }, close }
    end,
  },
  TemplateProcessing = {
    {
      single = { fields.list(fields.table) },
      pair = { fields.list(fields.table) },
      special_tokens = { fields.table, {} },
    },
    function(given, place)
      return fromTemplate(place, given.single, given.special_tokens),
        fromTemplate(place, given.pair, given.special_tokens)
    end,
  },
}

---@param place string
---@param description? table
---@return gt.tokenizer.Slot[][] frames for one text, and for two
return function(place, description)
  local frames
  for _, part in ipairs(parts.flatten(place, description, "processors")) do
    local single, pair = parts.build(place, part, KINDS)
    if single and frames then
      errors.raise("%s: a Sequence in which two members add tokens is not implemented", place)
    end
    frames = single and { single, pair } or frames
  end
  return frames or { { FIRST }, { FIRST, SECOND } }
end
