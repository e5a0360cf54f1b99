-- The options of the transformer's layers, each with its kind and its default.

local fields = require("gtrun.base.fields")
local torch = require("torch")

local SIZE = fields.whole(1)

local MODULE = fields.kind("a module", function(value)
  return torch.isTypeOf(value, "nn.Module")
end)

local CHANCE = fields.kind("a number from 0 and below 1", function(value)
  return type(value) == "number" and value >= 0 and value < 1
end)

---@type table<string, gt.fields.Rule>
local RULES = {
  causal = { fields.flag, false },
  rotary = { fields.either(fields.flag, fields.positive), false },
  activation = fields.orFalse(MODULE),
  gated = { fields.flag, false },
  hidden = fields.orFalse(SIZE),
  norm = { fields.oneOf("layer", "rms"), "layer" },
  epsilon = { fields.amount, 1e-5 },
  bias = { fields.flag, true },
  dropout = { CHANCE, 0 },
  vocabulary = { SIZE, 50257 },
  context = { SIZE, 1024 },
  width = { SIZE, 768 },
  heads = { SIZE, 12 },
  depth = { SIZE, 12 },
  tied = { fields.flag, true },
  init = { fields.flag, true },
}

---@param names string
---@return table<string, gt.fields.Rule>
local function rulesOf(names)
  local rules = {}
  for name in names:gmatch("%S+") do
    rules[name] = RULES[name]
  end
  return rules
end

local OF_BLOCKS = " rotary activation gated hidden norm epsilon bias dropout"

return {
  attention = rulesOf("causal rotary bias dropout"),
  feedForward = rulesOf("activation gated bias dropout"),
  block = rulesOf("causal" .. OF_BLOCKS),
  gpt = rulesOf("vocabulary context width heads depth tied init" .. OF_BLOCKS),
}
