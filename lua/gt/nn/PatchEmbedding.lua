-- A vision transformer's embedding of an image.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local layers, torch = require("gt.nn"), require("torch")
local scratch = require("nn.internal.scratch")

---Makes a sequence of a batch x planes x height x width input: a learnt class token, and then a
---linear map of each square patch, row by row; each with a learnt vector for its position added. Its
---modules are the `gt.nn.Linear`, the class token's `gt.nn.Embedding` and a `gt.nn.PositionEmbedding`.
---One image is taken as a batch of one.
---@class gt.nn.PatchEmbedding : gt.nn.Composite
---@field imageSize integer[] planes, height and width
---@field patch integer
local PatchEmbedding, parent = torch.class("gt.nn.PatchEmbedding", "gt.nn.Composite", layers)

---@param imageSize integer[] planes, height and width
---@param patch integer the side of a patch; pixels that fill no patch are left out
---@param width integer
function PatchEmbedding:__init(imageSize, patch, width)
  parent.__init(self)
  self.patch = check.size("patch", patch)
  self.imageSize =
    fields.one("PatchEmbedding", "imageSize", fields.list(fields.whole(1), 3), imageSize)
  local patches = (imageSize[2] // patch) * (imageSize[3] // patch)
  self:add(layers.Linear(imageSize[1] * patch * patch, width))
  self:add(layers.Embedding(1, width))
  self:add(layers.PositionEmbedding(check.size("the count of patches", patches) + 1, width))
end

---@param self gt.nn.PatchEmbedding
---@param images torch.Tensor
---@return torch.Tensor view batch x rows x columns x planes x patch x patch
local function patchesOf(self, images)
  local planes, height, width = table.unpack(self.imageSize)
  local shape = torch.isTensor(images) and table.concat(images:size():totable(), "x") or ""
  if
    not shape:gsub("^%d+x(%d+x%d+x%d+)$", "%1"):find(("^%dx%dx%d$"):format(planes, height, width))
  then
    errors.raise(
      "expected images of %dx%dx%d, got %s",
      planes,
      height,
      width,
      errors.describe(images)
    )
  end
  images = images:dim() == 3 and images:contiguous():view(1, planes, height, width) or images
  local side = self.patch
  return images:unfold(3, side, side):unfold(4, side, side):permute(1, 3, 4, 2, 5, 6)
end

---@param input torch.Tensor
---@return torch.Tensor output batch x (1 + patches) x width
function PatchEmbedding:updateOutput(input)
  local view, weight = patchesOf(self, input), self.modules[1].weight
  local batch, count = view:size(1), view:size(2) * view:size(3)
  local patches = scratch.like(self, "patches", weight)
  scratch.resize(patches, { batch, count, weight:size(2) }, weight):copy(view)
  local id = scratch.resize(scratch.longs(self, "id", weight), { 1, 1 }, weight):fill(1)
  local joined = scratch.like(self, "joined", weight)
  scratch.resize(joined, { batch, 1 + count, weight:size(1) }, weight)
  joined:narrow(2, 1, 1):copy(self:forwardChain(2, 2, id):expand(batch, 1, weight:size(1)))
  joined:narrow(2, 2, count):copy(self:forwardChain(1, 1, patches))
  self.output = self:forwardChain(3, 3, joined)
  return self.output
end

---@param pass gt.nn.Pass
---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@param factor? number
---@return torch.Tensor gradInput
function PatchEmbedding:retrace(pass, input, gradOutput, factor)
  local saved = self._scratch
  check.forwarded(saved and saved.joined)
  local gradJoined = self:retraceChain(3, 3, pass, saved.joined, gradOutput, factor)
  local ofToken = scratch.like(self, "ofToken", gradOutput):sum(gradJoined:narrow(2, 1, 1), 1)
  self:retraceChain(2, 2, pass, saved.id, ofToken, factor)
  local rest = gradJoined:narrow(2, 2, saved.patches:size(2))
  rest = scratch.like(self, "rest", gradOutput):resizeAs(rest):copy(rest)
  local gradPatches = self:retraceChain(1, 1, pass, saved.patches, rest, factor)
  local gradInput = scratch.like(self, "gradInput", gradOutput)
  if self.propagates[pass] then
    scratch.resize(gradInput, input:size():totable(), gradOutput):zero()
    patchesOf(self, gradInput):copy(gradPatches)
  end
  return gradInput
end

return PatchEmbedding
