-- Where the outermost gt.grad gathers its gradients, and how they become the caller's.

local kernels = require("gtrun.base.kernels")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local precision = require("gtrun.base.precision")
local trail = require("gt.grad.trail")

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
local function layOut(running, leaves)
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
    local old = running.vectors and running.vectors[which]
    local vector = native.claim(old, first, 0)
    if vector ~= old then
      trail.leave() -- as for a new tensor of the pool
    end
    kernels.resize_beside(vector, first, counts[which])
    local keeps = precision.isHalf[debug.getmetatable(vector)] and #leaves <= MOST_SCALES
    layout.keepsScales[which] = keeps
    layout.vectors[which] = keeps and vector or precision.keepTrue(vector)
    if not keeps and first:getDevice() > 0 then
      kernels.hold_like(vector, first)
    end
  end
  running.vectors = layout.vectors
  return layout
end

---@param nodes gt.grad.Node[]
---@return table<gt.grad.Node, integer> readings of each version
local function countReadings(nodes)
  local readings = {}
  for _, node in ipairs(nodes) do
    for _, source in pairs(node.sources) do
      readings[source] = (readings[source] or 0) + 1
    end
  end
  return readings
end

---Lets the last sweep fill the tape's vectors. The gradient of a leaf that is read once may be written
---there by its rule. Any other is copied as soon as it is complete, which frees it.
---@param sweep gt.grad.Sweep whose `finish` must be told of every leaf
---@param leaves gt.grad.Leaves
---@return gt.grad.Layout
function gathering.attach(sweep, leaves)
  local layout, readings = layOut(sweep.tape, leaves), countReadings(sweep.tape.nodes)
  local parts, places = {}, {}
  for i, leaf in ipairs(leaves) do
    local version = leaves.versions[leaf]
    parts[version] = native.part(layout.vectors[layout.which[i]], layout.starts[i], leaf)
    if readings[version] == 1 then
      places[native.key(version.out)] = { base = version.out, part = parts[version] }
    end
  end
  sweep.tape.places = places
  function sweep.finish(version)
    local part, shadow = parts[version], sweep.shadows[version]
    if part then
      if not shadow then
        part:zero()
      elseif not (native.key(shadow) == native.key(part) and native.covers(shadow, part)) then
        part:copy(shadow)
      end
      parts[version] = nil
      sweep:set(version, nil)
      sweep:settle()
    end
  end
  return layout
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
      or kernels.copy_as_held(ops.vector(vector, count), vector)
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
  return gradients
end

return gathering
