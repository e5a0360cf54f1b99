-- Generates text, token by token.
--
-- A device is given the next token's work before the host reads the last one, so it never waits for
-- the script.

local cuda = require("gtrun.core").cuda
local decoding = require("gt.nn.decoding")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local isInstance = require("gtrun.base.isInstance")
local layers, torch = require("gt.nn"), require("torch")
local sampling = require("gt.nn.sampling")
local scratch = require("nn.internal.scratch")
local sequence = require("gt.nn.sequence")

local ipairs, move, type = ipairs, table.move, type

---@class gt.nn.GenerateOptions
---@field tokens? integer the most to add to each text; 64 by default
---@field length? integer where `tokens` is not given, stop when the longest text has this many
---@field temperature? number 1 by default; 0 takes the likeliest token
---@field topK? integer|false draw only from this many of the likeliest
---@field topP? number of those, only from the fewest whose probabilities add up to this
---@field repetitionPenalty? number above 1, makes the tokens that a text already has less likely
---@field stop? integer|integer[]|false tokens that end a text, and are left out
---@field onToken? fun(id: integer, text: integer): boolean? gets each token; false ends that text
---@field context? integer the most positions that the model is given; a GPT's own by default
---@field cache? boolean give the model only the new tokens; by default only if it is a gt.nn.GPT

local ID = fields.whole(1)

local SHARE = fields.kind("a number above 0 and up to 1", function(value)
  return type(value) == "number" and value > 0 and value <= 1
end)

local OPTIONS = {
  tokens = { fields.whole(0), 64 },
  length = { fields.whole(0), optional = true },
  temperature = { fields.amount, 1 },
  topK = fields.orFalse(fields.whole(1)),
  topP = { SHARE, 1 },
  repetitionPenalty = { fields.positive, 1 },
  stop = fields.orFalse(fields.either(ID, fields.list(ID))),
  onToken = fields.orFalse(fields.callback),
  context = { fields.whole(1), optional = true },
  cache = { fields.flag, optional = true },
}

