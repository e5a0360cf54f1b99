-- gt.pretrained.model: builds the model that a folder describes, in the type and on the device
-- where it is wanted, and copies each weight from the file straight into its place.

local Weights = require("gt.pretrained.weights")
local adapters = require("gt.pretrained.adapters")
local configuration = require("gt.pretrained.configuration")
local drawing = require("gt.nn.drawing")
local errors = require("gtrun.base.errors")
local families = require("gt.pretrained.families")
local fields = require("gtrun.base.fields")
local heads = require("gt.pretrained.heads")
local json = require("gtrun.base.json")
local naming = require("nn.internal.naming")
local resnet = require("gt.pretrained.resnet")
local source = require("gt.pretrained.source")
local stringx = require("pl.stringx")
local tablex = require("pl.tablex")
local text = require("gt.pretrained.text")
local torch = require("torch")
local transformer = require("gt.pretrained.transformer")

local TYPES = { float = "Float", double = "Double", half = "Half", bfloat16 = "BFloat16" }
local ELEMENT_OF = {}
for name, element in pairs(TYPES) do
  ELEMENT_OF[name], ELEMENT_OF["torch." .. element .. "Tensor"] = element, element
  ELEMENT_OF[(("torch.Cuda%sTensor"):format(element):gsub("CudaFloat", "Cuda"))] = element
end

local TYPE = fields.kind(
  "'float', 'double', 'half', 'bfloat16' or such a tensor class",
  function(name)
    return ELEMENT_OF[name]
  end
)

local OPTIONS = tablex.union(source.OPTIONS, {
  type = { TYPE, "float" },
  device = { fields.either(fields.oneOf("cpu", "cuda"), fields.whole(0)), optional = true },
  frozen = { fields.flag, false },
  dropout = { fields.amount, optional = true },
  head = { heads.KIND, optional = true },
  classes = { fields.either(fields.whole(1), fields.list(fields.text)), optional = true },
  adapter = { fields.text, optional = true },
})

---Layers are made in the default type, on the current device. Until the result is closed, those are
---the ones that the options ask for.
---@param op string
---@param options table
---@return table guard
local function placing(op, options)
  local device, namesCuda = options.device, options.type:find("Cuda")
  local onCuda = device ~= "cpu" and device ~= 0 and (device or namesCuda)
  if namesCuda and not onCuda then
    errors.raise("%s: the type %s is not for the CPU", op, options.type)
  end
  local cutorch = onCuda and require("cutorch")
  local class = ("torch.%s%sTensor"):format(onCuda and "Cuda" or "", ELEMENT_OF[options.type])
  local before = { class = torch.getdefaulttensortype(), device = cutorch and cutorch.getDevice() }
  if cutorch then
    cutorch.setDevice(tonumber(device) or before.device)
  end
  torch.setdefaulttensortype((class:gsub("CudaFloat", "Cuda")))
  return setmetatable({}, {
    __close = function()
      torch.setdefaulttensortype(before.class)
      if cutorch then
        cutorch.setDevice(before.device)
      end
    end,
  })
end

