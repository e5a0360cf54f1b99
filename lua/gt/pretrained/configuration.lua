-- From a transformer's config.json to the options of gt.nn's blocks, and back.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local json = require("gtrun.base.json")
local tablex = require("pl.tablex")

local configuration = {}

local NUMBER = { fields.positive, optional = true }

---By its name in config.json, the option of gt.nn's rotary positions that a setting gives.
local ROTARY = {
  rope_theta = "base",
  factor = "factor",
  original_max_position_embeddings = "originalContext",
  low_freq_factor = "lowFrequencyFactor",
  high_freq_factor = "highFrequencyFactor",
  beta_fast = "betaFast",
  beta_slow = "betaSlow",
  attention_factor = "attentionFactor",
  truncate = "truncate",
}
local SCALING = { fields.oneOf("default", "linear", "llama3", "yarn"), optional = true }
local ROTARY_RULES = tablex.union(
  tablex.map(function()
    return NUMBER
  end, ROTARY),
  {
    rope_type = SCALING,
    type = SCALING,
    truncate = { fields.flag, optional = true },
    original_max_position_embeddings = { fields.whole(1), optional = true },
    partial_rotary_factor = { fields.oneOf(1), optional = true },
  }
)

---@param config table
---@param place string
---@param context integer
---@return table rotary
local function readRotary(config, place, context)
  local name = config.rope_scaling and "rope_scaling" or "rope_parameters"
  local parameters = fields.one(place, name, fields.table, config[name] or {})
  local scaling = parameters.rope_type or parameters.type or "default"
  fields.one(place .. ": " .. name, "rope_type", SCALING[1], scaling)
  local given, rotary = fields.options(place .. ": " .. name, parameters, ROTARY_RULES), {}
  for setting, option in pairs(scaling ~= "default" and ROTARY or {}) do
    rotary[option] = given[setting]
  end
  rotary.base = given.rope_theta
    or fields.pick(place, config, { rope_theta = NUMBER }).rope_theta
    or 10000
  rotary.scaling = scaling ~= "default" and scaling or nil
  if scaling == "llama3" or scaling == "yarn" then
    rotary.originalContext = rotary.originalContext or context
  end
  return rotary
end

local WINDOW_RULES = {
  sliding_window = { fields.whole(1), 4096 },
  use_sliding_window = { fields.flag, false },
  max_window_layers = { fields.whole(0), 28 },
  layer_types = {
    fields.list(fields.oneOf("full_attention", "sliding_attention")),
    optional = true,
  },
}

---@param family gt.pretrained.Family
---@param config table
---@param place string
---@param depth integer
---@return (integer|false)[]|integer|false window
local function readWindows(family, config, place, depth)
  local given, windows = fields.pick(place, config, WINDOW_RULES), {}
  if family.windows == "all" then
    return given.sliding_window
  end
  for i = 1, given.use_sliding_window and depth or 0 do
    local slides = i > given.max_window_layers
    if given.layer_types then
      slides = given.layer_types[i] == "sliding_attention"
    end
    windows[i] = slides and given.sliding_window
  end
  return #windows > 0 and windows
end

---@param family gt.pretrained.Family
---@param config table config.json
---@param place string
---@param nulls table<string, boolean> the settings that are null
---@return table<string, any> options
function configuration.read(family, config, place, nulls)
  if config.quantization_config then
    errors.raise(
      "%s: a quantization_config is not implemented; use the model's plain weights",
      place
    )
  elseif next(fields.one(place, "pruned_heads", fields.table, config.pruned_heads or {})) then
    errors.raise("%s: pruned_heads are not implemented", place)
  end
  for name, value in pairs(family.only or {}) do
    fields.pick(place, config, { [name] = { fields.oneOf(value), value } })
  end
  local options, nameOf = tablex.copy(family.fixed), {}
  for _, name in ipairs(json.keys(family.settings)) do
    local given, kind, default = table.unpack(family.settings[name], 1, 3)
    if nulls[name] and (given == "keyHeads" or given == "paddingId") then
      default = nil -- null has a meaning of its own
    end
    local value = fields.pick(place, config, { [name] = { kind, default, optional = true } })[name]
    for option in given:gmatch("%S+") do
      options[option], nameOf[option] = value, name
    end
  end
  for multiple, divisor in pairs({
    width = not options.headSize and "heads" or nil,
    heads = "keyHeads",
  }) do
    if options[multiple] % (options[divisor] or 1) ~= 0 then
      local message = "%s: %s, %d, is no multiple of %s, %d"
      errors.raise(
        message,
        place,
        nameOf[multiple],
        options[multiple],
        nameOf[divisor],
        options[divisor]
      )
    end
  end
  options.rotary = options.rotary and readRotary(config, place, options.context)
  options.window = family.windows
    and not nulls.sliding_window
    and readWindows(family, config, place, options.depth)
  return options
end

