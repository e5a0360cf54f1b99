-- LoRA adapters in peft's files: adapter_config.json and adapter_model.safetensors.

local Weights = require("gt.pretrained.weights")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local json = require("gtrun.base.json")
local layers = require("gt.nn")
local naming = require("nn.internal.naming")
local source = require("gt.pretrained.source")
local tablex = require("pl.tablex")
local text = require("gt.pretrained.text")

local adapters =
  { CONFIG = "adapter_config.json", WEIGHTS = "adapter_model.safetensors", LABELS = "labels.json" }

local PREFIX = "base_model.model."
local TASKS =
  { causalLM = "CAUSAL_LM", sequence = "SEQ_CLS", token = "TOKEN_CLS", span = "QUESTION_ANS" }

local RULES = {
  peft_type = { fields.oneOf("LORA") },
  r = { fields.whole(1), 8 },
  lora_alpha = { fields.positive, 8 },
  lora_dropout = { fields.amount, 0 },
  use_rslora = { fields.flag, false },
  base_model_name_or_path = { fields.text, optional = true },
  revision = { source.RELATIVE, "main" },
  -- The other ways to start change the base's weights too.
  init_lora_weights = { fields.oneOf(true, false, "gaussian", "eva", "orthogonal"), true },
}

-- Settings that say which weights the file has, which it shows itself, or that change no result.
local IDLE = tablex.makeset(require("pl.utils").split([[
  target_modules exclude_modules layers_to_transform layers_pattern modules_to_save bias task_type
  fan_in_fan_out inference_mode auto_mapping peft_version megatron_core qalora_group_size eva_config
  ensure_weight_tying]]))

---@class gt.pretrained.Adaptation
---@field settings table
---@field weights gt.pretrained.Weights
---@field head? string
---@field classes? integer|string[]

---@param from gt.pretrained.Source
---@return boolean
function adapters.isIn(from)
  if from:present(adapters.CONFIG) or source.optional(from, "config.json") then
    return from:present(adapters.CONFIG) ~= nil
  end
  return source.optional(from, adapters.CONFIG) ~= nil
end

---@param from gt.pretrained.Source
---@return gt.pretrained.Adaptation
function adapters.read(from)
  local path = source.need(from, adapters.CONFIG)
  local config, place = text.readJson(from.op, path), from.op .. ": " .. path
  local result = { settings = fields.pick(place, config, RULES) }
  for _, name in ipairs(json.keys(config)) do
    local value = config[name]
    if
      not (
        RULES[name]
        or IDLE[name]
        or value == false
        or type(value) == "table" and not next(value)
      )
    then
      errors.raise("%s: the setting %s is not implemented", place, name)
    end
  end
  result.weights = Weights.ofFile(from.op, source.need(from, adapters.WEIGHTS))
  for _, last in ipairs({ "classifier.out_proj", "classifier", "score", "qa_outputs" }) do
    local read = not result.classes and result.weights.readers[PREFIX .. last .. ".weight"]
    if read then
      result.head = tablex.search(TASKS, config.task_type) or "sequence"
      result.classes = adapters.labels(from) or read():size(1)
    end
  end
  return result
end

---peft has no place for the names of a classifier's classes, so they have a file of their own.
---@param from gt.pretrained.Source
---@return string[]? names
function adapters.labels(from)
  local path = source.optional(from, adapters.LABELS)
  return path
    and fields.one(from.op, path, fields.list(fields.text), (text.readJson(from.op, path, true)))
end

---@param adaptation gt.pretrained.Adaptation
---@param from gt.pretrained.Source that holds it
---@param options table the caller's; gets the base's revision
---@return gt.pretrained.Source base
function adapters.baseOf(adaptation, from, options)
  if from:present("config.json") then
    return from
  end
  local name = adaptation.settings.base_model_name_or_path
    or errors.raise(
      "%s: %s names no base model; load that, with this as the option adapter",
      from.op,
      from.name
    )
  options.revision = adaptation.settings.revision
  return source.open(from.op, name, options)
