-- gt.pretrained.save: a model, or only its adapters, as a folder that transformers and peft read.

local adapters = require("gt.pretrained.adapters")
local configuration = require("gt.pretrained.configuration")
local errors = require("gtrun.base.errors")
local families = require("gt.pretrained.families")
local fields = require("gtrun.base.fields")
local generation = require("gt.pretrained.generation")
local heads = require("gt.pretrained.heads")
local json = require("gtrun.base.json")
local naming = require("nn.internal.naming")
local paths = require("paths")
local tablex = require("pl.tablex")
local text = require("gt.pretrained.text")
local torch = require("torch")
local transformer = require("gt.pretrained.transformer")
local writeSafetensors = require("gt.io.safetensors").writeSafetensors

local PREPROCESSOR = "preprocessor_config.json"
local DTYPES = { Half = "float16", BFloat16 = "bfloat16", Double = "float64" }

---@param op string
---@param model gt.nn.GPT one that was built from options
---@return gt.pretrained.Origin
local function originOf(op, model)
  local config, nulls = configuration.ofDecoder(op, model.config, families)
  nulls.bos_token_id, nulls.eos_token_id = true, true -- or transformers takes the family's
  return { config = config, nulls = nulls, head = "causalLM", files = {}, spare = {} }
end

---Raises unless the model still has the layers that its config describes.
---@param op string
---@param model nn.Module
---@param origin gt.pretrained.Origin
---@param named table<nn.Module, nn.Part[]>
---@return nn.Named[] entries
local function checkedEntries(op, model, origin, named)
  local family, entries = families[origin.config.model_type], naming.distinct(model, named)
  local options = configuration.read(family, origin.config, op, origin.nulls)
  local depth = #model:findModules("gt.nn.TransformerBlock")
  local stranger = depth ~= options.depth
    and ("it has %d blocks of %d"):format(depth, options.depth)
  for _, entry in ipairs(entries) do
    if not (stranger or named[entry.module] or entry.module.savedAs) then
      stranger = ("%s, in %s, is new"):format(entry.name, errors.describe(entry.module))
    end
  end
  if stranger then
    errors.raise(
      "%s: the model no longer has %s's layers: %s; torch.save keeps any model",
      op,
      family.class:gsub("GPT", "GPT-"),
      stranger
    )
  end
  return entries
end

---@param op string
---@param folder string
---@param model nn.Module
---@param origin gt.pretrained.Origin
local function saveWhole(op, folder, model, origin)
  if paths.filep(folder .. "/" .. adapters.CONFIG) then
    errors.raise(
      "%s: %s holds adapters, which would be added to this model; choose another folder",
      op,
      folder
    )
  end
  local family, config = families[origin.config.model_type], tablex.deepcopy(origin.config)
  local named = transformer.names(model, family, transformer.prefix(family, origin.head))
  local entries, tensors = checkedEntries(op, model, origin, named), tablex.copy(origin.spare)
  for _, entry in ipairs(entries) do
    tensors[entry.name] = entry.tensor
  end
  for name in pairs(origin.nulls) do
    if config[name] == nil then
      config[name] = json.null
    end
  end
  for name, value in pairs(config) do -- an empty table no longer shows if it was a list
    if type(value) == "table" and not next(value) then
      config[name] = nil
    end
  end
  config.architectures = { heads.className(family, origin.head) }
  config.dtype = DTYPES[entries[1].tensor:type():gsub("Cuda", ""):match("torch%.(.*)Tensor")]
    or "float32"
  config.torch_dtype = config.dtype
  configuration.restoreFloats(config)

  text.makeFolder(op, folder)
  writeSafetensors(folder .. "/model.safetensors", tensors, { format = "pt" })
  local files = tablex.copy(origin.files)
  files[generation.FILE] = next(model.generation or {}) and generation.write(model.generation)
  for _, name in ipairs({ generation.FILE, "modules.json", "sentence_bert_config.json" }) do
    if not files[name] then
      os.remove(folder .. "/" .. name) -- an earlier model's would be taken for this one's
    end
  end
  for name, contents in pairs(files) do
    text.write(op, folder .. "/" .. name, contents)
  end
  text.writeJson(op, folder .. "/config.json", config)
  if model.origin then
    origin.base, origin.revision = folder, nil
  end
end

---@param op string
---@param folder string
---@param model nn.Module
---@param origin gt.pretrained.Origin
local function saveAdapters(op, folder, model, origin)
  if not origin.base then
    errors.raise(
      "%s: these adapters are for weights that no folder holds; call gt.nn.mergeLoRA first",
      op
    )
  end
  local base = paths.dirp(origin.base) and paths.concat(origin.base) or origin.base
  if paths.filep(folder .. "/config.json") and paths.concat(folder) ~= base then
    errors.raise(
      "%s: %s holds a model, which these adapters are not for; choose another folder",
      op,
      folder
    )
  end
  checkedEntries(op, model, origin, {})
  local config, tensors = adapters.contents(op, model, origin)
  config.base_model_name_or_path = base
  text.makeFolder(op, folder)
  writeSafetensors(folder .. "/" .. adapters.WEIGHTS, tensors, { format = "pt" })
  local labels = heads.CLASSIFY[origin.head] and require("gt.pretrained.labels")(op, origin.config)
  if labels then
    text.writeJson(op, folder .. "/" .. adapters.LABELS, labels)
  else
    os.remove(folder .. "/" .. adapters.LABELS)
  end
  if origin.files[PREPROCESSOR] then
    text.write(op, folder .. "/" .. PREPROCESSOR, origin.files[PREPROCESSOR])
  end
  text.writeJson(op, folder .. "/" .. adapters.CONFIG, config)
end

---@param op string
---@param folder string
---@param model any
---@param tokenizer? gt.pretrained.Tokenizer
return function(op, folder, model, tokenizer)
  fields.one(op, "the folder", fields.text, folder)
  if
    not (
      torch.isTypeOf(model, "gt.nn.GPT")
      or torch.isTypeOf(model, "gt.nn.Encoder") and model.origin
    )
  then
    errors.raise(
      "%s: expected a gt.nn.GPT or a pretrained transformer, got %s",
      op,
      errors.describe(model)
    )
  elseif tokenizer ~= nil and not torch.isTypeOf(tokenizer, "gt.pretrained.Tokenizer") then
    errors.raise("%s: expected a tokenizer, got %s", op, errors.describe(tokenizer))
  end
  local origin = model.origin or originOf(op, model)
  if tokenizer and origin.head == "causalLM" then
    local config, first, last = origin.config, tokenizer.startOfText, tokenizer.endOfText
    config.bos_token_id = config.bos_token_id or first and first - 1
    config.eos_token_id = config.eos_token_id or last and last - 1
  end
  local save = model:findModules("gt.nn.LoRA")[1] and saveAdapters or saveWhole
  save(op, folder, model, origin)
  if tokenizer then
    require("gt.pretrained.tokenizing.files").write(op, folder, tokenizer.files)
  end
end
