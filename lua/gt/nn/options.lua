-- The options of the transformer's layers, each with its kind and its default.

local fields = require("gtrun.base.fields")
local isInstance = require("gtrun.base.isInstance")

local SIZE = fields.whole(1)

local MODULE = fields.kind("a module", function(value)
  return isInstance(value, "nn.Module")
end)

local CHANCE = fields.kind("a number from 0 and below 1", function(value)
  return type(value) == "number" and value >= 0 and value < 1
end)

---@type table<string, gt.fields.Rule>
local RULES = {
  causal = { fields.flag, false },
  window = fields.orFalse(SIZE),
  keyHeads = fields.orFalse(SIZE),
  headSize = fields.orFalse(SIZE),
  scale = fields.orFalse(fields.positive),
  rotary = { fields.either(fields.either(fields.flag, fields.table), fields.positive), false },
  headNorm = { fields.flag, false },
  cross = { fields.either(fields.flag, SIZE), false },
  postNorm = { fields.flag, false },
  activation = fields.orFalse(MODULE),
  gated = { fields.flag, false },
  hidden = fields.orFalse(SIZE),
  norm = { fields.oneOf("layer", "rms"), "layer" },
  epsilon = { fields.amount, 1e-5 },
  bias = { fields.flag, true },
  qkvBias = { fields.flag, optional = true },
  outputBias = { fields.flag, optional = true },
  feedForwardBias = { fields.flag, optional = true },
  dropout = { CHANCE, 0 },
  attentionDropout = { CHANCE, 0 },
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

local OF_ATTENTION = [[
  window keyHeads headSize scale rotary headNorm epsilon bias qkvBias outputBias dropout
  attentionDropout
]]
local OF_BLOCKS = OF_ATTENTION .. "activation gated hidden norm postNorm feedForwardBias "

local options = {
  attention = rulesOf(OF_ATTENTION .. "causal cross"),
  feedForward = rulesOf("activation gated bias dropout"),
  block = rulesOf(OF_BLOCKS .. "causal cross"),
  gpt = rulesOf(OF_BLOCKS .. "vocabulary context width heads depth tied init"),
}
options.gpt.window = { fields.either(RULES.window[1], fields.list(RULES.window[1])), false }

---@param given table options
---@param name string of one that overrides `bias`
---@return boolean
function options.bias(given, name)
  if given[name] == nil then
    return given.bias
  end
  return given[name]
end

return options
