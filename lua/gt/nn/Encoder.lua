-- A transformer that reads all of its input at once: BERT, a ViT, or a decoder with a classifier.

local errors = require("gtrun.base.errors")
local freezing = require("nn.internal.freezing")
local lastForward = require("gt.nn.lastForward")
local layers, nn, torch = require("gt.nn"), require("nn"), require("torch")
local sequence = require("gt.nn.sequence")

---Runs its modules one after another, as `nn.Sequential` does: an embedding, transformer blocks, and
---perhaps a `gt.nn.Pooling` and a classifier. `gt.pretrained.model` builds these.
---
---The input is a batch of images; or batch x positions of tokens; or `{tokens =, mask =, types =}`,
---as a tokenizer's `batch` gives. Attention and pooling ignore the positions where `mask` is 0.
---`backward` stops at the first module that learns, if the input is tokens or `gradInput` is nil.
---@class gt.nn.Encoder : gt.nn.Composite
local Encoder, parent = torch.class("gt.nn.Encoder", "gt.nn.Composite", layers)

local PARTS = { "tokens", "mask", "types" }

Encoder.delegatesBackward = true

---@param self gt.nn.Encoder
---@param parts table<string, torch.Tensor>
---@return any input of the first module
local function embeddingInput(self, parts)
  -- As in transformers, a model with no segments reads a pair as one text.
  local typed = parts.types and torch.isTypeOf(self.modules[1], "gt.nn.TextEmbedding")
  return typed and { parts.tokens, parts.types } or parts.tokens
end

---@param input torch.Tensor|table
---@return torch.Tensor output that of the last module
function Encoder:updateOutput(input)
  lastForward.note(self, input)
  local parts = sequence.unpack(input, PARTS)
  if not torch.isTensor(parts.tokens) then
    errors.raise("expected a tensor, or a table with tokens, got %s", errors.describe(input))
  end
  local _ <close> = sequence.enter(parts)
  self.output = self:forwardChain(1, #self.modules, embeddingInput(self, parts))
  return self.output
end

---@param pass gt.nn.Pass
---@param input torch.Tensor|table
---@param gradOutput torch.Tensor
---@param factor? number
---@return any gradInput zeros for tokens
function Encoder:retrace(pass, input, gradOutput, factor)
  local parts, modules = sequence.unpack(input, PARTS), self.modules
  local hasGradient = self.gradInput and parts.tokens:dim() > 2
  local first = hasGradient and 1 or freezing.firstLearning(modules)
  local start = first == 1 and embeddingInput(self, parts) or modules[first - 1].output
  local _ <close> = sequence.enter(parts) -- for a module that runs its forward again
  local gradient = self:retraceChain(first, #modules, pass, start, gradOutput, factor)
  if hasGradient or not self.gradInput then
    return self.gradInput and sequence.pack(self, input, PARTS, { tokens = gradient })
  end
  local isTable = type(input) == "table"
  local zeros = sequence.pack(self, isTable and input or { input }, PARTS, {})
  return isTable and zeros or zeros[1]
end

---Lists tied weights once.
---@return torch.Tensor[] parameters
---@return torch.Tensor[] gradParameters
function Encoder:parameters()
  local all, allGradients = parent.parameters(self)
  local parameters, gradients, seen = {}, {}, {}
  for i, parameter in ipairs(all) do
    if not seen[parameter] then
      seen[parameter], parameters[#parameters + 1] = true, parameter
      gradients[#parameters] = allGradients[i]
    end
  end
  return parameters, gradients
end

Encoder.updateParameters = nn.Module.updateParameters

return Encoder
