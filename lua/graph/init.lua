-- The graph package: directed graphs, as nngraph builds and saves them.

require("torch")

local require = require

---@class graph
---@field [string] any
local graph = {}
_G.graph = graph
package.loaded.graph = graph

require("graph.Node")
require("graph.Graph")

---Writes NAME.dot, and NAME.svg if Graphviz is installed.
---@param subject graph.Graph
---@param title? string
---@param name? string without one, the files are temporary and their name is printed
---@return string file the picture, or failing that its source
function graph.dot(subject, title, name)
  local dot = require("graph.dot")
  return dot.write(dot.source(subject, title), name)
end

return graph
