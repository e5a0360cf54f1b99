-- gt.nn.GPT's generate: continues a text token by token, with the key-value cache.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local kernels = require("gtrun.base.kernels")
local layers, torch = require("gt.nn"), require("torch")
local scratch = require("nn.internal.scratch")

local ipairs, min, move, type = ipairs, math.min, table.move, type

---@class gt.nn.GenerateOptions
---@field tokens? integer how many to add; 64 by default
---@field temperature? number 1 by default; 0 takes the likeliest token
---@field topK? integer draw only from this many of the likeliest
---@field topP? number draw only from the fewest of the likeliest whose chances add up to this
---@field stop? integer a token that ends the text, and is left out
---@field onToken? fun(id: integer): boolean? gets each token as it comes; false ends the text

local SHARE = fields.kind("a number above 0 and up to 1", function(value)
  return type(value) == "number" and value > 0 and value <= 1
end)

local OPTIONS = {
  tokens = { fields.whole(0), 64 },
  temperature = { fields.amount, 1 },
  topK = fields.orFalse(fields.whole(1)),
  topP = { SHARE, 1 },
  stop = fields.orFalse(fields.whole(1)),
  onToken = fields.orFalse(fields.callback),
}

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

---Turns dropout off until it is closed, and then ends caching too.
---@param model nn.Module
---@return table guard
local function evaluating(model)
  local modules, modes = model:listModules(), {}
  for i, module in ipairs(modules) do
    modes[i] = rawget(module, "train")
  end
  model:evaluate()
  return setmetatable({}, {
    __close = function()
      layers.setCache(model, nil)
      for i, module in ipairs(modules) do
        module.train = modes[i]
      end
    end,
  })
end

---@param work table owns the buffers
---@param logits torch.Tensor one row
---@param options table<string, any>
---@param token torch.Tensor gets the choice, and is the next input
---@return integer id
local function choose(work, logits, options, token)
  local scores, best = scratch.widen(work, "scores", logits), scratch.wide(work, "best", logits)
  torch.max(best, token, scores, 2)
  local largest = best:sum()
  if largest - largest ~= 0 then
    errors.raise("the model's logits are %s; its weights may have diverged", largest)
  end
  if options.temperature > 0 then
    local count, nucleus = min(options.topK or math.maxinteger, scores:size(2)), options.topP < 1
    local places = (nucleus or count < scores:size(2)) and scratch.longs(work, "places", logits)
    if places then
      local top = scratch.wide(work, "top", logits)
      scores = torch.topk(top, places, scores, count, 2, true, nucleus)
    end
    local weights = scratch.wide(work, "weights", logits)
    kernels.softmax(weights, scores:csub(largest):div(math.max(options.temperature, 1e-30)), false)
    if nucleus then
      local likelier = scratch.wide(work, "likelier", logits):cumsum(weights, 2):csub(weights)
      weights:cmul(torch.lt(likelier, likelier, options.topP))
    end
    local drawn = torch.multinomial(scratch.longs(work, "drawn", logits), weights, 1, true)
    if places then
      token:gather(places, 2, drawn)
    else
      token:copy(drawn)
    end
  end
  return token[{ 1, 1 }]
end

---When the text outgrows the context, it goes on from the last half of that.
---@param self gt.nn.GPT
---@param prompt integer[]|torch.Tensor
---@param options? gt.nn.GenerateOptions
---@return integer[] ids the new ones
return function(self, prompt, options)
  if not torch.isTypeOf(self, "gt.nn.GPT") then
    errors.raise(
      "generate: expected a gt.nn.GPT, got %s; call model:generate",
      errors.describe(self)
    )
  end
  local settings, context = fields.options("generate", options, OPTIONS), self.config.context
  local text, body, head =
    readPrompt(prompt, self.config.vocabulary), self.modules[1], self.modules[2]
  local _ <close> = evaluating(self)
  local work, given, held = {}, #text, context
  local attention = body:findModules("gt.nn.MultiHeadAttention")[1]
  local token = scratch.resize(scratch.longs(work, "token", head.weight), { 1, 1 }, head.weight)
  for made = 1, settings.tokens do
    local input = token
    if held == context then
      held = min(#text, made == 1 and context or (context + 1) // 2)
      layers.setCache(self, min(context, held + settings.tokens - made))
      input = torch.LongTensor({ move(text, #text - held + 1, #text, 1, {}) })
    else
      held = held + 1
    end
    local features = body:updateOutput(input):select(2, input:size(2))
    local id = choose(work, head:updateOutput(features), settings, token)
    if id == settings.stop then
      break
    end
    text[#text + 1] = id
    if settings.onToken and settings.onToken(id) == false then
      break
    elseif attention and attention.past ~= held then
      errors.raise("onToken has run the model, whose cache holds this text; give it a clone")
    end
  end
  return move(text, given + 1, #text, 1, {})
end