---@param model nn.Module
---@param options? gt.nn.GenerateOptions
---@param texts integer[][]
---@return table settings the options over the model's own, over the defaults
local function settle(model, options, texts)
  local settings = fields.options("the model's generation", model.generation, OPTIONS)
  for name, value in pairs(fields.options("generate", options, OPTIONS)) do
    if options and options[name] ~= nil then
      settings[name] = value
    end
  end
  options = options or {}
  if settings.temperature == 0 and not options.temperature and (options.topK or options.topP) then
    settings.temperature = 1 -- the caller asks for draws, of a model that is greedy by default
  end
  if settings.length and not options.tokens then
    settings.tokens = settings.length
    for _, text in ipairs(texts) do
      settings.tokens = math.min(settings.tokens, settings.length - #text)
    end
  end
  return settings
end

---@param prompt any
---@param vocabulary integer
---@return integer[] ids a copy
local function readPrompt(prompt, vocabulary)
  prompt = torch.isTensor(prompt) and prompt:dim() == 1 and prompt:totable() or prompt
  if type(prompt) ~= "table" or prompt[1] == nil then
    errors.raise("expected a list of one or more token ids as the prompt")
  end
  for i, id in ipairs(prompt) do
    if not (type(id) == "number" and id % 1 == 0 and id >= 1 and id <= vocabulary) then
      errors.raise("expected token ids from 1 to %d, got %s at %d", vocabulary, tostring(id), i)
    end
  end
  return move(prompt, 1, #prompt, 1, {})
end

---@param prompts any
---@param vocabulary integer
---@return integer[][] texts
---@return boolean isBatch
local function readPrompts(prompts, vocabulary)
  prompts = torch.isTensor(prompts) and prompts:totable() or prompts
  local first = type(prompts) == "table" and prompts[1]
  local isBatch, texts = type(first) == "table" or torch.isTensor(first), {}
  for i, prompt in ipairs(isBatch and prompts or { prompts or false }) do
    texts[i] = readPrompt(prompt, vocabulary)
  end
  return texts, isBatch
end

---Turns dropout off until it is closed, and then ends caching too.
---@param model nn.Module
---@return table guard
local function evaluating(model)
  local modules, modes = model:listModules(), {}
  for i, module in ipairs(modules) do
    modes[i] = rawget(module, "train")
  end
  model:evaluate()
  layers.setCache(model, nil)
  return setmetatable({}, {
    __close = function()
      layers.setCache(model, nil)
      for i, module in ipairs(modules) do
        module.train = modes[i]
      end
    end,
  })
end

-- ---- Choices on their way to the host ----

---@class gt.nn.Courier carries each step's tokens and largest scores. Two may be under way.
---@field device? integer nil on the CPU
---@field parcel torch.Tensor on that device
---@field arrived torch.Tensor on the host, with a slot for each of the two
---@field events table by slot
local Courier = {}
Courier.__index = Courier

---@param beside torch.Tensor
---@param batch integer
---@return gt.nn.Courier
local function newCourier(beside, batch)
  local device = sequence.deviceOf(beside) > 0 and beside:getDevice() or nil
  local new = device and require("cutorch").createCudaHostDoubleTensor or torch.DoubleTensor
  return setmetatable({
    device = device,
    parcel = scratch.resize(device and torch.CudaDoubleTensor() or new(), { 2, batch }, beside),
    arrived = new(2, 2, batch),
    events = {},
  }, Courier)
end

---@param step integer
---@param tokens torch.Tensor
---@param largest torch.Tensor
function Courier:send(step, tokens, largest)
  local slot = step % 2 + 1
  self.parcel[1]:copy(tokens)
  self.parcel[2]:copy(largest)
  self.arrived[slot]:copyAsync(self.parcel)
  self.events[slot] = self.device and cuda.record(self.device, cuda.get_stream())
end

---Waits for that step alone.
---@param step integer
---@return number[] ids
---@return number[] largest
function Courier:receive(step)
  local slot = step % 2 + 1
  if self.events[slot] then
    cuda.finish(self.events[slot], self.device)
  end
  return table.unpack(self.arrived[slot]:totable())
end

---Nothing may still be arriving when the memory is freed.
function Courier:__close()
  self:receive(1)
  self:receive(2)
end

-- ---- The loop ----

---@class gt.nn.Progress
---@field texts integer[][] with all that was chosen, also after they ended
---@field added integer[][] the results
---@field ended table<integer, boolean>
---@field stops table<integer, boolean>
---@field onToken? function|false

---@param progress gt.nn.Progress
---@param ids number[]
---@param largest number[]
---@return boolean more whether any text goes on
local function deliver(progress, ids, largest)
  local ended, more = progress.ended, false
  for row = 1, #ids do
    local id = math.floor(ids[row])
    table.insert(progress.texts[row], id)
    if not ended[row] and largest[row] - largest[row] ~= 0 then
      errors.raise("the model's logits are %s; its weights may have diverged", largest[row])
    end
    ended[row] = ended[row] or progress.stops[id]
    if not ended[row] then
      table.insert(progress.added[row], id)
      ended[row] = progress.onToken and progress.onToken(id, row) == false
    end
    more = more or not ended[row]
  end
  return more
end

---@param model nn.Module
---@param decoder gt.nn.Decoder
---@param progress gt.nn.Progress
---@param settings table
local function run(model, decoder, progress, settings)
  local texts, work, started = progress.texts, {}, 0
  local weight = torch.DoubleTensor() -- the last layer's, which tells where the logits will be
  model:apply(function(module)
    weight = module.weight or weight
  end)
  local tokens = scratch.resize(scratch.longs(work, "tokens", weight), { #texts, 1 }, weight)
  local courier <close> = newCourier(weight, #texts)

  local function start()
    started = started + 1
    local logits = decoder.logits(texts, tokens, settings.tokens - started)
    courier:send(started, tokens, sampling.choose(work, tokens, logits, texts, settings))
  end

  for step = 1, settings.tokens do
    if started < step then
      start()
    end
    -- The first token is not held up for the second.
    if courier.device and step > 1 and step < settings.tokens and not decoder.readsTexts() then
      start()
    end
    if not deliver(progress, courier:receive(step)) then
      return
    elseif decoder.isDisturbed() then
      errors.raise("onToken has run the model, whose cache holds this text; give it a clone")
    end
  end
end

---Continues a prompt, or each of a list of prompts, with dropout off. The model takes batch x
---positions of ids from 1, and gives batch x positions x vocabulary logits. Its field `generation`,
---if it has one, holds defaults for the options.
---
---With the cache the prompts run as one batch, and when they outgrow the context they go on from the
---last half of it. That needs a model whose only layers that look along the sequence are gt.nn's.
---@param model nn.Module
---@param prompts integer[]|integer[][]|torch.Tensor
---@param options? gt.nn.GenerateOptions
---@return integer[]|integer[][] ids the new ones; a list for each prompt if there was a list of them
local function generate(model, prompts, options)
  if not isInstance(model, "nn.Module") then
    errors.raise("generate: expected a model, got %s; call model:generate", errors.describe(model))
  end
  local config = torch.isTypeOf(model, "gt.nn.GPT") and model.config
  local texts, isBatch = readPrompts(prompts, config and config.vocabulary or math.maxinteger)
  local settings = settle(model, options, texts)
  local progress = { texts = texts, added = {}, ended = {}, stops = {}, onToken = settings.onToken }
  for _, id in ipairs(type(settings.stop) == "table" and settings.stop or { settings.stop or nil }) do
    progress.stops[id] = true
  end
  for row = 1, #texts do
    progress.added[row] = {}
  end
  local context = settings.context or config and config.context or math.maxinteger
  local cached = settings.cache or settings.cache == nil and config
  local _ <close> = evaluating(model)
  run(model, decoding[cached and "cached" or "uncached"](model, context), progress, settings)
  return isBatch and progress.added or progress.added[1]
end

return fields.strict("generate", generate)