local ACTIVATIONS = { ["gt.nn.SiLU"] = "silu", ["nn.ReLU"] = "relu", ["gt.nn.GELU"] = "gelu" }

---@param name string of an activation in config.json
---@return nn.Module
function configuration.activation(name)
  local layers = require("gt.nn")
  return name == "relu" and require("nn").ReLU()
    or name:find("^gelu") and layers.GELU(name ~= "gelu" and "tanh" or nil)
    or layers.SiLU()
end

---All that decides what a decoder computes, with every default filled in.
---@param options table of a gt.nn.GPT, or from `read`
---@return table<string, any>
local function spelledOut(options)
  local all = {}
  for name, rule in pairs(require("gt.nn.options").gpt) do
    all[name] = options[name]
    if options[name] == nil then
      all[name] = rule[2]
    end
  end
  local activation = type(all.activation) == "string" and configuration.activation(all.activation)
    or all.activation
  all.activation = not activation and (all.gated and "silu" or "gelu_new")
    or activation.approximation and "gelu_new"
    or ACTIVATIONS[require("torch").type(activation)]
    or "another"
  all.hidden, all.keyHeads = all.hidden or (4 * all.width), all.keyHeads or all.heads
  all.headSize = all.headSize or all.width // all.heads
  all.scale = all.scale or all.headSize ^ -0.5
  for _, name in ipairs({ "qkvBias", "outputBias", "feedForwardBias" }) do
    all[name] = require("gt.nn.options").bias(all, name)
  end
  all.bias = all.bias and all.norm == "layer" -- what is left of it: the norms'
  local rotary = all.rotary
  all.rotary = rotary
    and tablex.union({ base = tonumber(rotary) or 10000 }, type(rotary) == "table" and rotary or {})
  all.window = type(all.window) == "table" and all.window or tablex.new(all.depth, all.window)
  all.init, all.dropout, all.attentionDropout = nil, nil, nil
  return all
end

---@param config table gets the settings
---@param family gt.pretrained.Family
---@param all table
local function writePositions(config, family, all)
  if all.rotary and family.fixed.rotary then
    local scaling = { rope_type = all.rotary.scaling }
    for setting, option in pairs(ROTARY) do
      scaling[setting] = all.rotary[option]
    end
    config.rope_theta, scaling.rope_theta = all.rotary.base, nil
    config.rope_scaling = all.rotary.scaling and scaling
  end
  for i, window in ipairs(family.windows and all.window or {}) do
    config.sliding_window = window or config.sliding_window
    if family.windows == "some" then
      config.layer_types, config.use_sliding_window =
        config.layer_types or {}, config.sliding_window ~= nil
      config.layer_types[i] = window and "sliding_attention" or "full_attention"
    end
  end
end

---The config.json of a gt.nn.GPT that was built from options: that of the first family from which
---the same model would be read back.
---@param op string
---@param options table
---@param families table<string, gt.pretrained.Family>
---@return table config
---@return table<string, boolean> nulls
function configuration.ofDecoder(op, options, families)
  local all, fewest = spelledOut(options), nil
  for _, modelType in ipairs({ "gpt2", "llama", "mistral", "qwen2", "qwen3" }) do
    local family, config, lacking = families[modelType], { model_type = modelType }, {}
    for name, setting in pairs(family.settings) do
      local value = all[setting[1]:match("%S+")]
      if value ~= nil then
        config[name] = setting[2].accept(value)
      end
    end
    writePositions(config, family, all)
    local nulls = { sliding_window = family.windows and not config.sliding_window or nil }
    local fits, back = pcall(configuration.read, family, config, op, nulls)
    for name, value in pairs(fits and spelledOut(back) or {}) do
      lacking[#lacking + 1] = not tablex.deepcompare(value, all[name]) and name or nil
    end
    if fits and not lacking[1] then
      for name in (modelType == "gpt2" and "attn_pdrop embd_pdrop resid_pdrop" or ""):gmatch("%S+") do
        config[name] = options.dropout + 0.0
      end
      return config, nulls
    end
    fewest = fits
        and (not fewest or #lacking < #fewest.lacking)
        and { lacking = lacking, modelType }
      or fewest
  end
  table.sort(fewest and fewest.lacking or {})
  local nearest = fewest
    and ("; the nearest, %s, has no place for its %s"):format(
      fewest[1],
      table.concat(fewest.lacking, ", ")
    )
  errors.raise(
    "%s: no family of transformers has this model's options%s; torch.save keeps any model",
    op,
    nearest or ""
  )
  return {}, {}
end

---JSON is read with 1.0 as 1, but transformers wants floats in some places.
---@param config table changed in place
function configuration.restoreFloats(config)
  for name, value in pairs(config) do
    if type(value) == "table" and name:find("^rope_") then
      configuration.restoreFloats(value)
    elseif
      type(value) == "number"
      and (name:find("drop") or name:find("factor$") or name:find("^beta_") or name:find("_theta$"))
    then
      config[name] = value + 0.0
    end
  end
end

return configuration
