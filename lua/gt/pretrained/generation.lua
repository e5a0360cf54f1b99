-- A decoder's generation_config.json, as the defaults of its `generate`.

local fields = require("gtrun.base.fields")
local json = require("gtrun.base.json")
local source = require("gt.pretrained.source")
local text = require("gt.pretrained.text")

local generation = {}

generation.FILE = "generation_config.json"

local ID = fields.whole(0)
local RULES = {
  do_sample = { fields.flag, optional = true },
  temperature = { fields.amount, 1 },
  top_k = { ID, 50 },
  top_p = { fields.positive, 1 },
  repetition_penalty = { fields.positive, optional = true },
  max_new_tokens = { ID, optional = true },
  max_length = { ID, optional = true },
  eos_token_id = { fields.either(ID, fields.list(ID)), {} },
}

---Settings that change the text and are not implemented, each with the value that does nothing.
---@type table<string, any>
local UNIMPLEMENTED = {
  num_beams = 1,
  num_return_sequences = 1,
  min_length = 0,
  min_new_tokens = 0,
  no_repeat_ngram_size = 0,
  min_p = 0,
  typical_p = 1,
  epsilon_cutoff = 0,
  eta_cutoff = 0,
  penalty_alpha = 0,
  guidance_scale = 1,
}
for name in
  ([[
  bad_words_ids force_words_ids suppress_tokens begin_suppress_tokens sequence_bias stop_strings top_h
  forced_bos_token_id forced_eos_token_id exponential_decay_length_penalty dola_layers max_time
  watermarking_config
]]):gmatch("%S+")
do
  UNIMPLEMENTED[name] = false
end

---A setting that is not implemented keeps its name in the result, so that `generate` refuses it,
---while the model can still be trained.
---@param from gt.pretrained.Source
---@param config table config.json, where older models have these settings
---@return table defaults for `generate`
function generation.read(from, config)
  local path = source.optional(from, generation.FILE)
  local saved = path and text.readJson(from.op, path) or config
  local given = fields.pick(("%s: %s"):format(from.op, path or "config.json"), saved, RULES)
  local defaults = {
    tokens = given.max_new_tokens,
    length = not given.max_new_tokens and given.max_length or nil,
    repetitionPenalty = given.repetition_penalty,
  }
  for i, id in
    ipairs(type(given.eos_token_id) == "table" and given.eos_token_id or { given.eos_token_id })
  do
    defaults.stop = defaults.stop or {}
    defaults.stop[i] = id + 1
  end
  if given.do_sample then
    defaults.temperature, defaults.topP = given.temperature, given.top_p
    defaults.topK = given.top_k > 0 and given.top_k or nil
  elseif given.do_sample == false or config.model_type ~= "gpt2" then
    defaults.temperature = 0 -- a GPT-2 that does not say keeps gt.nn.GPT's way, and samples
  end
  for name, neutral in pairs(UNIMPLEMENTED) do
    local value = saved[name]
    defaults[name] = value
        and value ~= neutral
        and (type(value) ~= "table" or next(value))
        and value
      or nil
  end
  return defaults
end

---@param defaults table those of `generate`
---@return string contents of a generation_config.json
function generation.write(defaults)
  local samples, stop = defaults.temperature ~= 0, defaults.stop
  local saved = {
    do_sample = samples,
    temperature = samples and (defaults.temperature or 1) + 0.0 or nil,
    top_k = samples and (defaults.topK or 0) or nil,
    top_p = samples and (defaults.topP or 1) + 0.0 or nil,
    repetition_penalty = defaults.repetitionPenalty and defaults.repetitionPenalty + 0.0,
    max_new_tokens = defaults.tokens,
    max_length = defaults.length,
    eos_token_id = stop
        and require("pl.tablex").imap("-", type(stop) == "table" and stop or { stop }, 1)
      or nil,
  }
  for name in pairs(UNIMPLEMENTED) do
    saved[name] = defaults[name]
  end
  return json.encode(saved, { indent = "  " }) .. "\n"
end

return generation
