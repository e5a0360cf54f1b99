-- The frequencies of rotary positions, with the ways of scaling them for longer texts.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local scratch = require("nn.internal.scratch")
local sequence = require("gt.nn.sequence")
local torch = require("torch")

local log, max, min, pi = math.log, math.max, math.min, math.pi

local rotation = {}

---@class gt.nn.RotaryOptions
---@field base? number feature i turns by position / base^(2i / size) radians; 10000 by default
---@field size? integer how many features of a head turn; all by default
---@field scaling? "linear"|"llama3"|"yarn" slows all the frequencies, or only the low ones
---@field factor? number by how much
---@field originalContext? integer llama3 and yarn: the length that the model was first trained on
---@field lowFrequencyFactor? number llama3: fewer turns than this in that length are slowed; 1
---@field highFrequencyFactor? number llama3: more turns than this are not; 4
---@field betaSlow? number yarn: as lowFrequencyFactor; 1
---@field betaFast? number yarn: as highFrequencyFactor; 32
---@field truncate? boolean yarn: the ramp between the two starts and ends at whole features; true
---@field attentionFactor? number yarn: multiplies queries and keys; 1 + log(factor) / 10

local POSITIVE, LENGTH = { fields.positive }, { fields.whole(1) }

---@param share number
---@return number
local function clamped(share)
  return max(0, min(1, share))
end

---Each scaling has its own options, and says how far, from 0 to 1, frequency i is slowed.
---@type table<string|false, { rules: table, slowed: fun(o: table, i: integer, turns: number): number }>
local SCALINGS = {
  [false] = {
    rules = {},
    slowed = function()
      return 0
    end,
  },
  linear = {
    rules = { factor = POSITIVE },
    slowed = function()
      return 1
    end,
  },
  llama3 = {
    rules = {
      factor = POSITIVE,
      originalContext = LENGTH,
      lowFrequencyFactor = { fields.positive, 1 },
      highFrequencyFactor = { fields.positive, 4 },
    },
    slowed = function(o, _, turns)
      local low, high = o.lowFrequencyFactor, o.highFrequencyFactor
      return clamped((high - turns * o.originalContext) / max(high - low, 1e-30))
    end,
  },
  yarn = { -- Peng et al., 2023
    rules = {
      factor = POSITIVE,
      originalContext = LENGTH,
      betaSlow = { fields.positive, 1 },
      betaFast = { fields.positive, 32 },
      truncate = { fields.flag, true },
      attentionFactor = fields.orFalse(fields.positive),
    },
    slowed = function(o, i)
      local function featureWith(turns)
        return o.size / 2 * log(o.originalContext / (2 * pi * turns), o.base)
      end
      local first, last = featureWith(o.betaFast), featureWith(o.betaSlow)
      if o.truncate then
        first, last = math.floor(first), math.ceil(last)
      end
      first, last = max(first, 0), min(last, o.size - 1)
      return clamped((i - first) / (last == first and 0.001 or last - first))
    end,
  },
}

---@param given any true, a base, or gt.nn.RotaryOptions
---@param headSize integer
---@return table settings with none left out, and the `gain`
function rotation.settings(given, headSize)
  given = given == true and {} or type(given) ~= "table" and { base = given } or given
  local rules = {
    base = { fields.positive, 10000 },
    size = { fields.whole(2), headSize },
    scaling = fields.orFalse(fields.oneOf("linear", "llama3", "yarn")),
  }
  for name, rule in pairs(SCALINGS[fields.pick("rotary", given, rules).scaling].rules) do
    rules[name] = rule
  end
  local settings = fields.options("rotary", given, rules)
  if settings.size % 2 ~= 0 then
    errors.raise("rotary needs heads of an even size, got %d", settings.size)
  elseif settings.size > headSize then
    errors.raise("rotary cannot turn %d features of heads of %d", settings.size, headSize)
  end
  settings.gain = settings.attentionFactor
    or settings.scaling == "yarn" and 1 + log(max(settings.factor, 1)) / 10
    or 1
  return settings
end

-- The tensors are kept here and not in the layers, where converting a model would round them.
---@type table<table, table<integer, torch.Tensor>> by settings, and then by device; 0 is the CPU
local made = setmetatable({}, { __mode = "k" })

---@param settings table
---@param beside torch.Tensor
---@return torch.Tensor frequencies doubles, in whole turns from one position to the next
function rotation.frequencies(settings, beside)
  local device = sequence.deviceOf(beside)
  made[settings] = made[settings] or {}
  local tensors = made[settings]
  if not tensors[device] then
    local list = {}
    for i = 0, settings.size // 2 - 1 do
      local turns = settings.base ^ (-2 * i / settings.size) / (2 * pi)
      local slowed = SCALINGS[settings.scaling].slowed(settings, i, turns)
      list[i + 1] = turns * (1 - slowed + slowed / (settings.factor or 1))
    end
    local tensor = device > 0 and torch.CudaDoubleTensor() or torch.DoubleTensor()
    tensors[device] = scratch.resize(tensor, { #list }, beside):copy(torch.DoubleTensor(list))
  end
  return tensors[device]
end

return rotation
