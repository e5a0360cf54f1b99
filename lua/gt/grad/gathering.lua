-- Where the outermost gt.grad gathers its gradients, and how they become the caller's.

local core = require("gtrun.core")
local kernels = require("gtrun.base.kernels")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local playback = require("gt.grad.playback")
local precision = require("gtrun.base.precision")

local gathering = {}

-- Half gradients keep their scales, as a module's gradInput does. The door holds only so many for one
-- storage (GT_SCALE_USUAL_RANGES), so those of a larger model are rounded, as a module's gradWeight is.
local MOST_SCALES = 32

---@class gt.grad.Layout where the gradients of the leaves lie: side by side in one vector for each
---class and device, in the order of gt.flatten
---@field vectors torch.Tensor[] the tape's own, so that the ops that fill them keep their addresses
---@field keepsScales boolean[] of each vector
---@field which integer[] vector of each leaf
---@field starts integer[] of each leaf there, from 0

---@param running gt.grad.Tape
---@param leaves gt.grad.Leaves
---@return gt.grad.Layout
function gathering.layOut(running, leaves)
  local layout = { vectors = {}, keepsScales = {}, which = {}, starts = {} }
  local firsts, counts = {}, {}
  for i, leaf in ipairs(leaves) do
    local which = 1
    while
      firsts[which]
      and (firsts[which].new ~= leaf.new or firsts[which]:getDevice() ~= leaf:getDevice())
    do
      which = which + 1
    end
    layout.which[i], layout.starts[i] = which, counts[which] or 0
    firsts[which], counts[which] = firsts[which] or leaf, layout.starts[i] + leaf:nElement()
  end
  for which, first in ipairs(firsts) do
    local vector = native.claim(running.vectors and running.vectors[which], first, 0)
    playback.call(kernels.resize_beside, vector, first, counts[which])
    local keeps = precision.isHalf[debug.getmetatable(vector)] and #leaves <= MOST_SCALES
    layout.keepsScales[which] = keeps
    layout.vectors[which] = keeps and vector or precision.keepTrue(vector)
  end
  running.vectors = layout.vectors
  return layout
end

local LEAST_GARBAGE, GARBAGE_PER_HEAP_BYTE = 128 << 20, 48
local garbage = 0

---Each call leaves the last one's gradients to the collector, which left to itself would let half a
---gigabyte of them gather on a GPU. It runs now, while the device is busy with the sweep.
---@param vectors torch.Tensor[]
local function paceCollector(vectors)
  for _, vector in ipairs(vectors) do
    garbage = garbage + (vector:getDevice() > 0 and vector:nElement() * vector:elementSize() or 0)
  end
  local worthwhile = math.max(LEAST_GARBAGE, GARBAGE_PER_HEAP_BYTE * 1024 * collectgarbage("count"))
  if garbage > worthwhile and collectgarbage("isrunning") then
    garbage = 0
    collectgarbage()
  end
end

---@param layout gt.grad.Layout
---@param leaves gt.grad.Leaves
---@return table<torch.Tensor, torch.Tensor> gradients by leaf, which are the caller's
function gathering.export(layout, leaves)
  local copies, gradients = {}, native.table(0, #leaves)
  for which, vector in ipairs(layout.vectors) do
    local count = vector:nElement()
    copies[which] = layout.keepsScales[which]
        and precision.markSum(kernels.resize_beside(vector.new(), vector, count))
      or ops.vector(vector, count):copy(vector)
  end
  for i, leaf in ipairs(leaves) do
    local which, start = layout.which[i], layout.starts[i]
    gradients[leaf] = native.part(copies[which], start, leaf)
    if layout.keepsScales[which] then -- one copy of them all would bring them to one scale
      gradients[leaf]:copy(native.part(layout.vectors[which], start, leaf))
    end
  end
  for _, vector in ipairs(layout.vectors) do
    native.retire(vector)
  end
  core.flush()
  paceCollector(layout.vectors)
  return gradients
end

return gathering
