-- gt.pretrained: models, tokenizers and labels from a folder in Hugging Face's layout, or by name
-- from the Hub.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local gpt2 = require("gt.pretrained.gpt2")
local readWeights = require("gt.pretrained.weights")
local resnet = require("gt.pretrained.resnet")
local source = require("gt.pretrained.source")
local torch = require("torch")
local tokenizerFiles = require("gt.pretrained.tokenizing.files")

local pretrained = {}

---@class gt.pretrained.Options
---@field revision? string a branch, tag or commit on the Hub; "main" by default
---@field quiet? boolean show no progress

---@param name string of the public function
---@param from any
---@param options? gt.pretrained.Options
---@return gt.pretrained.Source
local function open(name, from, options)
  local op = "pretrained." .. name
  return source.open(op, from, fields.options(op, options, source.OPTIONS))
end

local MODEL_OPTIONS = require("pl.tablex").union(source.OPTIONS, {
  dropout = { fields.amount, optional = true },
})

---Layers are made in the default type, and draw random weights. Neither is the caller's concern.
---@return table guard puts both back when it is closed
local function buildingInFloat()
  local default, random = torch.getdefaulttensortype(), torch.getRNGState()
  torch.setdefaulttensortype("torch.FloatTensor")
  return setmetatable({}, {
    __close = function()
      torch.setdefaulttensortype(default)
      torch.setRNGState(random)
    end,
  })
end

---@param from string a folder, or a name such as "openai-community/gpt2"
---@param given? { revision: string?, quiet: boolean?, dropout: number? }
---@return any model in float on the CPU, set to evaluate
---@return table config what config.json holds
function pretrained.model(from, given)
  local op = "pretrained.model"
  local options = fields.options(op, given, MODEL_OPTIONS)
  local files = source.open(op, from, options)
  local config, place = source.config(files)
  local family = config.model_type == "gpt2" and gpt2
    or resnet.ARCHITECTURES[config.architecture] and resnet
  if not family then
    local message = "%s: expected the model_type gpt2, or timm's architecture resnet18, 34, 50, 101 "
      .. "or 152, got %s; gt.pretrained.weights reads the weights of any model"
    errors.raise(message, place, fields.show(config.model_type or config.architecture))
  end
  local settings = family.configure(config, place)
  local weights = readWeights(files)
  local _ <close> = buildingInFloat()
  local model = family.build(settings, weights, options)
  model:evaluate()
  return model, config
end

---@param from string
---@param options? gt.pretrained.Options
---@return table<string, torch.Tensor> tensors by name, as they were saved
function pretrained.weights(from, options)
  return readWeights(open("weights", from, options)).tensors
end

---@param from string
---@param name string
---@param options? gt.pretrained.Options
---@return string path of any one file of a model
function pretrained.file(from, name, options)
  local files = open("file", from, options)
  return source.need(files, fields.one(files.op, "the file", source.RELATIVE, name))
end

---@param from string
---@param options? gt.pretrained.Options
---@return gt.pretrained.Tokenizer
function pretrained.tokenizer(from, options)
  return pretrained.Tokenizer(tokenizerFiles.read(open("tokenizer", from, options)))
end

---@return gt.pretrained.Tokenizer tokenizer with a token for each byte, and one for the end of a text
function pretrained.byteTokenizer()
  return pretrained.Tokenizer(tokenizerFiles.ofBytes())
end

---@param from string a timm model
---@param options? gt.pretrained.Options
---@return fun(picture: torch.Tensor): torch.Tensor preprocess makes the model's input of an image
function pretrained.preprocessor(from, options)
  return require("gt.pretrained.preprocess")(source.config(open("preprocessor", from, options)))
end

---@param from string
---@param options? gt.pretrained.Options
---@return string[]? names of the classes, if config.json has them
function pretrained.labels(from, options)
  local config, place = source.config(open("labels", from, options))
  local given = config.label_names or config.id2label
  if given == nil then
    return nil
  end
  local names = {}
  for i = 1, require("pl.tablex").size(fields.one(place, "the labels", fields.table, given)) do
    local name = given[i] or given[tostring(i - 1)]
    names[i] = fields.one(place, "the label of class " .. i - 1, fields.text, name)
  end
  return names
end

---Writes a folder that `pretrained.model` and the transformers library read.
---@param folder string
---@param model any a gt.nn.GPT of any type on any device
---@param tokenizer? gt.pretrained.Tokenizer
function pretrained.save(folder, model, tokenizer)
  local op = "pretrained.save"
  fields.one(op, "the folder", fields.text, folder)
  if not torch.isTypeOf(model, "gt.nn.GPT") then
    errors.raise("%s: expected a gt.nn.GPT, got %s", op, errors.describe(model))
  elseif tokenizer ~= nil and not torch.isTypeOf(tokenizer, "gt.pretrained.Tokenizer") then
    errors.raise("%s: expected a tokenizer, got %s", op, errors.describe(tokenizer))
  end
  gpt2.save(op, folder, model, tokenizer and tokenizer.endOfText)
  if tokenizer then
    tokenizerFiles.write(op, folder, tokenizer.files)
  end
end

require("gt").pretrained = pretrained
return require("gtrun.base.lazy").install(pretrained, { Tokenizer = "gt.pretrained.Tokenizer" })