---@param family gt.pretrained.Family
---@param name string
---@return string name in the one spelling by which a model's and a file's names are compared
local function plainName(family, name)
  for _, alias in ipairs(family.aliases or {}) do
    name = name:gsub(alias[1], alias[2])
  end
  for _, renamed in ipairs(family.inMemory or {}) do
    name = stringx.replace(name, renamed[2], renamed[1])
  end
  return name:sub(1, #family.prefix) == family.prefix and name:sub(#family.prefix + 1) or name
end

---@param family gt.pretrained.Family
---@param files gt.pretrained.Source
---@param saved? string the classifier that the files have
---@param given table the caller's options
---@param hasOutputs boolean a decoder's files have its output layer
---@return string head
---@return gt.pretrained.Sentences? sentences
local function chooseHead(family, files, saved, given, hasOutputs)
  local head = given.head or saved or given.classes and "sequence"
  local sentences = (not head or head == "sentence") and heads.readSentences(files) or nil
  head = head or sentences and "sentence" or hasOutputs and "causalLM" or "none"
  if head == "sentence" and not sentences then
    errors.raise("%s: %s has no modules.json, which would say how it pools", files.op, files.name)
  elseif not (family.heads[head] or head == "none" or sentences) then
    errors.raise("%s: %s is not implemented", files.op, heads.className(family, head))
  elseif given.classes and not heads.CLASSIFY[head] then
    errors.raise("%s: the head '%s' has no classes", files.op, head)
  elseif heads.CLASSIFY[head] and head ~= saved and not given.classes then
    errors.raise(
      "%s: %s has no such classifier; give the option classes to add one",
      files.op,
      files.name
    )
  end
  return head, sentences
end

---@param config table gets the labels
---@param classes? integer|string[] those that the caller asks for
---@return integer count
---@return boolean isNew the file's last layer, if it has one, is for other classes
local function settleClasses(config, classes)
  local had = type(config.id2label) == "table" and config.id2label
  local before = had and tablex.size(had) or tonumber(config.num_labels) or 2
  local count, isNew = type(classes) == "table" and #classes or classes or before, false
  if type(classes) == "table" or count ~= before then
    config.id2label, config.label2id, config.num_labels = {}, {}, nil
    for i = 1, count do
      local name = type(classes) == "table" and classes[i] or "LABEL_" .. i - 1
      local old = had and had[tostring(i - 1)] or "LABEL_"
      config.id2label[tostring(i - 1)], config.label2id[name] = name, i - 1
      isNew = isNew or old ~= name and not tostring(old):find("^LABEL_")
    end
  end
  ---@cast count integer
  return count, isNew or count ~= before
end

---Copies the file's weights into a model.
---@param model nn.Module
---@param family gt.pretrained.Family
---@param weights gt.pretrained.Weights with plain names
---@param isNew fun(layer: nn.Module, isSaved: boolean): boolean whether to draw its weights instead
local function fill(model, family, weights, isNew)
  local entries, repeats = naming.distinct(model)
  local readers, deviation =
    weights.readers, tonumber(model.origin.config.initializer_range) or 0.02
  for alias, entry in pairs(repeats) do -- a file may have a tied matrix under either name, or both
    local first, second = plainName(family, entry.name), plainName(family, alias)
    if
      readers[second]
      and (not readers[first] or readers[first]():float():equal(readers[second]():float()))
    then
      readers[first], readers[second] = readers[second], nil
    end
  end
  for _, entry in ipairs(entries) do
    local name = plainName(family, entry.name)
    if isNew(entry.module, readers[name] ~= nil) then
      local drawn = torch.FloatTensor(entry.tensor:size()):zero()
      entry.tensor:copy(entry.field == "weight" and drawn:normal(0, deviation) or drawn)
      entry.module.forTask, readers[name] = true, nil
    else
      weights:copy(name, entry.tensor)
    end
  end
end

---@param family gt.pretrained.Family
---@param head string that the model was built with
---@param chosen boolean the caller asked for that head, and so knows that another is left out
---@return string[] patterns of the weights that a file may have beyond the model's
local function mayBeLeft(family, head, chosen)
  local patterns = { "^pooler%.", "^cls%.", table.unpack(family.idle or {}) }
  patterns[#patterns + 1] = head ~= "causalLM" and "^lm_head%." or nil
  for other, described in pairs(family.heads) do
    for _, layer in ipairs(chosen and other ~= head and described or {}) do
      patterns[#patterns + 1] = layer[2] and "^" .. layer[2]:match("^[%w_]+") .. "%."
    end
  end
  return patterns
end

---@param files gt.pretrained.Source
---@param given table the caller's options
---@param config table
---@param place string
---@param nulls table<string, boolean>
---@return nn.Module
local function loadTransformer(files, given, config, place, nulls)
  local family = families[config.model_type]
  local options = configuration.read(family, config, place, nulls)
  for _, name in ipairs(given.dropout and family.dropouts or {}) do
    options[name] = given.dropout
  end
  local weights, saved = Weights.of(files), heads.savedClassifier(family, config, place)
  weights:rename(function(name)
    return plainName(family, name)
  end)
  if options.depth > tablex.size(weights.readers) then
    errors.raise("%s has too few weights for %d layers", weights.place, options.depth)
  end
  local isBare = (config.architectures or {})[1] == heads.className(family, "none")
    and not options.tied
  local head, sentences =
    chooseHead(family, files, saved, given, family.kind == "decoder" and not isBare)
  local otherClasses
  options.classes, otherClasses = settleClasses(config, given.classes)

  local model
  do
    local _ <close> = drawing.suspend(given.frozen)
    model = transformer.build(family, options, head, place)
  end
  model.origin = { config = config, nulls = nulls, head = head, files = {}, spare = {} }
  model.origin.base, model.origin.revision = files.name, given.revision
  if sentences then
    heads.addSentences(model --[[@as gt.nn.Encoder]], sentences)
    model.origin.files = sentences.files
  elseif head == "causalLM" then
    model.generation = require("gt.pretrained.generation").read(files, config)
  elseif family.kind == "vision" then
    local path = source.optional(files, "preprocessor_config.json")
    model.origin.files["preprocessor_config.json"] = path and text.read(files.op, path)
  end
  local last = model.modules[#model.modules]
  fill(model, family, weights, function(layer, isSaved)
    if not given.classes then
      return false
    end
    return layer == last and (otherClasses or head ~= saved)
      or not isSaved and head ~= saved and (layer.forTask or layer.savedAs[1].name:find("pooler"))
  end)
  for name, read in pairs(transformer.prefix(family, head) == "" and weights.readers or {}) do
    model.origin.spare[name] = name:find("^pooler%.") and read() or nil
  end
  weights:finish(table.unpack(mayBeLeft(family, head, given.head or given.classes)))
  return model
end

---@param op string
---@param from string
---@param given? table
---@return nn.Module model
---@return table config
return function(op, from, given)
  local options = fields.options(op, given, OPTIONS)
  local files = source.open(op, from, options)
  local adapter = options.adapter
      and source.open(op, options.adapter, { revision = "main", quiet = options.quiet })
    or adapters.isIn(files) and files
  local adaptation = adapter and adapters.read(adapter)
  if adaptation then
    files = adapter == files and adapters.baseOf(adaptation, files, options) or files
    options.head, options.classes =
      options.head or adaptation.head, options.classes or adaptation.classes
  end
  local config, place, nulls = source.config(files)
  if not (families[config.model_type] or resnet.ARCHITECTURES[config.architecture]) then
    local message = "%s: expected the model_type %s, or timm's architecture resnet18, 34, 50, 101 "
      .. "or 152, got %s; gt.pretrained.weights reads the weights of any model"
    local known = table.concat(json.keys(families), ", ")
    errors.raise(message, place, known, fields.show(config.model_type or config.architecture))
  end
  local _ <close> = placing(op, options)
  local family = families[config.model_type]
  local model ---@type any
  if family then
    local lean = tablex.union(options, { frozen = options.frozen or adaptation and true })
    model = loadTransformer(files, lean, tablex.deepcopy(config), place, nulls)
  elseif adaptation then
    errors.raise("%s: adapters for a ResNet are not implemented", op)
  else
    model = resnet.load(files, options, config, place)
  end
  if adaptation then
    adapters.apply(adaptation, model, function(name)
      return plainName(family, name)
    end)
  end
  if options.frozen then
    model:freeze()
    for _, module in ipairs(options.classes and not adaptation and model:listModules() or {}) do
      if module.forTask then
        module:unfreeze()
      end
    end
  end
  model:evaluate()
  return model, model.origin and tablex.deepcopy(model.origin.config) or config
end
