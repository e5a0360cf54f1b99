-- The cosine similarity of two vectors, or of each pair of rows.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local rows = require("nn.internal.rows")

---    output[n] = dot(a[n], b[n]) / (norm(a[n]) * norm(b[n]))
---
---The input is `{a, b}`, both N x D, and the output has N elements. Despite the name, 1 means
---alike.
---@class nn.CosineDistance : nn.Module
local CosineDistance, parent = torch.class("nn.CosineDistance", "nn.Module", nn)

function CosineDistance:__init()
  parent.__init(self)
  self.gradInput = { torch.Tensor(), torch.Tensor() }
end

---@param input any
---@return torch.Tensor output
function CosineDistance:updateOutput(input)
  local cosines = rows.cosines(self, rows.pair(input)):view(-1)
  return self.output:resizeAs(cosines):copy(cosines)
end

---@param input any
---@param gradOutput torch.Tensor
---@return any gradInput
function CosineDistance:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  return (rows.cosinesGrad(self, self.gradInput, input, gradOutput))
end

return CosineDistance
