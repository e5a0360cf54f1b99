-- The core of the torchnet package: data sets, iterators, engines and the common meters.

---@class tnt
---@field [string] any
local tnt = {}
package.loaded.torchnet = tnt

tnt.transform = require("torchnet.transform")
require("torchnet.datasets")
require("torchnet.iterators")
require("torchnet.engines")
require("torchnet.meters")

return tnt
