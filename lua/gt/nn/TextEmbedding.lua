-- BERT's embedding of a text.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local layers, torch = require("gt.nn"), require("torch")
local scratch = require("nn.internal.scratch")

---The sum of a learnt vector for each token, one for its position and one for its segment. The input
---is batch x positions of tokens, or `{tokens, types}`; without `types` all are of segment 1. Its
---modules are those three `gt.nn.Embedding`s.
---@class gt.nn.TextEmbedding : gt.nn.Composite
---@field skipsPadding boolean
local TextEmbedding, parent = torch.class("gt.nn.TextEmbedding", "gt.nn.Composite", layers)

---@class gt.nn.TextEmbeddingOptions
---@field types? integer how many segments there are; 2 by default
---@field padding? integer a token whose vector does not learn
---@field skipsPadding? boolean as in RoBERTa, positions count only other tokens, from `padding` + 1

local OPTIONS = {
  types = { fields.whole(1), 2 },
  padding = { fields.whole(1), optional = true },
  skipsPadding = { fields.flag, false },
}

---@param vocabulary integer
---@param positions integer
---@param width integer
---@param options? gt.nn.TextEmbeddingOptions
function TextEmbedding:__init(vocabulary, positions, width, options)
  parent.__init(self)
  options = fields.options("options", options, OPTIONS)
  if options.skipsPadding and not options.padding then
    errors.raise("skipsPadding needs the option padding")
  end
  self.skipsPadding = options.skipsPadding
  self:add(layers.Embedding(vocabulary, width, options.padding))
  self:add(layers.Embedding(positions, width, self.skipsPadding and options.padding or nil))
  self:add(layers.Embedding(options.types, width))
end

---@param self gt.nn.TextEmbedding
---@param tokens torch.Tensor
---@return torch.Tensor positions for each sample, or one row for all
local function positionsOf(self, tokens)
  local learnt = self.modules[2]
  local weight, padding, count = learnt.weight, learnt.paddingValue, tokens:size(2)
  if count > weight:size(1) - padding then
    local message = "expected at most %d positions, got %d; give the tokenizer a maxLength"
    errors.raise(message, weight:size(1) - padding, count)
  end
  local positions = scratch.longs(self, "positions", weight)
  if not self.skipsPadding then
    return scratch.resize(positions, { count }, weight):range(1, count):view(1, count)
  end
  local real = scratch.resize(scratch.longs(self, "real", weight), tokens:size():totable(), weight)
  torch.ne(real, real:copy(tokens), padding)
  return positions:cumsum(real, 2):cmul(real):add(padding)
end

---@param input torch.Tensor|torch.Tensor[]
---@return torch.Tensor output batch x positions x width
function TextEmbedding:updateOutput(input)
  local tokens, types = input, nil
  if type(input) == "table" then
    tokens, types = input[1], input[2]
    check.sameSize("types", types, tokens)
  end
  if not (torch.isTensor(tokens) and tokens:dim() == 2) then
    errors.raise("expected batch x positions of token ids, got %s", errors.describe(tokens))
  end
  local weight = self.modules[1].weight
  types = types
    or scratch.resize(scratch.longs(self, "firstTypes", weight), { 1, 1 }, weight):fill(1)
  local ids, vectors = { tokens, positionsOf(self, tokens), types }, {}
  for i = 1, 3 do
    vectors[i] = self:forwardChain(i, i, ids[i])
  end
  self._scratch.positionIds = ids[2]
  return self.output
    :add(vectors[1], vectors[3]:expandAs(vectors[1]))
    :add(vectors[2]:expandAs(vectors[1]))
end

---@param pass gt.nn.Pass
---@param input torch.Tensor|torch.Tensor[]
---@param gradOutput torch.Tensor
---@param factor? number
---@return any gradInput zeros
function TextEmbedding:retrace(pass, input, gradOutput, factor)
  local saved, paired = self._scratch, type(input) == "table"
  check.forwarded(saved and saved.positionIds)
  check.sameSize("gradOutput", gradOutput, self.output)
  -- Where all samples have the same ids, their gradients are summed first.
  local ofAll = scratch.like(self, "ofAll", gradOutput):sum(gradOutput, 1)
  local ofOne = scratch.like(self, "ofOne", gradOutput):sum(ofAll, 2)
  local zeros = self:retraceChain(1, 1, pass, paired and input[1] or input, gradOutput, factor)
  self:retraceChain(
    2,
    2,
    pass,
    saved.positionIds,
    self.skipsPadding and gradOutput or ofAll,
    factor
  )
  local types = paired and input[2] or saved.firstTypes
  self:retraceChain(3, 3, pass, types, paired and gradOutput or ofOne, factor)
  return paired and { zeros, zeros } or zeros
end

return TextEmbedding
