-- Two ways to get the logits of each text's next token from a model: through the cache of keys and
-- values, or by running it on the whole of each text again.

local errors = require("gtrun.base.errors")
local layers, torch = require("gt.nn"), require("torch")
local scratch = require("nn.internal.scratch")
local sequence = require("gt.nn.sequence")

local ipairs, max, min, move = ipairs, math.max, math.min, table.move

local decoding = {}

---@class gt.nn.Decoder
---@field logits fun(texts: integer[][], last: torch.Tensor, more: integer): torch.Tensor
---gives batch x vocabulary. `last` has the token that was last chosen for each text, and up to `more`
---calls may follow.
---@field readsTexts fun(): boolean whether the next call needs those tokens to be in `texts` too
---@field isDisturbed fun(): boolean whether something else has run the model since the last call

---@param model nn.Module
---@param tokens torch.Tensor batch x positions
---@return torch.Tensor logits those of the last position
local function predict(model, tokens)
  if model.predict then
    return model:predict(tokens)
  end
  local logits = model:forward(tokens)
  if not (torch.isTensor(logits) and logits:dim() == 3 and logits:size(2) == tokens:size(2)) then
    local message = "expected the model to give batch x positions x vocabulary logits, got %s"
    errors.raise(message, errors.describe(logits))
  end
  return logits:select(2, tokens:size(2))
end

---The ends of the texts, padded on the left.
---@param texts integer[][]
---@param most integer positions
---@return torch.Tensor tokens
---@return torch.Tensor? mask nil if none is padded
local function alignRight(texts, most)
  local length = 0
  for _, text in ipairs(texts) do
    length = max(length, min(#text, most))
  end
  local tokens = torch.LongTensor(#texts, length):zero()
  for row, text in ipairs(texts) do
    local count = min(#text, length)
    local own = torch.LongTensor(move(text, #text - count + 1, #text, 1, {}))
    tokens[row]:narrow(1, length - count + 1, count):copy(own)
  end
  local mask = tokens:min() == 0 and tokens:ne(0):long() or nil
  return tokens:cmax(1), mask
end

---When the texts outgrow the context, they go on from the last half of that.
---@param model nn.Module
---@param context integer
---@return gt.nn.Decoder
function decoding.cached(model, context)
  local counting, held, positions
  model:apply(function(module)
    counting = counting or module.setCache and not module.contextWidth and module
  end)

  local function logits(texts, last, more)
    if held and held < context then
      held = held + 1
      local _ <close> = sequence.enter({ positions = positions and positions:add(1) })
      return predict(model, last)
    end
    local tokens, mask = alignRight(texts, held and (context + 1) // 2 or context)
    held = tokens:size(2)
    layers.setCache(model, held + min(more, context - held))
    positions = mask and scratch.resize(last.new(), { #texts, 1 }, last):copy(mask:sum(2))
    local _ <close> = sequence.enter({ mask = mask, positions = mask and mask:cumsum(2):cmax(1) })
    return predict(model, tokens)
  end

  return {
    logits = logits,
    readsTexts = function()
      return held == context
    end,
    isDisturbed = function()
      return counting and counting.past ~= held
    end,
  }
end

---Assumes nothing about the model, and so runs each text alone.
---@param model nn.Module
---@param context integer
---@return gt.nn.Decoder
function decoding.uncached(model, context)
  local all
  local function logits(texts)
    for row, text in ipairs(texts) do
      local own = predict(model, (alignRight({ text }, context)))
      all = all or scratch.resize(own.new(), { #texts, own:size(2) }, own)
      all[row]:copy(own)
    end
    return all
  end

  return {
    logits = logits,
    readsTexts = function()
      return true
    end,
    isDisturbed = function()
      return false
    end,
  }
end

return decoding
