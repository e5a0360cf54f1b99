-- gt.pretrained: models, tokenizers and labels from a folder in Hugging Face's layout, or by name
-- from the Hub.

local fields = require("gtrun.base.fields")
local source = require("gt.pretrained.source")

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

---@class gt.pretrained.ModelOptions : gt.pretrained.Options
---@field type? string "float" (the default), "double", "half", "bfloat16", or a tensor class's name
---@field device? string|integer "cpu", "cuda" (the current GPU), or a GPU's number; by default the
---CPU, unless `type` is a Cuda class
---@field frozen? boolean freeze all but a new classifier as it loads, so that no gradient takes memory
---@field classes? integer|string[] how many, or their names: adds a new classifier, unless the model
---has one for just these
---@field head? string what follows the last block: "none", "causalLM", "maskedLM", "sequence",
---"token", "span" or "sentence"; by default as the files say
---@field dropout? number in the place of the rates in config.json
---@field adapter? string the folder or name of a LoRA adapter to put on it

---Loads a model: a `gt.nn.GPT` for a language model, a `gt.nn.Encoder` for other transformers, and an
---`nn.Sequential` for a ResNet. Each weight goes from the file straight into its type and device.
---A folder of LoRA adapters gives their base model with the adapters on it.
---@param from string a folder, or a name such as "HuggingFaceTB/SmolLM2-135M-Instruct"
---@param options? gt.pretrained.ModelOptions
---@return any model set to evaluate
---@return table config what config.json holds
function pretrained.model(from, options)
  return require("gt.pretrained.load")("pretrained.model", from, options)
end

---Reads the weights of any model.
---@param from string
---@param options? gt.pretrained.Options
---@return table<string, torch.Tensor> tensors by name, as they were saved
function pretrained.weights(from, options)
  local tensors = {}
  for name, read in
    pairs(require("gt.pretrained.weights").of(open("weights", from, options)).readers)
  do
    tensors[name] = read()
  end
  return tensors
end

---Finds any one file of a model, and downloads it if need be.
---@param from string
---@param name string
---@param options? gt.pretrained.Options
---@return string path
function pretrained.file(from, name, options)
  local files = open("file", from, options)
  return source.need(files, fields.one(files.op, "the file", source.RELATIVE, name))
end

---Loads a model's tokenizer, from `tokenizer.json`, `vocab.json` with `merges.txt`, or `vocab.txt`.
---@param from string
---@param options? gt.pretrained.Options
---@return gt.pretrained.Tokenizer
function pretrained.tokenizer(from, options)
  local files = require("gt.pretrained.tokenizing.files")
  return pretrained.Tokenizer(files.read(open("tokenizer", from, options)))
end

---A tokenizer that needs no files, with a token for each byte and one for the end of a text.
---@return gt.pretrained.Tokenizer
function pretrained.byteTokenizer()
  return pretrained.Tokenizer(require("gt.pretrained.tokenizing.files").ofBytes())
end

---The function that makes a model's input of an image, as `preprocessor_config.json` or timm's
---`config.json` says. It takes planes x height x width, in bytes or from 0 to 1, and gives floats.
---@param from string
---@param options? gt.pretrained.Options
---@return fun(picture: torch.Tensor): torch.Tensor preprocess
function pretrained.preprocessor(from, options)
  return require("gt.pretrained.preprocess")(open("preprocessor", from, options))
end

---The names of a model's classes.
---@param from string
---@param options? gt.pretrained.Options
---@return string[]? names nil if its files have none
function pretrained.labels(from, options)
  local files, adapters = open("labels", from, options), require("gt.pretrained.adapters")
  if adapters.isIn(files) then
    return adapters.labels(files)
  end
  local config, place = source.config(files)
  return require("gt.pretrained.labels")(place, config)
end

---Writes a folder that `pretrained.model` and the transformers library read. Of a model that has
---LoRA adapters it writes just those, and what else has learnt, as peft does.
---@param folder string
---@param model any a transformer from `pretrained.model`, or a `gt.nn.GPT` with the options of one of
---the families; of any type, on any device
---@param tokenizer? gt.pretrained.Tokenizer
function pretrained.save(folder, model, tokenizer)
  require("gt.pretrained.save")("pretrained.save", folder, model, tokenizer)
end

require("gt").pretrained = pretrained
return require("gtrun.base.lazy").install(
  fields.strictAll("pretrained.", pretrained),
  { Tokenizer = "gt.pretrained.Tokenizer" }
)
