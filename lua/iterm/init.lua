-- Torch7's iterm package drew in the terminal. This one writes files.

local iterm = {}

---Writes the graph as `graph.dot` does.
---@param subject graph.Graph
---@param name? string its extension is replaced
---@return string file
function iterm.dot(subject, name)
  return require("graph").dot(subject, nil, name and (name:gsub("%.%a+$", "")))
end

---@param pictures any what `image.display` takes
function iterm.image(pictures)
  require("image").display(pictures)
end

return iterm
