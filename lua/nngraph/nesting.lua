-- nn.utils under the names that packages built on nngraph call.

local utils = require("nn").utils

return {
  copyNested = utils.recursiveCopy,
  fillNested = utils.recursiveFill,
  resizeNestedAs = utils.recursiveResizeAs,
  addNestedTo = utils.recursiveAdd,
  ---@param value nn.Value
  ---@return nn.Value
  cloneNested = function(value)
    return (utils.recursiveCopy(nil, value))
  end,
}