end

---@param adaptation gt.pretrained.Adaptation
---@param model nn.Module
---@param plain fun(name: string): string the spelling in which names are compared
function adapters.apply(adaptation, model, plain)
  local settings, weights, targets = adaptation.settings, adaptation.weights, {}
  weights:rename(function(name)
    return plain((name:gsub("^base_model%.model%.", ""):gsub("%.base_layer%.", ".")))
  end)
  naming.walk(model, function(module, parts)
    for _, part in ipairs(parts) do
      if weights.readers[plain(part.name) .. ".lora_A.weight"] then
        if not module.__typename:find("nn%.Linear$") or part.shape then
          errors.raise("%s: an adapter on %s is not implemented", weights.place, part.name)
        end
        targets[#targets + 1] = "^" .. part.name:gsub("%p", "%%%0") .. "$"
      end
    end
  end)
  if not targets[1] then
    errors.raise("%s has an adapter for none of this model's layers", weights.place)
  end
  local random = require("torch").getRNGState()
  layers.addLoRA(model, {
    rank = settings.r,
    alpha = settings.lora_alpha * (settings.use_rslora and math.sqrt(settings.r) or 1),
    dropout = settings.lora_dropout,
    targets = targets,
  })
  require("torch").setRNGState(random)
  for _, entry in ipairs((naming.distinct(model))) do
    local name, isAdapter = plain(entry.name), entry.field == "down" or entry.field == "up"
    if isAdapter or weights.readers[name] then
      weights:copy(name, entry.tensor)
      entry.module.fromAdapter = not isAdapter or entry.module.fromAdapter -- so it is saved again
    end
  end
  weights:finish()
end

---The adapters, with all else that is not as the base has it.
---@param op string
---@param model nn.Module
---@param origin gt.pretrained.Origin
---@return table config
---@return table<string, torch.Tensor> tensors
function adapters.contents(op, model, origin)
  local entries, first = naming.distinct(model), model:findModules("gt.nn.LoRA")[1]
  local whole, targets, tensors = {}, {}, {}
  for _, entry in ipairs(entries) do
    for _, renamed in
      ipairs(require("gt.pretrained.families")[origin.config.model_type].inMemory or {})
    do
      entry.name = require("pl.stringx").replace(entry.name, renamed[1], renamed[2])
    end
    local module, layer = entry.module, entry.name:match("^(.*)%.lora_[AB]%.weight$")
    if layer then
      if module.rank ~= first.rank or module.scaling ~= first.scaling then
        errors.raise("%s: the adapters differ in rank or alpha; merge them", op)
      end
      targets[layer], tensors[PREFIX .. entry.name] = true, entry.tensor
    elseif entry.gradient or module.forTask or module.fromAdapter then
      if module.adapters or module.savedAs[1].bare then
        errors.raise("%s: peft cannot keep %s beside the adapters; merge them", op, entry.name)
      end
      whole[entry.name:match("^(.*)%.")] = true
    end
  end
  for _, entry in ipairs(entries) do
    tensors[PREFIX .. entry.name] = tensors[PREFIX .. entry.name]
      or whole[entry.name:match("^(.*)%.")] and entry.tensor
  end
  local saved = {}
  for name in pairs(whole) do
    saved[name:match("^classifier") or name] = true
  end
  local alpha = first.scaling * first.rank
  return {
    peft_type = "LORA",
    task_type = origin.config.model_type ~= "vit" and TASKS[origin.head] or nil,
    base_model_name_or_path = origin.base,
    revision = origin.revision ~= "main" and origin.revision or nil,
    r = first.rank,
    lora_alpha = math.tointeger(alpha) or alpha,
    lora_dropout = first.dropout and first.dropout.p or 0.0,
    fan_in_fan_out = first.savedAs[1].transposed or false,
    target_modules = json.keys(targets),
    modules_to_save = next(saved) and json.keys(saved),
    bias = "none",
    inference_mode = true,
  },
    tensors
end

return adapters
